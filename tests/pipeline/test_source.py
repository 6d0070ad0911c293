"""Which images a commit or an experiment gets, under the real DVC."""

import json
import os
import shutil
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from hyperinr.cli.main import main
from hyperinr.errors import HyperinrError
from hyperinr.pipeline import code, source
from hyperinr.pipeline.params import load_settings
from hyperinr.pipeline.tracking.workspace import git_commit
from hyperinr.settings.data import DataSettings
from tests.data.folders import contents, fill, numbered
from tests.system import processes

AUTHOR = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]


def git(*arguments):
    return processes.run(["git", *AUTHOR, *arguments]).stdout


def commit():
    git("add", "--all", ":!photos")
    git("commit", "-m", "Results")


def dvc(line, **options):
    return processes.run(["dvc", *line.split()], **options).stdout


def prepared():
    """How many files the prepared data come from, and their classes."""
    lists = [json.loads(path.read_text()) for path in Path("outputs/data").glob("*.names.json")]
    files = {name.partition("@")[0] for names in lists for name in names}
    return len(files), json.loads(Path("outputs/data/manifest.json").read_text())["classes"]


def write_labels(path, *classes):
    path.write_text("file,label\n" + "".join(f"{row}.png,{classes[row % 2]}\n" for row in range(6)))


def edit_stages(change):
    yaml = YAML(typ="safe")
    tree = yaml.load(Path("dvc.yaml"))
    change(tree["stages"])
    yaml.dump(tree, Path("dvc.yaml"))


@pytest.fixture
def photos(tmp_path, monkeypatch):
    """Work in a new project, whose images lie inside it and are not in git."""
    folder = tmp_path / "project" / "photos"
    fill(folder, numbered(6), height=32, width=32)
    write_labels(folder / "labels.csv", "cat", "dog")
    assert main(["init", str(folder.parent), "--preset", "smoke", "--data", str(folder)]) == 0
    monkeypatch.chdir(folder.parent)
    git("config", "user.name", "test")
    git("config", "user.email", "test@example.invalid")
    return folder


def grow(photos):
    shutil.rmtree(photos)
    fill(photos, numbered(9), height=32, width=32)
    write_labels(photos / "labels.csv", "ant", "bee")


def test_an_old_commit_its_experiment_and_a_clone_get_their_own_images(photos, tmp_path, monkeypatch):
    dvc(f"remote add -d shared {tmp_path / 'remote'}")
    dvc("repro prepare")
    commit()
    dvc("push source")
    grow(photos)
    originals = contents(photos)
    dvc("repro prepare")
    assert prepared() == (9, ["ant", "bee"])
    commit()

    git("checkout", "-b", "earlier", "HEAD~")
    assert "come from 6 files" in dvc("exp run --temp prepare -S +data.size=16")
    dvc("repro prepare")
    assert prepared() == (6, ["cat", "dog"])
    assert not git("diff", "dvc.lock")
    assert contents(photos) == originals
    assert all(path.stat().st_nlink == 1 and path.stat().st_mode & 0o200 for path in photos.iterdir())

    git("clone", ".", tmp_path / "clone")
    monkeypatch.chdir(tmp_path / "clone")
    assert "run `dvc pull`" in dvc("repro prepare", check=False)
    dvc("pull source")
    dvc("repro prepare")
    assert prepared() == (6, ["cat", "dog"])


def test_added_photos_are_taken_or_asked_about_and_never_ignored(photos):
    def add(number):
        fill(photos, [f"new{number}.png"], first_seed=100 + number, height=32, width=32)

    def copied(**environment):
        output = dvc("repro source", check=False, env=environment)
        return None if "either may be the newer" in output else len(list(Path("outputs").rglob("*.png")))

    dvc("repro source")
    commit()
    git("branch", "ahead", git("commit-tree", "HEAD^{tree}", "-p", "HEAD", "-m", "Later").strip())
    add(1)
    assert copied() == 7
    assert git_commit().endswith("-dirty")  # the commit names six
    commit()
    assert not git_commit().endswith("-dirty")

    git("checkout", "HEAD~", "--", "dvc.lock")
    add(2)
    assert copied() is None
    assert [copied(HYPERINR_TAKE_IMAGES="0"), copied()] == [6, 6]
    add(3)
    assert [copied(), copied(HYPERINR_TAKE_IMAGES="1")] == [None, 9]


