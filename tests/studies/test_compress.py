"""The compression study, on an untrained codec."""

import io

import numpy as np
import pytest
from PIL import Image

import hyperinr
from hyperinr.metrics.rates import bd_rate
from hyperinr.studies.compress import CompressResults
from tests.studies.datasets import smooth_images, write_data
from tests.studies.running import Study


def test_bd_rate_is_the_mean_ratio_of_rates_between_30_and_40_db():
    psnrs = np.array([25, 30, 35, 40, 45])
    rates = np.exp(psnrs / 5)

    assert bd_rate((rates / 2, psnrs), (rates, psnrs)) == pytest.approx(-0.5)
    assert bd_rate((rates * np.exp((psnrs - 30) / 50), psnrs), (rates, psnrs)) == pytest.approx(
        np.exp(0.1) - 1
    )
    assert bd_rate((rates[:2], psnrs[:2]), (rates, psnrs)) is None


def test_rates_are_those_of_whole_files_and_reach_the_report(make_model, tmp_path):
    images = smooth_images(6, 24)
    data = write_data(tmp_path / "data", images[2:], images[:2])
    study = Study(
        make_model, data, {"mine": {"task": "compression"}}, studies={"compress": {"qualities": [1, 50, 90]}}
    )
    study.report()
    results, ours, theirs = CompressResults.read(study.folder / "studies/compress"), 0, 0

    for image in np.array(data.images("test")):
        hyperinr.compress(image, quality=50, model=study.models["mine"]).save(tmp_path / "a.inr")
        Image.fromarray(image).save(webp := io.BytesIO(), "WebP", quality=50)
        ours, theirs = ours + (tmp_path / "a.inr").stat().st_size, theirs + webp.tell()

    assert results.models["mine"].bits_per_pixel[1] == pytest.approx(8 * ours / 2 / 24**2)
    assert results.baselines["WebP"].bits_per_pixel[3] == pytest.approx(8 * theirs / 2 / 24**2)
    curves = [(one.bits_per_pixel, one.psnr) for one in (results.models["mine"], results.baselines["JPEG"])]
    assert study.metrics["compress"]["mine"]["bd_rate_jpeg"] == pytest.approx(100 * bd_rate(*curves))
    rows = study.table("report/tables/compression.csv")
    assert [row["Method"] for row in rows] == ["mine", "JPEG", "WebP", "AVIF"]
    assert len(list((study.folder / "report/charts").glob("compression-rate-and-*.svg"))) == 2
