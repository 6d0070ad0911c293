import subprocess
from pathlib import Path

import pytest

from hyperinr.cli.main import main
from hyperinr.pipeline import upgrade
from hyperinr.pipeline.scaffold import pipeline_files
from tests.data.folders import contents

NEW = pipeline_files()
OLD = NEW["dvc.yaml"].replace(b"hyperinr step prepare", b"hyperinr step pack")
OWN_STAGE = b"stages:\n  mine: {cmd: echo}\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """As an earlier release would have made it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(upgrade, "EARLIER", {"dvc.yaml": [upgrade._git_id(OLD)]})
    Path("dvc.yaml").write_bytes(OLD)
    Path("params.yaml").write_text("mine")
    Path(".gitignore").write_text("secret.txt\n")
    subprocess.run(["git", "init", "--quiet"], check=True)
    return tmp_path


def test_untouched_files_are_replaced_and_missing_ones_added(project):
    assert main(["init", "--upgrade"]) == 0

    assert {name: Path(name).read_bytes() for name in NEW} == NEW and not list(project.glob("*.edited"))
    assert Path("params.yaml").read_text() == "mine"
    assert {"secret.txt", "/outputs/"} < set(Path(".gitignore").read_text().splitlines())


def test_edits_are_merged_and_a_second_upgrade_changes_nothing(project):
    subprocess.run(["git", "add", "dvc.yaml"], check=True)
    Path("dvc.yaml").write_bytes(OLD.replace(b"stages:\n", OWN_STAGE))

    assert main(["init", "--upgrade"]) == 0
    assert Path("dvc.yaml").read_bytes() == NEW["dvc.yaml"].replace(b"stages:\n", OWN_STAGE)
    before = contents(project)
    assert main(["init", "--upgrade"]) == 0
    assert contents(project) == before


@pytest.mark.parametrize("is_in_git", [True, False])
def test_edits_that_cannot_be_merged_are_kept_beside_the_file(project, capsys, is_in_git):
    subprocess.run(["git", "add", "dvc.yaml" if is_in_git else "params.yaml"], check=True)
    Path("dvc.yaml").write_bytes(own := OLD.replace(b"step pack", b"step pack --device cpu"))
    Path("dvc.yaml.edited").write_text("from the last time")

    assert main(["init", "--upgrade"]) == 0
    assert (Path("dvc.yaml").read_bytes(), Path("dvc.yaml.edited1").read_bytes()) == (NEW["dvc.yaml"], own)
    assert Path("dvc.yaml.edited").read_text() == "from the last time"
    assert "dvc.yaml.edited1" in capsys.readouterr().out


def test_a_folder_that_is_no_project_is_left_alone(tmp_path):
    assert main(["init", "--upgrade", str(tmp_path)]) == 2
    assert not list(tmp_path.iterdir())
