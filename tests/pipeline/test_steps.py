import shlex
import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from hyperinr.cli.main import main
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.models.folder import save_model
from hyperinr.pipeline import code, imports
from hyperinr.pipeline.marker import mark
from hyperinr.pipeline.params import load_settings, preset_path
from hyperinr.pipeline.steps import STEPS, find_step, run_step
from hyperinr.studies import STANDARD
from tests.system.processes import imports_torch

STAGES = YAML(typ="safe").load(Path(__file__).parents[2] / "dvc.yaml")["stages"]
MODELS = {"local-siren", "global-relu", "super-resolution"}
WITH_MODELS = {"evaluate", "refine", "probe"}


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stamps(*overrides, preset="smoke"):
    """What the code stage writes, for the stages of dvc.yaml that do not always run."""
    code.run(load_settings(preset_path(preset), overrides, check_models=False), Path("outputs/code"))
    files = Path("outputs/code").rglob("*.txt")
    return {path.stem: path.read_text() for path in files if path.stem not in ("train", "register")}


def changed(before, after):
    return {name for name in before if before[name] != after[name]}


@pytest.mark.parametrize("name", [*STEPS, *STANDARD])
def test_each_stage_declares_what_its_step_reads(name, smoke_settings):
    stage = STAGES[name].get("do", STAGES[name])
    words = shlex.split(stage["cmd"])
    folders = [words[words.index(f"--{role}") + 1] for role in find_step(smoke_settings, name).inputs]

    assert f"outputs/code/{'models/${key}' if name == 'train' else name}.txt" in stage["deps"]
    assert all(any(dep.startswith(folder) for dep in stage["deps"]) for folder in folders)


@pytest.fixture(scope="module")
def copy_of_the_package(tmp_path_factory):
    root = tmp_path_factory.mktemp("package")
    shutil.copytree(
        imports.ROOT / "hyperinr", root / "hyperinr", ignore=shutil.ignore_patterns("*.pyc", "pretrained")
    )
    return root


@pytest.mark.parametrize(
    ("edited", "rerun"),
    [
        ("inr/mlp.py", {*MODELS, *STANDARD, "report"}),
        ("inr/__init__.py", {*MODELS, *STANDARD, "report"}),
        ("inr/backbones/relu.py", {"global-relu", *WITH_MODELS, "fit"}),
        ("inr/backbones/wire.py", set()),
        ("models/transformer.py", set()),
        ("models/portable.py", {"report"}),
        ("tasks/super_resolution.py", {"super-resolution", "superres"}),
        ("training/losses/l1.py", set()),
        ("training/budget.py", {*MODELS, *WITH_MODELS, "superres"}),
        ("studies/probe/ridge.py", {"probe"}),
        ("studies/probe/__init__.py", {"probe", "report"}),
        ("studies/probe/section.html", {"report"}),
        ("studies/page/templates/parts.html", {"report"}),
        ("pipeline/report/templates/style.css", {"report"}),
        ("data/sources/demo.py", {"prepare"}),
        ("fitting/refinement.py", {"refine"}),
        ("fitting/descent.py", {"fit"}),
        ("settings/cluster.py", {"report"}),
        ("cli/render.py", set()),
    ],
)
def test_an_edit_reruns_the_stages_that_run_it(copy_of_the_package, monkeypatch, edited, rerun):
    monkeypatch.setattr(imports, "ROOT", copy_of_the_package)
    before = stamps()
    with (copy_of_the_package / "hyperinr" / edited).open("a") as file:
        file.write("\n")

    assert changed(before, stamps()) == rerun


@pytest.mark.parametrize(
    ("override", "rerun"),
    [
        ("probe.max_features=8", {"probe"}),
        ("superres.luma=false", set()),  # the default
        ("fit=false", {"fit", "report"}),
        ("lpips.weights=s3://bucket/vgg.pth", {"evaluate", "superres"}),
        ("report.title=Mine", {"report"}),
        ("cluster.retries=5", set()),
    ],
)
def test_a_setting_reruns_the_stages_that_read_it(override, rerun):
    assert changed(stamps(), stamps(override)) == rerun


