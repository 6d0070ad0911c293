import numpy as np
import pytest
import torch
from scipy import ndimage

from hyperinr.errors import UsageError
from hyperinr.fitting.networks import parameter_count
from hyperinr.metrics.scores import TRUE_IMAGE
from hyperinr.pipeline.params import load_settings, preset_path
from hyperinr.pipeline.steps import run_step
from hyperinr.studies.fit import ADAM_METHODS, EDGES, METHODS, PICTURES, FitResults, SingleImage
from hyperinr.studies.fit.measure import Subject, _initial, bicubic_scores, fit_with_adam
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

    assert list(results.methods) == METHODS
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


def test_siren_takes_the_steps_of_a_plain_torch_network_on_targets_from_minus_one_to_one():
    settings = SingleImage(width=8, steps=5, learning_rate=1e-3)
    _, layers = _initial(settings, "siren")
    layers = [layer.requires_grad_() for layer in layers]
    optimizer = torch.optim.Adam(layers, lr=1e-3)

    def network():
        values = torch.cartesian_prod(*[torch.tensor([-0.75, -0.25, 0.25, 0.75])] * 2).flip(1)
        for layer in layers[:-1]:
            values = (30 * (values @ layer[:, :-1].T + layer[:, -1])).sin()
        return (values @ layers[-1][:, :-1].T + layers[-1][:, -1]).view_as(IMAGE)

    for _ in range(5):
        optimizer.zero_grad()
        (network() - (2 * IMAGE - 1)).square().mean().backward()
        optimizer.step()

    fitted = fit_with_adam(settings, "siren", False, IMAGE).last.render()
    torch.testing.assert_close(2 * fitted - 1, network(), atol=1e-3, rtol=0)


def test_a_study_of_chosen_methods_on_another_image_says_how_far_a_matrix_moved(tmp_path):
    changes = ["fit.image=astronaut", "fit.methods=[Fourier, 'Fourier, trained matrix']", "fit.steps=1"]
    fixed, trained = study(tmp_path, *changes, "fit.matrix_rate=0.2", "fit.width=256").methods.values()

    # Adam's first step moves each frequency by the rate, and their deviation is 2 cycles.
    assert fixed.matrix_change is None and trained.matrix_change == pytest.approx(0.1, rel=0.1)
    with pytest.raises(UsageError, match="no method 'siren'"):
        study(tmp_path, "fit.methods=[siren]")


def test_held_out_pixels_are_looked_for_where_they_lie():
    # Bicubic reproduces a ramp, except near the edges. Half a pixel of shift would score about 48 dB.
    ramp = (torch.arange(128.0) / 128).expand(1, 1, 128, 128)

    for image in (ramp, ramp.mT):
        assert bicubic_scores(Subject(image, torch.zeros(1, 1, 256, 256))).held_out > 58
