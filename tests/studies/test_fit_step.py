import numpy as np
import pytest
import torch
from scipy import ndimage

from hyperinr.fitting.networks import parameter_count
from hyperinr.metrics.scores import TRUE_IMAGE
from hyperinr.pipeline.params import load_settings, preset_path
from hyperinr.pipeline.steps import run_step
from hyperinr.studies.fit import ADAM_METHODS, DEFAULT_FIT, EDGES, PICTURES, FitResults
from hyperinr.studies.fit.measure import Subject, bicubic_scores, fit_with_adam
from hyperinr.studies.results import read_samples

IMAGE = torch.rand(1, 1, 4, 4, generator=torch.Generator().manual_seed(0))


def study(folder, *overrides):
    run_step("fit", load_settings(preset_path("smoke"), overrides), folder / "fit", device="cpu")
    return FitResults.read(folder / "fit")


def test_the_scores_are_those_of_the_pictures(tmp_path):
    results = study(tmp_path, "fit.steps=20")
    pictures, edges = (read_samples(tmp_path / "fit", label) for label in (PICTURES, EDGES))

    def slopes(name):
        return np.stack([ndimage.sobel(pictures[name][0, ..., 0], axis) / 8 for axis in (0, 1)])

    assert list(results.methods) == [*ADAM_METHODS, DEFAULT_FIT]
    for name, row in results.methods.items():
        mse = np.square(pictures[name] - pictures[TRUE_IMAGE]).mean()
        assert (row.last.mse, row.last.psnr) == pytest.approx((mse, -10 * np.log10(mse)), rel=1e-4)
        assert row.last.sobel_mse == pytest.approx(
            np.square(slopes(name) - slopes(TRUE_IMAGE)).mean(), rel=1e-3
        )
        assert (row.last.psnr, row.best.psnr) == pytest.approx(
            (row.curve.psnr[-1], max(row.curve.psnr)), abs=1e-3
        )
    magnitude = np.hypot(*slopes(TRUE_IMAGE))
    assert edges[TRUE_IMAGE][0, ..., 0] == pytest.approx(magnitude / magnitude.max(), abs=1e-5)
    assert results.methods["SIREN"].curve.steps == list(range(21))


def test_a_diverging_study_keeps_the_best_step_beside_the_last(tmp_path):
    results = study(tmp_path, "fit.learning_rate=1e30")

    assert results.methods["ReLU"].best.step == 0 < results.methods["ReLU"].last.step
    assert any(note.startswith("ReLU had diverged") for note in results.notes)


def test_the_full_preset_gives_the_backbones_one_size():
    settings = load_settings(preset_path("single-image"), ["fit.steps=1"]).chosen_studies()["fit"]

    counts = {parameter_count(fit_with_adam(settings, *way, IMAGE).field) for way in ADAM_METHODS.values()}

    assert counts == {263_169 + 512, 264_193}


def test_only_the_trained_matrix_moves(smoke_settings):
    def matrix(steps, is_trained):
        settings = smoke_settings.chosen_studies()["fit"].model_copy(update={"steps": steps})
        return fit_with_adam(settings, "ffsiren", is_trained, IMAGE).last.mlp.matrix

    assert torch.equal(matrix(1, False), matrix(3, False))
    assert not torch.equal(matrix(3, True), matrix(3, False))


def test_held_out_pixels_are_looked_for_where_they_lie():
    # Bicubic reproduces a ramp, except near the edges. Half a pixel of shift would score about 48 dB.
    ramp = (torch.arange(128.0) / 128).expand(1, 1, 128, 128)

    for image in (ramp, ramp.mT):
        assert bicubic_scores(Subject(image, torch.zeros(1, 1, 256, 256))).held_out > 58
