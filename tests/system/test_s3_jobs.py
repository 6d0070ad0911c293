"""`upscale`, `encode`, `render` and `embed` on a real S3 server."""

import re
import signal
import tempfile
import threading
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from hyperinr import Hypernetwork
from hyperinr.errors import HyperinrError
from hyperinr.io import s3
from hyperinr.io.jobs import transfers
from hyperinr.io.jobs.running import IN_FLIGHT
from hyperinr.models import pictures
from tests.cli.conftest import hyperinr  # noqa: F401
from tests.cli.folders import contents, shards_at_once
from tests.io.images.files import noise, save

pytestmark = pytest.mark.system

NAMES = ["a.jpg", "cat/a b+c%20&d=?#.png", "cat/line\nbreak.png", "犬/deep/é 1.TIF", "犬/~$x'.png"]


@pytest.fixture
def run(hyperinr, s3_folder, monkeypatch, tmp_path):  # noqa: F811
    """Runs a line in which @ is the S3 folder. @/in is a copy of the local `in`."""
    for seed, name in enumerate(NAMES):
        s3.upload_file(save(Path("in", name), noise(seed=seed)), f"{s3_folder}/in/{name}")
    for junk in (".DS_Store", "._a.jpg", "__MACOSX/a.png", "notes.txt"):
        s3.write_bytes(f"{s3_folder}/in/{junk}", b"junk")
    s3.write_bytes(f"{s3_folder}/in/empty/", b"")
    s3.upload_file(Path("in/a.jpg"), f"{s3_folder}/in-other/b.jpg")
    monkeypatch.setattr(pictures, "BATCH_IMAGES", 1)  # so that results are equal to the bit
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    yield lambda line: hyperinr(line.replace("@", s3_folder))
    assert not [path for path in scratch.rglob("*") if path.is_file()]


@pytest.fixture
def downloads(monkeypatch):
    stream, uris = s3.stream, []
    monkeypatch.setattr(s3, "stream", lambda uri, consume: uris.append(uri) or stream(uri, consume))
    return uris


def objects(uri):
    return {entry.key: s3.read_bytes(entry.uri) for entry in s3.list_objects(uri)}


def counts(finished):
    return tuple(len(finished.json[key]) for key in ("written", "kept", "failed"))


def test_every_way_gives_the_files_of_a_local_job(run, s3_folder):
    for line in (
        *("upscale in -o big --scale 2", "encode in -o fields", "render fields -o back"),
        *("upscale @/in -o @/big --scale 2", "encode @/in/ -o @/fields/", "render @/fields -o @/back"),
        *("upscale in -o @/up --scale 2", "upscale @/in -o down --scale 2"),
    ):
        assert run(line).out.startswith("Wrote 5 files")
    for folder in ("big", "fields", "back"):
        assert objects(f"{s3_folder}/{folder}") == contents(Path(folder))
    assert objects(f"{s3_folder}/up") == contents(Path("down")) == contents(Path("big"))
    assert s3.head(f"{s3_folder}/big/a.jpg.png")["ContentType"] == "image/png"


def test_a_rerun_downloads_and_redoes_only_what_changed(run, s3_folder, downloads):
    job = "upscale @/in -o @/in/big --json --scale"
    run(f"{job} 2")
    downloads.clear()
    assert (counts(run(f"{job} 2")), downloads) == ((0, 5, 0), [])
    s3.upload_file(save(Path("new.jpg"), noise(seed=9)), f"{s3_folder}/in/a.jpg")
    assert run(f"{job} 2").json["written"] == [f"{s3_folder}/in/big/a.jpg.png"]
    assert counts(run(f"{job} 3")) == counts(run(f"{job} 3 --overwrite")) == (5, 0, 0)
    run("upscale in -o out --scale 2")
    assert counts(run("upscale @/in/cat -o out/cat --scale 2 --json")) == (0, 2, 0)  # by content


def test_nothing_but_its_own_outputs_is_replaced(run, s3_folder, monkeypatch):
    run("upscale @/in/犬 -o @/out/犬 --scale 2")
    edited, arriving = f"{s3_folder}/out/{NAMES[4]}", f"{s3_folder}/out/{NAMES[1]}"
    Path("edit").write_bytes(s3.read_bytes(edited)[::-1])
    s3.upload_file(Path("edit"), edited, s3.head(edited)["Metadata"])  # as a mounted bucket saves an edit
    s3.write_bytes(f"{s3_folder}/out/a.jpg.png", b"an original")
    render = pictures.render_pictures
    monkeypatch.setattr(
        pictures, "render_pictures", lambda *it: s3.write_bytes(arriving, b"an arrival") or render(*it)
    )
    assert counts(run("upscale @/in -o @/out --scale 3 --overwrite --json")) == (2, 0, 3)
    left = objects(f"{s3_folder}/out")
    assert [left[name] for name in ("a.jpg.png", NAMES[1], NAMES[4])] == [
        *(b"an original", b"an arrival", Path("edit").read_bytes())
    ]
    run("upscale @/in/ -o @/in --scale 2 --overwrite").assert_refused(2, "another output folder")


