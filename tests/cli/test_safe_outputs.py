"""No command replaces an image that it did not write, or takes a URL for a path."""

import os
from pathlib import Path

import pytest
from PIL import Image

import hyperinr as library
from hyperinr.cli.main import main
from hyperinr.errors import UsageError
from hyperinr.models import pictures
from tests.cli.folders import contents, outputs_in
from tests.io.images.files import files_in, noise, save


@pytest.fixture(autouse=True)
def photos(hyperinr):
    for seed, name in enumerate(["a.png", "b.jpg", "sub/c.png"]):
        save(Path("photos", name), noise(seed=seed))


@pytest.mark.parametrize("option", ["", "--overwrite"])
def test_renders_never_replace_the_originals(hyperinr, option):
    before = contents(Path("photos"))
    hyperinr("encode photos -o photos")
    finished = hyperinr(f"render photos -o photos --json {option}")
    assert (finished.status, finished.json["written"], finished.json["kept"]) == (1, ["photos/b.jpg.png"], [])
    assert [failure["path"] for failure in finished.json["failed"]] == [
        "photos/a.png.inr",
        "photos/sub/c.png.inr",
    ]
    assert before.items() <= contents(Path("photos")).items()


@pytest.mark.parametrize("line", ["render a.png.inr -o {}", "upscale other/a.png -o {} --scale 2"])
def test_one_file_sent_into_a_folder_replaces_only_an_earlier_output(hyperinr, line):
    hyperinr(f"encode {save(Path('other/a.png'), noise(seed=9))} -o a.png.inr")
    before = contents(Path("photos"))
    hyperinr(line.format("photos --overwrite")).assert_refused(1, "give -o photos/a.png")
    assert contents(Path("photos")) == before
    assert hyperinr(line.format("photos/a.png --overwrite")).status == 0

    Path("out").mkdir()
    assert hyperinr(line.format("out")).status == 0
    hyperinr(line.format("out")).assert_refused(1, "--overwrite")
    assert hyperinr(line.format("out --overwrite")).out == "Wrote out/a.png\n"


@pytest.mark.parametrize("options", ["--scale 2", "--scale 3", "--scale 2 --overwrite"])
def test_an_output_that_was_edited_is_the_users(hyperinr, options):
    hyperinr("upscale photos -o out --scale 2")
    edited = save(Path("out/a.png"), noise(24, 40)).read_bytes()
    finished = hyperinr(f"upscale photos -o out {options} --json")
    assert (finished.status, [failure["path"] for failure in finished.json["failed"]]) == (
        1,
        ["photos/a.png"],
    )
    assert Path("out/a.png").read_bytes() == edited


def test_an_edit_that_keeps_size_and_time_is_safe_too(hyperinr):
    hyperinr("upscale photos -o out --scale 2")
    path = Path("out/a.png")
    status, edited = path.stat(), path.read_bytes()[::-1]
    path.write_bytes(edited)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert hyperinr("upscale photos -o out --scale 2 --overwrite").status == 1
    assert path.read_bytes() == edited


def test_an_image_that_arrives_while_the_job_runs_is_safe(hyperinr, monkeypatch):
    render = pictures.render_pictures

    def after_an_arrival(*arguments):
        save(Path("out/a.png"), noise(5, 5))
        return render(*arguments)

    monkeypatch.setattr(pictures, "render_pictures", after_an_arrival)
    assert hyperinr("upscale photos -o out --scale 2 --overwrite").status == 1
    assert Image.open("out/a.png").size == (5, 5)
    assert outputs_in(Path("out")) == ["a.png", "b.jpg.png", "sub/c.png"]


def test_links_and_folders_in_the_way_stay(hyperinr):
    Path("out/b.jpg.png").mkdir(parents=True)
    Path("out/a.png").symlink_to("on-another-disk.png")
    assert hyperinr("upscale photos -o out --scale 2 --overwrite --json").json["written"] == ["out/sub/c.png"]
    assert Path("out/a.png").is_symlink() and Path("out/b.jpg.png").is_dir()


@pytest.mark.parametrize(
    "line",
    [
        "fit photos/a.png -o s3://bucket/a.inr",
        "render photos -o gs://bucket/out",
        "upscale photos/a.png -o S3://bucket/a.png --scale 2",
        "upscale https://example.invalid/a.png -o a.png --scale 2",
        "encode photos/a.png -o s3:/bucket/a.inr",
        "embed photos -o az://bucket/a.npz --model .encoder",
        "score photos file:///photos",
        "info s3://bucket/a.inr",
        "init s3://bucket/study",
        "train photos -o gs://bucket/model",
        "step prepare -o s3://bucket/data",
        "step train -o out --data s3://bucket/data",
    ],
)
def test_a_url_is_no_path(line, capfd):
    before = sorted(Path().rglob("*"))
    assert main(line.split()) == 2
    assert "is a URL" in capfd.readouterr().err
    assert sorted(Path().rglob("*")) == before


def test_nor_is_it_in_python():
    with pytest.raises(UsageError, match="is a URL"):
        library.load(".encoder")("photos/a.png").save("s3://bucket/a.inr")
    assert not Path("s3:").exists()


def test_a_tilde_that_the_shell_left_is_the_home_folder(hyperinr, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    hyperinr("encode photos/a.png --output=~/a.inr")
    assert files_in(tmp_path / "home") == ["a.inr"]
