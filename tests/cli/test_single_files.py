from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from hyperinr import Field, load
from hyperinr.io.images.reading import read_picture
from hyperinr.models.folder import save_model
from tests.io.images.files import WIDE, all_samples, files_in, noise, png_bytes, save

ROUTES = {
    "upscale": ["upscale {} -o out.png --scale 2 --overwrite"],
    "field": ["encode {} -o a.inr --overwrite", "render a.inr -o out.png --scale 2 --overwrite"],
    "refined": ["encode {} -o a.inr --refine 1 --overwrite", "render a.inr -o out.png --scale 2 --overwrite"],
}


@pytest.fixture(params=ROUTES)
def doubled(request, hyperinr):
    def run(path):
        for line in ROUTES[request.param]:
            finished = hyperinr(line.format(path))
            assert (finished.status, finished.err.splitlines()[0]) == (0, "Device: cpu"), finished.err
        return read_picture("out.png")

    return run


@pytest.mark.parametrize(("channels", "dtype"), [(1, "uint8"), (2, "uint16"), (3, "uint16"), (4, "uint8")])
def test_grey_depth_and_alpha_survive(doubled, channels, dtype):
    samples = noise(channels=channels, dtype=dtype)
    samples[..., -1] = 77
    Path("a.png").write_bytes(png_bytes(samples))
    result = doubled("a.png")
    assert (all_samples(result).shape, result.pixels.dtype) == ((24, 40, channels), dtype)
    assert result.alpha is None or (result.alpha == 77).all()


def test_hidden_colour_does_not_bleed(doubled):
    first, second = noise(channels=4), noise(channels=4)
    first[:, 10:], second[:, 10:] = (255, 0, 0, 0), (0, 255, 0, 0)
    assert_array_equal(*(all_samples(doubled(save(Path("a.png"), samples))) for samples in (first, second)))


def test_orientation_is_applied_the_profile_kept_and_the_location_dropped(doubled):
    exif = Image.Exif()
    exif[274] = 6
    exif.get_ifd(0x8825)[2] = (48.0, 51.0, 30.0)
    upright = doubled(save(Path("a.png"), np.rot90(noise(), -1)))
    assert_array_equal(doubled(save(Path("b.png"), exif=exif, icc_profile=WIDE)).pixels, upright.pixels)
    written = Image.open("out.png")
    assert written.info["icc_profile"] == WIDE
    assert not {274, 0x8825} & set(written.getexif())


def test_commands_give_the_models_pixels(hyperinr):
    image = torch.from_numpy(noise()).permute(2, 0, 1)[None] / 255
    save(Path("a.png"))
    hyperinr("encode a.png -o a.inr")
    hyperinr("render a.inr -o encoder.png --scale 1.5")
    hyperinr("upscale a.png -o upscaler.png --scale 1.5")
    for name in ("encoder", "upscaler"):
        expected = load(f".{name}", "cpu")(image).render((18, 30))[0].clamp(0, 1).permute(1, 2, 0) * 255
        assert_allclose(np.asarray(Image.open(f"{name}.png"), float), expected, atol=1)


def test_refining_lowers_the_error(hyperinr):
    save(Path("a.png"))
    scores = []
    for steps in (0, 3):
        hyperinr(f"encode a.png -o {steps}.inr --refine {steps}")
        hyperinr(f"render {steps}.inr -o {steps}.png")
        scores.append(hyperinr(f"score {steps}.png a.png --json").json["psnr"])
    assert scores[1] > scores[0]


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ("", (20, 12)),
        ("--scale 1.125", (23, 14)),
        ("--scale 0.001", (1, 1)),
        ("--width 50", (50, 30)),
        ("--height 18", (30, 18)),
        ("--width 21 --height 40", (21, 40)),
        ("--scale 20000 --crop 9000,9000,5,4", (5, 4)),
    ],
)
def test_render_sizes(hyperinr, options, size):
    hyperinr(f"encode {save(Path('a.png'), noise(channels=4))} -o a.inr")
    assert hyperinr(f"render a.inr -o b.png {options}").out == "Wrote b.png\n"
    assert Image.open("b.png").size == size


@pytest.mark.parametrize(
    ("options", "size"),
    [
        ("--scale 16", (320, 192)),
        ("--scale 2.5", (50, 30)),
        ("--scale 1x2.5", (20, 30)),
        ("--scale 16X1", (320, 12)),
        ("--width 33", (33, 20)),
        ("--height 192", (320, 192)),
        ("--width 21 --height 40", (21, 40)),
    ],
)
def test_upscale_sizes(hyperinr, options, size):
    assert hyperinr(f"upscale {save(Path('a.png'), noise(channels=4))} -o b.png {options}").status == 0
    assert Image.open("b.png").size == size


def test_a_crop_is_a_window_of_the_render(hyperinr):
    hyperinr(f"encode {save(Path('a.png'), noise(channels=4))} -o a.inr")
    hyperinr("render a.inr -o whole.png --scale 3")
    hyperinr("render a.inr -o part.png --scale 3 --crop 7,5,30,20")
    assert_allclose(
        np.asarray(Image.open("part.png"), int), np.asarray(Image.open("whole.png"))[5:25, 7:37], atol=1
    )