def test_torch_is_imported_only_for_new_parts_or_a_key_that_they_lack(tmp_path):
    params, command = tmp_path / "params.yaml", ["step", "code", "-o", "outputs/code"]
    shutil.copy(preset_path("smoke"), params)
    assert main(command) == 0

    edits = {
        "max_features: 256": "max_features: 8",
        "depth: 2": "width: 9",
        "steps: 16": "steps: 9, seed: [1, 2]",
    }
    for old, new in edits.items():
        params.write_text(params.read_text().replace(old, new))
    assert not imports_torch(command, tmp_path)
    params.write_text(params.read_text().replace("latent: 32", "latnet: 32"))
    assert main(command) == 2


@pytest.mark.parametrize("command", ["--help", "step prepare -o data"])
def test_quick_commands_import_no_torch(tmp_path, command):
    shutil.copy(preset_path("smoke"), "params.yaml")
    assert not imports_torch(command.split(), tmp_path)


def test_a_wrong_value_of_another_model_stops_the_first_training(tmp_path, capsys):
    Path("params.yaml").write_text(preset_path("smoke").read_text().replace("latent: 32", "latent: 0"))

    assert main(["step", "train", "--model=local-siren", f"--data={tmp_path}", "-o", "model"]) == 2
    assert "models.global-relu.latent" in capsys.readouterr().err


def test_a_start_models_weights_rerun_its_training_and_the_studies_of_its_task(make_model):
    def with_start(seed):
        save_model(make_model(seed=seed, task="super_resolution"), Path("mine"))
        return stamps("models.tuned={from: mine, train: {steps: 1}}")

    assert changed(with_start(0), with_start(1)) == {"tuned", "superres"}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("from: absent", "models.tuned.from: There is no model 'absent'"),
        ("from: photos-sr, blocks: 1", "models.tuned.blocks: fine-tuning keeps the architecture"),
        ("from: photos-sr, backbone: {kind: relu}", "models.tuned.backbone.kind: fine-tuning keeps"),
        ("from: outputs", "the pipeline replaces outputs"),
    ],
)
def test_a_wrong_start_is_refused_before_any_work(keys, message):
    stamps("models.tuned={from: photos-sr, task: super_resolution, train: {steps: 1}}")
    with pytest.raises(HyperinrError, match=message):
        stamps(f"models.tuned={{{keys}, train: {{steps: 1}}}}")


def test_a_step_replaces_its_own_output_but_no_other_file(smoke_settings):
    left_out, output = smoke_settings.model_copy(update={"fit": False}), Path("out")
    run_step("fit", left_out, output)
    run_step("fit", left_out, output)
    with pytest.raises(UsageError, match="not replaced"):
        run_step("prepare", smoke_settings, output)

    (output / "notes").mkdir()
    (output / "notes" / "mine.txt").write_text("mine")
    with pytest.raises(UsageError, match=r"mine\.txt .* not replaced"):
        run_step("fit", left_out, output)
    assert (output / "notes" / "mine.txt").read_text() == "mine"


def test_a_mistyped_key_is_refused_in_one_line_before_any_work(tmp_path, capsys):
    params = tmp_path / "params.yaml"
    params.write_text(preset_path("smoke").read_text().replace("max_features", "max_feature"))

    status = main(["step", "code", "--params", str(params), "-o", str(tmp_path / "code")])

    (line,) = capsys.readouterr().err.splitlines()
    assert status == 2
    assert "probe.max_feature is not a setting" in line
    assert not (tmp_path / "code").exists()


def test_missing_lpips_weights_are_refused_before_any_work(tmp_path):
    settings = load_settings(preset_path("demo"), [f"lpips.weights={tmp_path / 'absent.pth'}"])

    with pytest.raises(UsageError, match=r"lpips\.weights: there is no file"):
        code.run(settings, tmp_path / "code")


def test_the_steps_that_lacked_lpips_run_again_once_it_can_be_measured(monkeypatch):
    def offline(settings):
        raise HyperinrError("No network.")

    def with_loader(load_lpips):
        monkeypatch.setattr("hyperinr.metrics.lpips.load_lpips", load_lpips)
        return stamps(preset="demo")

    assert changed(with_loader(offline), with_loader(lambda settings: None)) == {"evaluate", "superres"}


def test_only_a_model_that_params_no_longer_lists_is_removed():
    models = Path("outputs/models")
    for name in ("local-siren", "removed", "annotated"):
        (models / name).mkdir(parents=True)
        (models / name / "model.safetensors").touch()
        mark(models / name, "train")
    (models / "annotated" / "notes.txt").touch()

    stamps()
    assert {path.name for path in models.iterdir()} == {"local-siren", "annotated"}