def test_an_experiment_in_a_copy_gets_the_images_that_git_lacks(photos):
    git("add", "photos/0.png")
    commit()
    assert "come from 6 files" in dvc("exp run --temp prepare")


def test_a_queued_experiment_keeps_the_images_that_it_was_queued_with(photos, monkeypatch):
    dvc("repro source")
    commit()
    before, settings = Path("outputs/source/fingerprint.txt").read_text(), load_settings(Path("params.yaml"))
    queued = photos.parent / ".dvc/tmp/exps/tmp1234"
    git("clone", ".", queued)
    shutil.copytree("outputs/source/files", queued / "outputs/source/files")
    grow(photos)
    assert source.fingerprint_in_use(settings.data) != before
    monkeypatch.chdir(queued)
    assert source.fingerprint_in_use(settings.data) == before


def without_a_copy(stages):
    stages["source"]["cmd"] += " --in-place"


def without_the_stage(stages):
    del stages["source"], stages["code"]["deps"], stages["prepare"]["deps"][1]
    for stage in stages["code"], stages["prepare"]:
        stage["cmd"] = stage["cmd"].replace("--source outputs/source ", "")


@pytest.mark.parametrize("change", [without_a_copy, without_the_stage])
def test_an_old_commit_refuses_other_images_where_dvc_has_no_copy(photos, change):
    edit_stages(change)
    dvc("repro prepare")
    commit()
    assert not list(Path("outputs").rglob("*.png"))
    grow(photos)
    git("checkout", "--detach")
    assert "HYPERINR_TAKE_IMAGES=1" in dvc("repro prepare", check=False)
    assert prepared()[0] == 6
    dvc("repro prepare", env={"HYPERINR_TAKE_IMAGES": "1"})
    assert prepared()[0] == 9


def test_a_submission_sees_the_hash_that_dvc_has_until_the_images_change(photos, tmp_path):
    def is_current():
        text = code.prepare_text(load_settings(Path("params.yaml")))
        return text == Path("outputs/code/prepare.txt").read_text()

    dvc("repro code")
    os.utime(photos / "0.png", ns=(1, 1))
    assert is_current()
    (photos / "0.png").unlink()
    assert not is_current()


def test_the_copy_follows_the_folder_and_a_table_outside_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    photos, table, copy = tmp_path / "photos", tmp_path / "table.csv", Path("out/files")
    fill(photos, ["a/0.png", "b/1.png", "2.png"])
    (photos / "notes.txt").write_text("mine")
    (photos / "broken.png").symlink_to("nowhere")
    table.write_text("0.png,a")
    settings = DataSettings(source="folder", path="photos", labels="table.csv")
    source.run(settings, copy.parent)

    shutil.rmtree(photos / "b")
    stamp = (photos / "2.png").stat()
    (photos / "2.png").write_bytes(bytes(stamp.st_size))
    os.utime(photos / "2.png", ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    source.run(settings, copy.parent)
    assert contents(copy / "images") == {
        Path(name): (photos / name).read_bytes() for name in ("a/0.png", "2.png")
    }
    assert not (copy / "images/b").exists()
    assert contents(copy / "labels") == {Path("table.csv"): b"0.png,a"}


def test_it_neither_copies_itself_nor_replaces_other_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fill(tmp_path / "mine/files", numbered(1))
    with pytest.raises(HyperinrError, match="name a subfolder"):
        source.run(DataSettings(source="folder", path="."), Path("out"))
    with pytest.raises(HyperinrError, match="not replaced"):
        source.run(DataSettings(), Path("mine"))
    assert Path("mine/files/0.png").is_file()