def test_one_file(run, s3_folder):
    assert run("upscale @/in/a.jpg -o @/one.webp --scale 2").out == f"Wrote {s3_folder}/one.webp\n"
    assert Image.open(s3.local_copy(f"{s3_folder}/one.webp")).size == (40, 24)
    run("upscale @/in/a.jpg -o @/one.webp --scale 2").assert_refused(1, "--overwrite")
    assert run("encode @/in/a.jpg -o @/new/").out == f"Wrote {s3_folder}/new/a.jpg.inr\n"
    run("upscale @/in/a.jpg -o @/in/a.jpg --scale 2 --overwrite").assert_refused(2, "is the input")
    run("encode @/typo -o out").assert_refused(1, "no file or folder")
    run("encode in -o s3://no-such-bucket/out").assert_refused(1, "Cannot list s3://no-such-bucket/out")


def test_a_file_that_fails_is_named_by_its_address_and_fails_alone(run, s3_folder, monkeypatch):
    s3.write_bytes(f"{s3_folder}/in/bad.png", Path("in", NAMES[1]).read_bytes()[:80])
    upload = s3.upload_file

    def failing_once(path, uri, metadata):
        if uri.endswith("a.jpg.inr"):
            raise HyperinrError(f"Cannot upload {uri}: 503")
        upload(path, uri, metadata)

    with monkeypatch.context() as patch:
        patch.setattr(s3, "upload_file", failing_once)
        finished = run("encode @/in -o @/out --json")
    assert (finished.status, counts(finished)) == (1, (4, 0, 2))
    assert f"Cannot read {s3_folder}/in/bad.png: " in finished.err and "scratch" not in finished.err
    assert counts(run("encode @/in -o @/out --json")) == (1, 4, 1)


def test_an_interrupted_job_resumes(run, s3_folder, monkeypatch):
    forward, calls = Hypernetwork.forward, []

    def interrupted_at_the_third(*arguments):
        calls.append(1)
        if len(calls) == 3:
            signal.raise_signal(signal.SIGTERM)
        return forward(*arguments)

    monkeypatch.setattr(Hypernetwork, "forward", interrupted_at_the_third)
    run("upscale @/in -o @/out --scale 2").assert_refused(130, "Interrupted")
    assert counts(run("upscale @/in -o @/out --scale 2 --json")) == (3, 2, 0)
    run("upscale in -o out --scale 2")
    assert objects(f"{s3_folder}/out") == contents(Path("out"))


def test_transfers_overlap_the_computing_and_few_files_are_on_disk(run, s3_folder, monkeypatch):
    monkeypatch.setattr(transfers, "AT_ONCE", 2)
    for number in range(30):
        s3.write_bytes(f"{s3_folder}/many/{number:02}.jpg", Path("in/a.jpg").read_bytes())
    meeting, on_disk = threading.Barrier(3, timeout=60), []
    stream, upload, render = s3.stream, s3.upload_file, pictures.render_pictures

    def meet(is_due):
        if is_due:
            meeting.wait()

    def computing(*arguments):
        on_disk.append(len([*Path(tempfile.tempdir).glob("*/[0-9]*")]))
        return meet(len(on_disk) == 2) or render(*arguments)

    monkeypatch.setattr(s3, "stream", lambda uri, to: meet(uri.endswith("/03.jpg")) or stream(uri, to))
    monkeypatch.setattr(s3, "upload_file", lambda *it: meet(it[1].endswith("/00.jpg.png")) or upload(*it))
    monkeypatch.setattr(pictures, "render_pictures", computing)
    assert counts(run("upscale @/many -o @/out --scale 2 --json")) == (30, 0, 0)
    assert 0 < max(on_disk) <= 2 * (2 + IN_FLIGHT)


def test_shards_at_once_equal_the_whole_job(run, s3_folder, capfd):
    assert (
        shards_at_once(f"upscale {s3_folder}/in -o {s3_folder}/out --scale 2 --model .upscaler", 3) == [0] * 3
    )
    assert sum(map(int, re.findall(r"Wrote (\d+)", capfd.readouterr().out))) == 5
    run("upscale in -o out --scale 2")
    assert objects(f"{s3_folder}/out") == contents(Path("out"))
    assert counts(run("upscale @/in -o @/out --scale 2 --json")) == (0, 5, 0)


def test_embed(run, s3_folder, downloads):
    def both():
        assert run("embed in -o all.npz").status == run("embed @/in -o @/all.npz").status == 0
        here, there = np.load("all.npz"), np.load(s3.local_copy(f"{s3_folder}/all.npz"))
        assert_allclose(there["features"], here["features"], atol=1e-5)
        assert_array_equal([there["paths"], there["labels"]], [here["paths"], here["labels"]])
        return there["labels"].tolist()

    assert both() == ["", "cat", "cat", "犬", "犬"]
    downloads.clear()
    assert run("embed @/in -o @/all.npz").out.startswith("Kept") and not downloads
    Path("in/labels.csv").write_text(f"a.jpg,x\n{NAMES[3]},y\n", "utf-8")
    for file in (Path("in/labels.csv"), save(Path("in/a.jpg"), noise(seed=9))):
        s3.upload_file(file, f"{s3_folder}/in/{file.name}")
    assert (both(), downloads) == (["x", "", "", "y", ""], [f"{s3_folder}/in/a.jpg"])
    run("embed @/in -o @/all.npz --size 8").assert_refused(1, "--overwrite")
