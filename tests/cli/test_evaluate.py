from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from hyperinr.metrics.scores import BICUBIC
from hyperinr.models.folder import save_model
from tests.data.folders import fill, fill_pairs, noise, numbered, save


def scores_of(trial, method):
    return [image["scores"][method]["psnr"] for image in trial["images"]]


@pytest.mark.parametrize("format", [{}, {"channels": 1, "dtype": np.uint16}])
def test_pairs_score_as_upscale_and_score_do(hyperinr, format):
    fill_pairs(Path("in"), numbered(3), 3, height=27, width=33, **format)
    hyperinr("upscale in/LR -o out --scale 3")
    wanted = hyperinr("score out in/HR --json").json

    (trial,) = hyperinr("evaluate .upscaler --data in --json").json["trials"]

    assert (trial["scale"], trial["input"], trial["luma"], trial["border"]) == ("3", "real", False, 0)
    assert [image["image"] for image in trial["images"]] == numbered(3, "HR/")
    assert scores_of(trial, ".upscaler") == pytest.approx([one["psnr"] for one in wanted["images"]], abs=1e-3)
    assert trial["methods"][".upscaler"]["ssim"] == pytest.approx(wanted["ssim"], abs=1e-4)


def test_set5_is_scored_on_luma_less_a_border_and_says_so(hyperinr):
    pixels = save(Path("Set5/HR/a.png"), noise(0, 43, 38) // 2 + 64)[:40, :36]
    again = np.asarray(Image.fromarray(pixels).resize((9, 10)).resize((36, 40)), float)
    error = ((again - pixels) @ [65.481, 128.553, 24.966] / 255**2)[4:-4, 4:-4]

    line = "evaluate .upscaler --data Set5 --scale 4"
    (trial,) = hyperinr(f"{line} --json").json["trials"]

    assert scores_of(trial, BICUBIC) == pytest.approx([-10 * np.log10(np.mean(error**2))], abs=0.02)
    assert "BT.601 luma, less a border of 4 px" in hyperinr(line).out
    assert "all channels, no border" in hyperinr(f"{line} --no-luma").out


def test_gains_are_paired_by_image_and_each_task_has_its_own_table(hyperinr):
    fill(Path("in"), numbered(3), height=32, width=32)

    enlarged, redrawn = hyperinr("evaluate .upscaler photos-sr .encoder --data in --scale 2 --json").json[
        "trials"
    ]

    gains = np.subtract(scores_of(enlarged, "photos-sr"), scores_of(enlarged, ".upscaler"))
    assert enlarged["methods"]["photos-sr"]["gains"][".upscaler"] == pytest.approx(
        {"psnr": gains.mean(), "margin": 4.3027 * gains.std(ddof=1) / 3**0.5}, rel=1e-3
    )
    assert list(redrawn["methods"]) == [".encoder", "thumbnail for .encoder"]
    hyperinr("encode in -o fields")
    hyperinr("render fields -o out")
    assert redrawn["methods"][".encoder"]["psnr"] == pytest.approx(
        hyperinr("score out in --json").json["psnr"], abs=0.01
    )


def test_an_inpainting_model_is_set_beside_interpolation(hyperinr, make_model):
    save(Path("in/a.png"), np.tile(np.arange(0, 256, 8, dtype=np.uint8), (32, 1)))
    save_model(make_model(task="inpainting"), Path(".filler"))
    (trial,) = hyperinr("evaluate .filler --data in --json").json["trials"]
    assert 30 < trial["methods"]["biharmonic interpolation"]["psnr"] < 100
    assert list(trial["methods"][".filler"]["gains"]) == ["biharmonic interpolation"]


def test_any_scale_and_degradation_can_be_asked_for(hyperinr):
    fill(Path("in"), ["a.png"], height=31, width=31)
    trials = hyperinr("evaluate .upscaler --data in --scale 2.5 2x3 --degrade clean jpeg75 --json").json[
        "trials"
    ]
    assert [(one["scale"], one["input"]) for one in trials] == [
        (scale, kind) for scale in ("2.5", "2x3") for kind in ("clean", "jpeg75")
    ]
    assert scores_of(trials[1], BICUBIC) < scores_of(trials[0], BICUBIC)


def test_a_bad_file_is_named_and_counts_for_no_method(hyperinr):
    fill_pairs(Path("in"), numbered(5))
    Path("in/HR/0.png").unlink()
    save(Path("in/LR/1.png"), noise(0, 16, 16))

    finished = hyperinr("evaluate .upscaler --data in --json")

    assert (finished.status, finished.json["trials"][0]["count"]) == (1, 3)
    assert [Path(one["path"]) for one in finished.json["failed"]] == [
        Path("in/LR/0.png"),
        Path("in/LR/1.png"),
    ]


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (".upscaler --data absent", 1, "no folder at absent"),
        (".upscaler --data in --scale 17", 2, "at most 16"),
        (".upscaler --data in --degrade blur", 2, "choose from clean"),
        (".encoder --data in --scale 2", 2, "super-resolution models"),
        (".fixed --data in", 1, "takes only 32x32 images"),
    ],
)
def test_a_wrong_request_is_one_line(hyperinr, make_model, words, status, cause):
    fill(Path("in"), ["a.png"])
    if ".fixed" in words:
        save_model(make_model(layout="global", head_widths=[8, 8]), Path(".fixed"))
    hyperinr(f"evaluate {words}").assert_refused(status, cause)
