import os
import subprocess
import sys

import pytest

from hyperinr.io import drafts
from hyperinr.io.atomic import sharing_locks, whole_file, whole_folder
from hyperinr.io.cache import cached_folder

WRITER = """
import sys
from pathlib import Path
from hyperinr.io.atomic import whole_file, whole_folder

with whole_file(Path(sys.argv[1], "a.png")) as file, whole_folder(Path(sys.argv[1], "model")) as folder:
    file.write_text("half")
    (folder / "weights").write_text("half")
    print(flush=True)
    sys.stdin.read()
"""


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture
def writer(tmp_path):
    """A process in the middle of writing a file and a folder."""
    command = [sys.executable, "-c", WRITER, tmp_path / "hyperinr"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process


def write_file(folder):
    with whole_file(folder / "next") as draft:
        draft.touch()
    return "next"


def write_folder(folder):
    with whole_folder(folder / "next"):
        return "next"


def download(_):
    return cached_folder("next", lambda _: None).name


@pytest.mark.parametrize("write", [write_file, write_folder, download])
def test_the_next_write_clears_away_a_killed_process_s_drafts(tmp_path, monkeypatch, writer, write):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    writer.kill()
    writer.wait()
    assert len(names(tmp_path / "hyperinr")) == 4
    assert [write(tmp_path / "hyperinr")] == names(tmp_path / "hyperinr")


def test_a_live_process_keeps_its_drafts_however_old(tmp_path, writer):
    folder = tmp_path / "hyperinr"
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    drafts.remove_abandoned(folder)
    writer.stdin.close()
    assert (writer.wait(), names(folder)) == (0, ["a.png", "model"])
    assert (folder / "a.png").read_text() == (folder / "model/weights").read_text() == "half"


def test_so_does_this_one(tmp_path):
    with whole_file(tmp_path / "a") as draft:
        draft.write_text("whole")
        drafts.remove_abandoned(tmp_path)
    assert (names(tmp_path), (tmp_path / "a").read_text()) == (["a"], "whole")


def test_drafts_whose_lock_proves_nothing_go_when_old_and_other_files_never(tmp_path):
    others = [".partial-0123456789abc", ".partial-results.png"]
    elsewhere = ".partial-00000000-0123456789ab"
    for name in [*others, ".partial-0123456789ab.png", elsewhere, elsewhere + drafts.LOCK]:
        (tmp_path / name).touch()
    drafts.remove_abandoned(tmp_path)
    assert len(names(tmp_path)) == 5
    for path in tmp_path.iterdir():
        os.utime(path, (0, 0))
    drafts.remove_abandoned(tmp_path)
    assert names(tmp_path) == others


def test_files_that_share_a_lock_are_as_safe_as_any(tmp_path):
    with sharing_locks():
        with pytest.raises(KeyError), whole_file(tmp_path / "failed.png") as draft:
            draft.write_text("half")
            raise KeyError
        with whole_file(tmp_path / "a.png") as first, whole_file(tmp_path / "b.png") as second:
            first.write_text("a")
            second.write_text("b")
            drafts.remove_abandoned(tmp_path)
            assert len(names(tmp_path)) == 3
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.png": "a", "b.png": "b"}
