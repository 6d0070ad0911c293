"""The inpainting study, on untrained models."""

import numpy as np
import pytest
import torch
from skimage.restoration import inpaint_biharmonic

from hyperinr.metrics.pixels import psnr
from hyperinr.metrics.scores import TRUE_IMAGE
from hyperinr.studies.inpaint import BIHARMONIC, FITTED, GIVEN, InpaintResults
from hyperinr.studies.results import read_samples
from tests.studies.datasets import smooth_images, write_data
from tests.studies.running import Study

MODELS = {"half": {"task": "inpainting"}, "squares": {"task": "inpainting", "hidden": 0.25, "hole": 4}}


@pytest.fixture(scope="module")
def study(make_model, tmp_path_factory):
    images = smooth_images(14, 16)
    data = write_data(tmp_path_factory.mktemp("inpaint") / "data", images[4:], images[:4])
    study = Study(make_model, data, MODELS, studies={"inpaint": {"fitted_images": 1}})
    study.report()
    return study


def test_every_method_gets_the_same_pixels_and_gains_are_paired(study):
    results, truth = (
        InpaintResults.read(study.folder / "studies/inpaint"),
        study.data.batch("test", slice(None)),
    )

    for trial, (name, model) in zip(results.trials, study.models.items(), strict=True):
        known = model.task.draw_mask(truth, torch.Generator().manual_seed(0))
        pairs = zip((truth * known).numpy(), ~known[:, 0].numpy(), strict=True)
        smooth = psnr(
            torch.tensor(np.stack([inpaint_biharmonic(*pair, channel_axis=0) for pair in pairs])), truth
        )
        ours = psnr(truth.where(known, model(truth, mask=known).render()), truth)
        assert known.float().mean() == 1 - model.task.hidden
        assert trial.baselines[BIHARMONIC].psnr == pytest.approx(smooth.mean().item(), abs=0.01)
        assert trial.models[name].gain == pytest.approx((ours - smooth).mean().item(), abs=0.01)
        fit = trial.baselines[FITTED]
        assert (fit.images, fit.gain) == (1, pytest.approx(fit.psnr - smooth[0].item(), abs=0.01))
        samples, mask = read_samples(study.folder / "studies/inpaint", trial.label), known[0, 0].numpy()
        assert all((images[0][mask] == samples[TRUE_IMAGE][0][mask]).all() for images in samples.values())
        assert not samples[GIVEN][0][~mask].any()


def test_the_report_has_a_row_for_each_method_and_mask(study):
    rows = study.table("report/tables/inpainting.csv")

    assert [row["Method"] for row in rows[::4]] == list(MODELS)
    assert [row["Mask"] for row in rows[::4]] == ["50% hidden", "25% hidden, in 4 px squares"]
    assert float(rows[0]["PSNR (dB)"]) == pytest.approx(study.metrics["inpaint"]["half"]["psnr"], abs=0.01)
    assert "Test PSNR with 50% hidden" in (study.folder / "report/index.html").read_text(encoding="utf-8")
