from pathlib import Path

import numpy as np
import pytest

from hyperinr.metrics import lpips as perceptual
from hyperinr.metrics import pictures as comparison
from tests.io.images.files import noise, save


def test_a_cropped_result_is_scored_only_when_asked(hyperinr):
    truth = noise(23, 18)
    for name, pixels in {"true": truth, "cropped": truth[:20, :16], "odd": truth[:22, :17]}.items():
        save(Path(f"{name}.png"), pixels)
    hyperinr("score cropped.png true.png").assert_refused(1, "give --modcrop")
    assert hyperinr("score cropped.png true.png --modcrop 4 --json").json["psnr"] == 100
    hyperinr("score odd.png true.png --modcrop 4").assert_refused(1, "or 16x20 when cropped")
    hyperinr("score true.png true.png --modcrop 19").assert_refused(1, "or 0x19 when cropped")
    truth[20:] = truth[:, 16:] = 0
    save(Path("uncropped.png"), truth)
    assert hyperinr("score uncropped.png true.png --modcrop 4 --json").json["psnr"] == 100


class MeanError:
    """The mean absolute error, behind LPIPS's interface."""

    backbone, trunk = "vgg", perceptual.TRUNKS["vgg"]

    def __call__(self, result, reference):
        return (result - reference).abs().flatten(1).mean(1)


def test_lpips_sees_colour_without_the_border(hyperinr, monkeypatch):
    monkeypatch.setattr(perceptual, "load_lpips", lambda settings, device: MeanError())
    truth = np.zeros((12, 12, 3), np.uint8)
    save(Path("true.png"), truth)
    truth[..., 2], truth[0] = 153, 255
    save(Path("made.png"), truth)
    line = "score made.png true.png --luma --border 1 --lpips vgg"
    assert hyperinr(f"{line} --json").json["lpips_vgg"] == pytest.approx(0.2)
    assert "SSIM not measured  LPIPS (VGG) 0.2000  made.png" in hyperinr(line).out
    monkeypatch.setattr(comparison, "LPIPS_POINTS", 143)
    hyperinr(line).assert_refused(1, "that LPIPS takes with VGG")


def test_lpips_is_never_left_out_silently(hyperinr):
    save(Path("a.png"), noise())
    hyperinr("score a.png a.png --lpips-weights w.pth").assert_refused(2, "--lpips vgg")
    hyperinr("score a.png a.png --lpips alex --lpips-weights w.pth").assert_refused(1, "could not be read")
