import os
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from PIL import Image

from hyperinr import Hypernetwork, load
from hyperinr.api import embedding
from hyperinr.io.images.reading import read_picture
from hyperinr.models import pictures
from hyperinr.models.folder import save_model
from tests.cli.folders import outputs_in
from tests.io.images.files import all_samples, noise, save

NAMES = ["a.jpg", "a.png", "deep/er/写真 1.TIF"]
RESULTS = ["a.jpg.png", "a.png", "deep/er/写真 1.TIF.png"]


@pytest.fixture
def photos(hyperinr):
    for seed, name in enumerate(NAMES):
        save(Path("in", name), noise(seed=seed))
    for junk in (".DS_Store", "Thumbs.db", "notes.txt", "._a.jpg"):
        Path("in", junk).write_text("junk")


def test_encode_then_render_mirrors_the_tree(hyperinr, photos):
    assert hyperinr("encode in -o fields").out == "Wrote 3 files to fields\n"
    assert outputs_in(Path("fields")) == [f"{name}.inr" for name in NAMES]
    assert hyperinr("render fields -o out").status == 0
    assert outputs_in(Path("out")) == RESULTS
    for name, result in zip(NAMES, RESULTS, strict=True):
        expected = load(".encoder", "cpu")(Path("in", name)).picture().pixels
        assert_allclose(np.asarray(Image.open(Path("out", result)), int), expected, atol=1)