def test_scale_one_returns_the_input(hyperinr):
    samples = noise(channels=4, dtype="uint16")
    Path("a.png").write_bytes(png_bytes(samples))
    hyperinr("upscale a.png -o b.tif --scale 1")
    assert_array_equal(all_samples(read_picture("b.tif")), samples, strict=True)


def test_an_output_is_replaced_only_when_asked(hyperinr):
    save(Path("a.jpg"))
    Path("b.png").write_text("mine")
    hyperinr("upscale a.jpg -o b.png --scale 2").assert_refused(1, "--overwrite")
    assert Path("b.png").read_text() == "mine"
    assert hyperinr("upscale a.jpg -o b.png --scale 2 --overwrite --json").json["written"] == ["b.png"]
    assert Image.open("b.png").size == (40, 24)
    assert files_in(Path()) == [".encoder/model.safetensors", ".upscaler/model.safetensors", "a.jpg", "b.png"]


def test_info(hyperinr):
    hyperinr(f"encode {save(Path('a.png'), noise(channels=2))} -o a.inr")
    field = hyperinr("info a.inr --json").json
    assert (field["width"], field["height"], field["bytes"]) == (20, 12, Path("a.inr").stat().st_size)
    assert field["picture"] == {"channels": 1, "depth": 8, "alpha": True, "profile": False}
    assert "\n  alpha: yes\n" in hyperinr("info a.inr").out
    assert hyperinr("info .encoder --json").json["parameters"] == load(".encoder", "cpu").parameter_count


REFUSALS = [
    *[(f"upscale a.png -o b.png --scale {scale}", 2, "above 0") for scale in ("0", "-2", "nan", "inf", "2x")],
    *[(f"upscale a.png -o b.png --scale {scale}", 2, "from 1 to 16") for scale in ("0.5", "17", "2x17")],
    ("upscale a.png -o b.png --scale 2,5", 2, "such as 2.5"),
    ("upscale a.png -o b.png", 2, "give --scale"),
    ("upscale a.png -o b.png --scale 2 --width 40", 2, "not both"),
    ("upscale a.png -o b.png --width 19", 1, "not an enlargement"),
    ("upscale a.png -o b.jpg --scale 2", 1, "JPEG cannot hold the image's alpha"),
    ("upscale a.png -o b.xyz --scale 2", 2, "must end in"),
    ("upscale a.png -o a.png --scale 2 --overwrite", 2, "never overwritten"),
    ("upscale a.png -o link.png --scale 2 --overwrite", 2, "never overwritten"),
    ("upscale a.png -o a.inr/b.png --scale 2", 1, "Cannot write"),
    ("upscale a.png -o b.png --scale 2 --model .encoder", 2, "reconstruction model"),
    ("encode a.png -o b.inr --model .upscaler", 2, "super-resolution model"),
    ("encode a.png -o b.inr --model nowhere", 1, "nowhere"),
    ("encode a.png -o b.inr --refine -1", 2, "whole number"),
    ("encode a.png -o b.inr --device tpu", 2, "tpu"),
    ("encode a.png -o b.png", 2, "must end in .inr"),
    ("encode missing.png -o b.inr", 1, "no file or folder"),
    ("encode page.jpg -o b.inr", 1, "web page"),
    ("encode empty -o out", 1, "no images in empty"),
    ("render a.png -o b.png", 1, "not a hyperinr"),
    ("render batch.inr -o b.png", 1, "holds 2 images"),
    ("render a.inr -o b.jpg", 1, "JPEG cannot hold the image's alpha"),
    ("render a.inr -o b.png --scale 5000", 1, "1,000 megapixels"),
    ("render a.inr -o b.png --scale 1e300", 1, "1,000 megapixels"),
    ("render a.inr -o b.png --width 0", 2, "above 0"),
    ("render a.inr -o b.png --crop 1,2,3", 2, "X,Y,W,H"),
    ("render a.inr -o b.png --crop 15,0,6,6", 1, "not inside"),
    ("info missing.inr", 1, "no field file"),
    ("score a.png empty", 2, "two files or two folders"),
    ("score a.png a.png --border 6", 1, "leaves nothing"),
    ("embed a.png -o b.npz", 1, "no folder"),
    ("embed empty -o b.csv", 2, ".npz"),
]


def test_bad_requests_get_one_line_and_change_nothing(hyperinr, tmp_path, subtests):
    hyperinr(f"encode {save(Path('a.png'), noise(channels=4))} -o a.inr")
    load(".encoder", "cpu")(torch.zeros(2, 3, 8, 8)).save("batch.inr")
    Path("page.jpg").write_text("<html>Sign in</html>")
    Path("link.png").symlink_to("a.png")
    Path("empty").mkdir()
    before = {name: Path(name).read_bytes() for name in files_in(tmp_path)}
    for line, status, cause in REFUSALS:
        with subtests.test(line):
            hyperinr(line).assert_refused(status, cause)
    assert {name: Path(name).read_bytes() for name in files_in(tmp_path)} == before


def test_a_global_model_names_its_size(hyperinr, make_model):
    model = make_model(layout="global")
    save_model(model, Path("global"))
    save(Path("a.png"), noise(7, 9))
    hyperinr("encode a.png -o a.inr --model global").assert_refused(1, "{1}x{0}".format(*model.input_size))
    save(Path("a.png"), noise(*model.input_size))
    hyperinr("encode a.png -o a.inr --model global")
    assert Field.load("a.inr").size == model.input_size
