"""A folder job keeps only what the same job made from the same inputs."""

import os
import shutil
from pathlib import Path

import pytest
from PIL import Image

from hyperinr.io import file_states
from hyperinr.io.jobs import outputs, records
from hyperinr.models import pictures
from hyperinr.models.folder import save_model
from tests.cli.folders import contents, outputs_in
from tests.io.images.files import noise, save

JOB = "upscale in -o out --scale 2 --json"


@pytest.fixture(autouse=True)
def photos(hyperinr, monkeypatch):
    monkeypatch.setattr(file_states, "CLOCK_TICK", 0)  # so that stamps are in play, as for older files
    for seed, name in enumerate(["a.bmp", "b.png", "sub/c.png"]):
        save(Path("in", name), noise(seed=seed))


def counts(finished):
    return tuple(len(finished.json[key]) for key in ("written", "kept", "failed"))


@pytest.mark.parametrize(
    ("command", "first", "second"),
    [
        ("upscale in", "--scale 2", "--scale 3"),
        ("upscale in", "--width 30", "--height 30"),
        ("render fields", "", "--scale 2"),
        ("render fields", "--crop 0,0,4,4", "--crop 1,0,4,4"),
        ("encode in", "", "--refine 1"),
    ],
)
def test_other_options_give_what_a_first_run_gives(hyperinr, command, first, second):
    hyperinr("encode in -o fields")
    hyperinr(f"{command} -o out {first}")
    assert hyperinr(f"{command} -o out {second}").out == "Wrote 3 files to out, replacing 3 out of date\n"
    hyperinr(f"{command} -o new {second}")
    assert contents(Path("out")) == contents(Path("new"))
    assert hyperinr(f"{command} -o out {second}").out == "Wrote 0 files to out; kept 3 up to date\n"
    assert counts(hyperinr(f"{command} -o out {first} --json")) == (3, 0, 0)


def test_a_model_counts_by_what_it_is_and_not_by_its_name(hyperinr, make_model):
    hyperinr("encode in -o out")
    shutil.copytree(".encoder", "copy")
    assert counts(hyperinr("encode in -o out --model copy --json")) == (0, 3, 0)
    save_model(make_model(seed=1), Path(".encoder"))
    assert counts(hyperinr("encode in -o out --json")) == (3, 0, 0)
    hyperinr("upscale in -o big --scale 2")
    save_model(make_model(task="super_resolution", cell=1, seed=1), Path(".upscaler"))
    assert counts(hyperinr("upscale in -o big --scale 2 --json")) == (3, 0, 0)


def test_an_edited_input_is_redone_even_with_its_old_size_and_time(hyperinr):
    hyperinr(JOB)
    status = Path("in/a.bmp").stat()
    os.utime(save(Path("in/a.bmp"), noise(seed=9)), ns=(status.st_atime_ns, status.st_mtime_ns))
    Path("in/b.png").touch()
    assert hyperinr(JOB).json["written"] == ["out/a.bmp.png"]


def test_an_input_that_is_edited_while_the_job_runs_is_redone(hyperinr, monkeypatch):
    render = pictures.render_pictures
    with monkeypatch.context() as patch:
        patch.setattr(
            pictures, "render_pictures", lambda *it: save(Path("in/b.png"), noise(9, 9)) and render(*it)
        )
        hyperinr(JOB)
    assert hyperinr(JOB).json["written"] == ["out/b.png"]


def test_copied_folders_resume_and_are_read_only_once(hyperinr, monkeypatch):
    hyperinr(JOB)
    for folder in ("in", "out"):
        shutil.copytree(folder, f"copy/{folder}", copy_function=shutil.copyfile)
    monkeypatch.setattr(records, "THIS_MACHINE", "another")
    assert counts(hyperinr("upscale copy/in -o copy/out --scale 2 --json")) == (0, 3, 0)
    monkeypatch.setattr(outputs, "content_hash", lambda path: pytest.fail(f"{path} was read"))
    assert counts(hyperinr("upscale copy/in -o copy/out --scale 2 --json")) == (0, 3, 0)
    assert counts(hyperinr("upscale in/sub -o out/sub --scale 2 --json")) == (0, 1, 0)


def test_outputs_with_no_record_are_neither_fresh_nor_lost(hyperinr):
    hyperinr(JOB)
    hyperinr("encode in -o fields")
    for record in list(Path().rglob(f"{records.PREFIX}*")):
        record.unlink()
    Path("out/b.png").unlink()
    assert counts(hyperinr(JOB)) == counts(hyperinr(f"{JOB} --overwrite")) == (1, 0, 2)
    assert "Add --overwrite" in hyperinr("encode in -o fields").err
    assert counts(hyperinr("encode in -o fields --overwrite --json")) == (3, 0, 0)


def test_what_a_kill_or_a_power_cut_leaves_is_mended(hyperinr, monkeypatch):
    hyperinr(JOB)
    (record,) = Path("out").glob(f"{records.PREFIX}*")
    record.write_bytes(record.read_bytes() + b"\n12ab")
    Path("out/b.png").write_bytes(b"")
    assert counts(hyperinr(JOB)) == (1, 2, 0)

    def killed(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:  # after the record has the new outputs, and before the folder does
        patch.setattr(Path, "replace", killed)
        assert hyperinr("upscale in -o out --scale 3").status == 130
    assert counts(hyperinr(JOB)) == (0, 3, 0)
    assert counts(hyperinr("upscale in -o out --scale 3 --json")) == (3, 0, 0)


@pytest.mark.parametrize("machine", [records.THIS_MACHINE, "another"], ids=["one machine", "two"])
def test_two_jobs_at_once_know_each_others_outputs(hyperinr, monkeypatch, machine):
    render = pictures.render_pictures

    def after_a_whole_other_job(*arguments):
        monkeypatch.setattr(pictures, "render_pictures", render)
        monkeypatch.setattr(records, "THIS_MACHINE", machine)
        assert hyperinr("upscale in -o out --scale 3").status == 0
        return render(*arguments)

    monkeypatch.setattr(pictures, "render_pictures", after_a_whole_other_job)
    assert counts(hyperinr(JOB)) == (3, 0, 0)
    assert {Image.open(Path("out", name)).size for name in outputs_in(Path("out"))} == {(40, 24)}
    assert counts(hyperinr(JOB)) == (0, 3, 0)
