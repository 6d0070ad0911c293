import shlex
import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from hyperinr.cli.main import main
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.settings import load_settings, preset_path
from hyperinr.steps import code, hashing, survey
from hyperinr.steps.catalogue import STEPS, run_step

STAGES = YAML(typ="safe").load(Path(__file__).parents[2] / "dvc.yaml")["stages"]


@pytest.mark.parametrize("name", STEPS)
def test_each_stage_declares_what_its_step_reads(name):
    stage = STAGES[name].get("do", STAGES[name])
    words = shlex.split(stage["cmd"])
    folders = [words[words.index(f"--{role}") + 1] for role in STEPS[name].inputs]

    assert f"outputs/code/{name}.txt" in stage["deps"]
    assert all(any(dep.startswith(folder) for dep in stage["deps"]) for folder in folders)
    assert set(STEPS[name].sections) <= {key.partition(".")[0] for key in stage["params"]}


@pytest.mark.parametrize(
    ("edited", "rerun"),
    [
        ("fields/backbone.py", {"train", "evaluate", "refine", "probe", "superres", "fit", "register"}),
        ("training/budget.py", {"train"}),
        ("evaluation/probe.py", {"probe"}),
        ("fitting/refinement.py", {"refine"}),
        ("fitting/descent.py", {"fit"}),
        ("report/templates/*.css", {"report"}),
        ("steps/report.py", {"report"}),
        ("cli/render.py", set()),
    ],
)
def test_an_edit_changes_the_hash_of_the_steps_that_run_it(tmp_path, monkeypatch, edited, rerun):
    before = {step: hashing.code_hash(step) for step in STEPS}
    package = shutil.copytree(hashing.PACKAGE, tmp_path / "elsewhere", ignore=shutil.ignore_patterns("*.pyc"))
    with next(package.glob(edited)).open("a") as file:
        file.write("\n")
    monkeypatch.setattr(hashing, "PACKAGE", package)

    assert {step for step in STEPS if hashing.code_hash(step) != before[step]} == rerun


def test_a_step_never_replaces_a_folder_of_other_files(smoke_settings, tmp_path):
    (tmp_path / "manifest.json").write_text("mine")

    with pytest.raises(UsageError, match="not replaced"):
        run_step("prepare", smoke_settings, tmp_path)
    assert (tmp_path / "manifest.json").read_text() == "mine"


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


def test_the_steps_that_lacked_lpips_run_again_once_it_can_be_measured(tmp_path, monkeypatch):
    def offline(settings):
        raise HyperinrError("No network.")

    def hashes(load_lpips):
        monkeypatch.setattr("hyperinr.metrics.lpips.load_lpips", load_lpips)
        survey.run(load_settings(preset_path("demo")), tmp_path / "code")
        return {path.stem: path.read_text() for path in tmp_path.glob("code/*")}

    monkeypatch.chdir(tmp_path)
    without, measured = hashes(offline), hashes(lambda settings: None)
    assert {step for step in STEPS if without[step] != measured[step]} == {"evaluate", "superres"}


def test_only_a_model_that_params_no_longer_lists_is_removed(smoke_settings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, file in [("local-siren", ".step"), ("removed", ".step"), ("mine", "notes.txt")]:
        (tmp_path / "models" / name).mkdir(parents=True)
        (tmp_path / "models" / name / file).write_text("train")
    survey.run(smoke_settings, tmp_path / "code")
    assert {path.name for path in tmp_path.glob("models/*")} == {"local-siren", "mine"}