def test_batched_files_come_out_as_they_do_alone(hyperinr, monkeypatch):
    monkeypatch.setattr(pictures, "BATCH_IMAGES", 5)
    random, model = np.random.default_rng(0), load(".upscaler", "cpu")
    for seed in range(24):  # those 24 high are not enlarged
        height, channels = random.choice([8, 12, 24]), random.choice([1, 2, 3, 4])
        save(Path(f"in/{seed}.png"), noise(height, 20, channels=channels, seed=seed))
    assert hyperinr("upscale in -o out --height 24").status == 0
    for path in Path("in").iterdir():
        picture, result = read_picture(path), read_picture(Path("out", path.name))
        expected = picture if picture.size[0] == 24 else model(picture).picture((24, 480 // picture.size[0]))
        assert_allclose(
            all_samples(result).astype(int), all_samples(expected).astype(int), atol=1, strict=True
        )


def test_bad_files_are_listed_and_a_rerun_does_only_those(hyperinr, photos):
    Path("in/0.jpg").touch()
    Path("in/b.png").symlink_to("gone.png")
    Path("in/camera.NEF").touch()
    first = hyperinr("upscale in -o out --scale 2 --json")
    assert (first.status, outputs_in(Path("out"))) == (1, RESULTS)
    assert [failure["path"] for failure in first.json["failed"]] == ["in/0.jpg", "in/b.png"]
    assert "2 files failed:\n  Cannot read in/0.jpg: The file is empty." in first.err
    assert "1 .nef file" in first.err
    save(Path("in/0.jpg"))
    Path("in/b.png").unlink()
    second = hyperinr("upscale in -o out --scale 2 --json")
    assert (second.status, second.json["written"], len(second.json["kept"])) == (0, ["out/0.jpg.png"], 3)
    assert hyperinr("upscale in -o out --scale 3 --overwrite").out == "Wrote 4 files to out\n"
    assert Image.open("out/a.png").size == (60, 36)


def test_an_output_folder_inside_the_input_is_not_input(hyperinr, photos):
    for _ in range(2):
        assert hyperinr(f"upscale in -o {Path('in/big').absolute()} --scale 1").status == 0
    assert outputs_in(Path("in/big")) == RESULTS
    scores = hyperinr("score in/big in --json").json
    assert (scores["count"], scores["psnr"], scores["failed"]) == (3, 100, [])
    assert hyperinr("upscale in -o in/big --scale 2").status == 0
    assert Image.open("in/big/a.png").size == (40, 24)


def test_a_link_to_itself_is_one_failure(hyperinr, photos):
    Path("in/loop.png").symlink_to("loop.png")
    finished = hyperinr("encode in -o fields --json")
    assert (finished.status, len(finished.json["written"])) == (1, 3)


def test_inputs_are_never_overwritten(hyperinr, photos):
    hyperinr("upscale in -o in --scale 2 --overwrite").assert_refused(2, "another output folder")
    hyperinr("upscale in -o big.png --scale 2").assert_refused(2, "must be a folder")
    save(Path("in/in/a.png"))  # its place under . is in/a.png
    finished = hyperinr("upscale in -o . --scale 2 --overwrite")
    assert (finished.status, Image.open("in/a.png").size) == (1, (20, 12))
    assert "never overwritten" in finished.err
    assert hyperinr("encode in -o in").status == 0


def test_two_fields_never_share_an_image(hyperinr, photos):
    hyperinr("encode in -o fields")
    hyperinr("encode in/a.jpg -o fields/a.inr")
    failed = hyperinr("render fields -o out --json").json["failed"]
    assert [failure["path"] for failure in failed] == ["fields/a.inr", "fields/a.png.inr"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_only_whole_files(hyperinr, photos, monkeypatch, request, stop):
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, previous))
    monkeypatch.setattr(pictures, "BATCH_IMAGES", 1)
    forward, calls = Hypernetwork.forward, []

    def interrupted_at_the_second(*arguments):
        calls.append(1)
        if len(calls) == 2:
            signal.raise_signal(stop)
        return forward(*arguments)

    monkeypatch.setattr(Hypernetwork, "forward", interrupted_at_the_second)
    hyperinr("upscale in -o out --scale 2").assert_refused(130, "Interrupted")
    assert outputs_in(Path("out")) == RESULTS[:1]
    assert np.asarray(Image.open("out/a.jpg.png")).shape == (24, 40, 3)
    assert len(hyperinr("upscale in -o out --scale 2 --json").json["written"]) == 2


def test_a_name_that_is_not_utf8(hyperinr):
    name = os.fsdecode(b"caf\xe9.png")
    save(Path("in", name))
    assert hyperinr("encode in -o fields").status == hyperinr("render fields -o out").status == 0
    assert "out/caf\\udce9.png" in hyperinr("score out in").out


def test_score_is_the_mean_of_each_images_psnr(hyperinr):
    for name, error in {"a": 1, "b": 10}.items():
        save(Path(f"true/{name}.bmp"), np.full((20, 20, 3), 100, np.uint8))
        result = np.full((20, 20, 3), 100 + error, np.uint8)
        result[0] = 0
        save(Path(f"made/{name}.png"), result)
    scores = hyperinr("score made true --border 1 --json").json
    assert [image["psnr"] for image in scores["images"]] == pytest.approx([48.131, 28.131], abs=1e-3)
    assert scores["psnr"] == pytest.approx(38.131, abs=1e-3)
    luma = hyperinr("score made true --border 1 --luma").out
    assert luma.splitlines()[-1].startswith("PSNR  39.45 dB  SSIM 0.99")  # 20 log10(255 / 219) more


def test_score_names_what_it_cannot_compare(hyperinr):
    for name in ("made/a.png", "made/extra.png", "made/size.png", "true/a.png", "true/missing.png"):
        save(Path(name), noise(8, 8))
    save(Path("true/size.png"), noise(8, 9))
    finished = hyperinr("score made true --json")
    assert (finished.status, finished.json["psnr"], finished.json["ssim"]) == (1, 100, None)
    assert [f["path"] for f in finished.json["failed"]] == [
        "made/extra.png",
        "made/size.png",
        "true/missing.png",
    ]
    assert "It is 8x8, and its reference is 9x8" in finished.err


@pytest.mark.parametrize("what", ["latent", "weights"])
def test_embed(hyperinr, monkeypatch, what):
    monkeypatch.setattr(embedding, "BATCH_PIXELS", 2 * 12 * 20)
    names = ["cat/0.png", "cat/2.png", "loose.png", "犬/3.png", "犬/old/4.png"]
    for seed, name in enumerate(names):
        save(Path("in", name), noise(seed=seed))
    Path("in/cat/1.png").touch()
    assert hyperinr(f"embed in -o all.npz --what {what}").status == 1
    with np.load("all.npz", allow_pickle=False) as arrays:
        assert arrays["paths"].tolist() == names
        assert arrays["labels"].tolist() == ["cat", "cat", "", "犬", "犬"]
        model = load(".encoder", "cpu")
        for seed, row in enumerate(arrays["features"]):
            image = torch.from_numpy(noise(seed=seed)).permute(2, 0, 1)[None] / 255
            weights = torch.cat(model(image).own_weights(), -1).movedim(-1, 1)
            assert_allclose(row, (model.encode(image) if what == "latent" else weights).flatten(), atol=0.02)
    hyperinr(f"embed in -o all.npz --what {what} --size 8").assert_refused(1, "--overwrite")


def test_embed_and_mixed_sizes(hyperinr, make_model, monkeypatch):
    model = make_model(layout="global")
    save_model(model, Path("global"))
    side = model.input_size[0]
    wide = noise(side, side + 8)
    save(Path("in/square.png"), wide[:, 4:-4])
    save(Path("in/wide.png"), wide)
    hyperinr("embed in -o a.npz").assert_refused(1, "Give --size")
    assert hyperinr(f"embed in -o a.npz --size {side}").status == 0
    assert_allclose(*np.load("a.npz")["features"], atol=1e-5)
    assert hyperinr("embed in -o b.npz --model global --json").json["failed"][0]["path"] == "in/wide.png"
    hyperinr(f"embed in -o c.npz --model global --size {side + 1}").assert_refused(2, "takes only")
    monkeypatch.setattr(embedding, "MAX_NUMBERS", 10)
    hyperinr("embed in -o c.npz --size 8").assert_refused(1, "past the limit")
