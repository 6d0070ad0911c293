import subprocess
from pathlib import Path

import pytest
from dvc.repo import Repo

from hyperinr.cli.main import main
from hyperinr.pipeline.params import load_settings, preset_path
from tests.data.folders import contents

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def beside_images(tmp_path, monkeypatch):
    (tmp_path / "my: images #1").mkdir()
    monkeypatch.chdir(tmp_path)


def git(folder, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=folder, text=True).strip()


def comments(path):
    return [line.partition("# ")[2] for line in path.read_text().splitlines() if "# " in line]


def test_a_new_project_has_the_checkouts_pipeline_and_the_presets_settings(tmp_path):
    assert main(["init", "My photos (2)", "--data", "my: images #1"]) == 0
    project = tmp_path / "My photos (2)"

    for path in [CHECKOUT / "dvc.yaml", CHECKOUT / "pipeline.py", *CHECKOUT.glob("components/*.py")]:
        assert (project / path.relative_to(CHECKOUT)).read_bytes() == path.read_bytes()
    changes = ["project=My-photos-2", f"data.path='{tmp_path / 'my: images #1'}'"]
    assert load_settings(project / "params.yaml") == load_settings(preset_path("folder"), changes)
    assert comments(project / "params.yaml") == comments(preset_path("folder")) != []
    assert git(project, "check-ignore", "outputs/x", "mlflow.db", "params.yaml").split() == [
        "outputs/x",
        "mlflow.db",
    ]
    with Repo(str(project)) as repository:
        assert repository.config["core"]["analytics"] is repository.config["core"]["check_update"] is False
        assert "prepare" in {stage.name for stage in repository.index.stages}


def test_inside_a_repository_it_adds_to_what_is_there_and_a_rerun_changes_nothing(tmp_path):
    git(tmp_path, "init", "--quiet")
    project = tmp_path / "study"
    (project / "images").mkdir(parents=True)
    (project / ".gitignore").write_text("/reports/\nsecret.txt")
    command = ["init", "study", "--preset", "smoke", "--data", "study/images"]
    assert main(command) == 0

    assert not (project / ".git").exists() and (project / ".dvc/config").is_file()
    ignored = (project / ".gitignore").read_text().splitlines()
    assert (
        ignored[:2] == ["/reports/", "secret.txt"]
        and ignored.count("/reports/") == 1
        and "/outputs/" in ignored
    )
    data = load_settings(project / "params.yaml").data
    assert (data.source, data.path) == ("folder", "images")
    before = contents(project)
    assert main(command) == 0
    assert contents(project) == before


def test_an_enclosing_dvc_repository_is_used_as_it_is(tmp_path):
    git(tmp_path, "init", "--quiet")
    (tmp_path / ".dvc").mkdir()
    (tmp_path / ".dvc/config").write_text("[core]\n")
    assert main(["init", "study"]) == 0
    assert not (tmp_path / "study/.dvc").exists()
    assert (tmp_path / ".dvc/config").read_text() == "[core]\n"


@pytest.mark.parametrize("name", ["params.yaml", "components/train.py", "components"])
def test_nothing_is_written_when_a_file_is_in_the_way(tmp_path, capsys, name):
    path = tmp_path / "study" / name
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    assert main(["init", "study"]) == 1
    assert contents(tmp_path / "study") == {Path(name): b"mine"}
    assert name in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--data", "absent"], 1, "no folder at absent"),
        (["--data", "."], 2, "outside the image folder"),
        (["--preset", "folder"], 2, "needs --data"),
        (["--preset", "smok"], 2, "no preset"),
    ],
)
def test_a_wrong_request_makes_no_project(tmp_path, capsys, options, status, message):
    assert main(["init", "study", *options]) == status
    assert message in capsys.readouterr().err
    assert not (tmp_path / "study").exists()


def test_a_reports_folder_that_the_pipeline_would_replace_stops_init(tmp_path):
    (tmp_path / "reports").mkdir()
    (tmp_path / "reports" / "thesis.txt").write_text("mine")

    assert main(["init", str(tmp_path)]) == 1
    assert not (tmp_path / "dvc.yaml").exists()


def test_a_tilde_without_its_slash_is_a_missing_folder(tmp_path, capsys):
    assert main(["init", str(tmp_path), "--data", "~photos"]) == 1
    assert "no folder at ~photos" in capsys.readouterr().err
