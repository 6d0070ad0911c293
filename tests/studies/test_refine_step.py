from itertools import product

import pytest
import torch

import hyperinr
from hyperinr.fitting.refinement import ADAM_RATE, METHODS
from hyperinr.io.images.resizing import resize, shrink
from hyperinr.metrics.pixels import psnr
from hyperinr.studies.page.tables import show
from hyperinr.studies.refine import Curve, Progress, Refinement, RefineResults
from hyperinr.studies.refine import measure as refinement
from tests.studies.datasets import smooth_images, write_data
from tests.studies.running import GLOBAL, LOCAL, Study


def scored(field, truth):
    return pytest.approx(psnr(field.render(truth.shape[2:]), truth).mean().item(), abs=0.1)


def test_the_step_reports_the_fields_that_refinement_returns(make_model, tmp_path, monkeypatch):
    monkeypatch.setattr(refinement, "PIXELS_AT_ONCE", 2 * 16 * 16)
    images = smooth_images(5, 16, channels=1)
    data = write_data(tmp_path / "data", images[3:], images[:3])
    settings = {"steps": 2, "images": 3, "compared_images": 1}
    study = Study(make_model, data, {"a": LOCAL, "b": GLOBAL}, refine=settings)

    metrics, truth = study.run("refine"), data.batch("test", slice(3))

    results = RefineResults.read(tmp_path / "refine")
    assert (list(metrics), results.images, results.compared_images) == (["a", "b"], 3, 1)
    for name, row in results.models.items():
        field, adam = study.models[name](truth), row.curve("adam")
        assert metrics[name]["start_psnr"] == scored(field, truth)
        assert metrics[name]["psnr"] == scored(hyperinr.refine(field, truth, 2), truth)
        with_adam = hyperinr.refine(field[0], truth[:1], 2, method="adam", rate=adam.rate)
        assert adam.psnr[-1] == scored(with_adam, truth[:1])
        ours, timed = row.curve(), row.timed_adam
        assert timed.seconds[-2] < ours.seconds[-1] <= timed.seconds[-1]
        in_time = hyperinr.refine(field[0], truth[:1], len(timed.psnr) - 1, method="adam", rate=timed.rate)
        assert metrics[name]["adam_psnr_at_equal_seconds"] == scored(in_time, truth[:1])
        gain = metrics[name]["gain_over_adam_at_equal_seconds"]
        assert gain == pytest.approx(ours.psnr[-1] - timed.psnr[-1], abs=1e-3)
        assert [(curve.start, curve.method) for curve in row.curves] == [
            *product(("generated", "base", "scratch"), METHODS)
        ]
        for curve in row, *row.curves:
            assert len(curve.psnr) == len(curve.seconds) == 3
            assert curve.psnr == sorted(curve.psnr) and curve.seconds == sorted(curve.seconds)
        bicubic = psnr(resize(shrink(truth, (8, 8)), (16, 16)), truth).mean().item()
        assert row.between.bicubic == pytest.approx(bicubic, abs=0.01)
        assert row.between.after > row.between.before


@pytest.mark.parametrize("layout", ["local", "global"])
def test_other_starts_know_nothing_of_the_image(make_model, layout):
    model, images = make_model(layout=layout, seed=1), torch.rand(2, 3, 32, 32)

    base, scratch = (
        refinement.starting_fields(model, start)(images).layers() for start in ("base", "scratch")
    )

    assert all((layer == own).all() for layer, own in zip(base, model.base, strict=True))
    assert torch.equal(scratch[-1][0], scratch[-1][1]) and not torch.equal(scratch[0], base[0])


@pytest.mark.parametrize("doublings", [-5, -1, 0, 3])
def test_the_sweep_finds_the_best_rate(monkeypatch, doublings):
    best = ADAM_RATE * 2**doublings

    def peaked(make, batches, steps, method, rate):
        return Progress(psnr=[-max(rate / best, best / rate)], seconds=[0])

    monkeypatch.setattr(refinement, "progress", peaked)

    assert refinement.best_adam_rate(None, [], 1) == best


def test_an_exact_image_is_counted_in_steps(make_model):
    model, images = make_model(channels=1), torch.full((1, 1, 8, 8), 0.5)

    found = refinement.progress(model, [images], 60)

    [steps] = found.exact_steps
    assert found.psnr[steps - 1] < 100 == found.psnr[steps]
    assert show(found.final, ".2f") == f"exact after {steps} steps"


def refined(generated, base):
    """From each image's last PSNR, or minus the steps after which it was exact."""

    def curve(start, ends, method="preconditioned"):
        last, steps = [100 if end < 0 else end for end in ends], [-end if end < 0 else None for end in ends]
        mean = sum(last) / len(last)
        return Curve(method=method, start=start, psnr=[0, mean], seconds=[0, 1], last=last, exact_steps=steps)

    between, adam = {"before": 1, "after": 2, "bicubic": 3}, curve("generated", [30] * len(base), "adam")
    curves = [curve("generated", generated), curve("base", base), adam]
    return Refinement(**curves[0].model_dump(), weights=1, between=between, curves=curves, timed_adam=adam)


@pytest.mark.parametrize(
    ("generated", "base", "gain", "verdict"),
    [
        ([41, 52, 63], [40, 50, 60], "+2.00 ± 2.48", "no clear difference"),
        ([41.9, 52, 62.1], [40, 50, 60], "+2.00 ± 0.25", "better"),
        ([40, 50, 60], [41.9, 52, 62.1], "-2.00 ± 0.25", "worse"),
        ([41], [40], "+1.00", "too few images to tell"),
        ([-5] * 6, [-9] * 5 + [80], "not measured", "better"),
        ([-5] * 5, [-9] * 5, "not measured", "no clear difference"),
        ([-9] * 6, [-5] * 6, "not measured", "worse"),
        ([-5] * 8, [-5] * 8, "not measured", "no clear difference"),
    ],
)
def test_generated_weights_are_judged_against_the_base_image_by_image(generated, base, gain, verdict):
    row = refined(generated, base)

    assert (show(row.gain_over_base, "+.2f"), row.verdict_over_base) == (gain, verdict)


@pytest.mark.parametrize(("ends", "shown"), [([-3, -7], "exact after 7 steps"), ([-3, 80], "≥ 90.00")])
def test_nothing_is_subtracted_from_the_cap(ends, shown):
    row = refined(ends, [50, 50])

    assert (show(row.final, ".2f"), row.gain_over_adam) == (shown, None)
