"""Fine-tuned models beside their start and the champion, and real pairs."""

import numpy as np
import pytest
import torch
from scipy import stats

from hyperinr.io.images.resizing import quantize, resize
from hyperinr.metrics.pixels import psnr
from hyperinr.models.folder import save_model
from hyperinr.studies.evaluate import EvaluateResults
from hyperinr.studies.superres import measure
from hyperinr.training.record import Origin
from tests.data.folders import fill_pairs, numbered, prepare_folder
from tests.studies.datasets import smooth_images, write_data
from tests.studies.running import ENLARGING, LOCAL, Study

ALONE = {"refine": False, "probe": False, "fit": False}


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pairs") / "images"
    fill_pairs(folder, numbered(12), scale=3)
    return prepare_folder(folder, "data", size=24, whole_images=3, test_share=0.3)


def enlarged(model, small, truth):
    return psnr(quantize(model(small).render(truth.shape[2:])), truth).numpy()


def test_an_upscaler_meets_its_rivals_on_the_real_inputs_of_whole_images(make_model, pairs):
    study = Study(make_model, pairs, {"sr": ENLARGING | {"scale": 3}}, **ALONE)
    rivals = {role: make_model(seed=seed, **ENLARGING) for seed, role in enumerate(["start", "champion"], 1)}
    for role, model in rivals.items():
        save_model(model, study.folder / "models" / "sr" / role)
    study.amend("sr", origin=Origin(source="photos-sr", weights_hash="0"))

    figures = study.report()["superres"]["sr"]

    small, truth = pairs.pairs("test", slice(None))
    assert figures["x3_psnr"] == pytest.approx(enlarged(study.models["sr"], small, truth).mean(), abs=1e-3)
    bicubic = psnr(quantize(resize(small, (24, 24))), truth).mean().item()
    assert figures["x3_bicubic_psnr"] == pytest.approx(bicubic, abs=1e-3)
    assert {row["input"] for row in study.table("superres/images.csv")} == {"real pairs"}
    small, truth = (torch.stack(part) for part in list(zip(*pairs.whole_pairs(), strict=True))[1:])
    for role, rival in rivals.items():
        gains = enlarged(study.models["sr"], small, truth) - enlarged(rival, small, truth)
        low, high = stats.ttest_1samp(gains, 0).confidence_interval()
        gain, margin = figures[f"x3_over_{role}"], figures[f"x3_over_{role}_margin"]
        assert (gain - margin, gain + margin) == pytest.approx((low, high), abs=1e-3)
        assert f"{role}, at x3 {gain:+.2f} ± {margin:.2f}" in study.page.text
    assert "sr, over its start at x3, on 3 whole test images" in study.page.text
    assert "scored in its central 1,024 px. sr began" in study.page.text
    assert "sr began from photos-sr" in study.page.text and "start of sr" in study.page.text


def test_a_large_pair_is_cropped_to_the_same_part(pairs):
    _, small, truth = next(pairs.whole_pairs())
    kept, target = measure._centres(small[None], truth[None], 3, 20)
    assert kept.shape[2:] == (6, 6) and torch.equal(kept, target[..., ::3, ::3])


def test_without_whole_images_the_patches_of_a_file_count_as_one(make_model, tmp_path):
    images, names = smooth_images(12, 16), [f"{number // 3}.png@{number},0" for number in range(6)]
    data = write_data(tmp_path / "data", images[6:], images[:6], names=names)
    study = Study(make_model, data, {"a": LOCAL, "same": LOCAL}, **ALONE)
    start, truth = make_model(seed=1, **LOCAL), data.batch("test", slice(None))
    save_model(start, tmp_path / "models" / "a" / "start")
    save_model(make_model(**ENLARGING), tmp_path / "models" / "a" / "champion")
    for role in "start", "champion":
        save_model(study.models["same"], tmp_path / "models" / "same" / role)

    study.report()

    duel, _ = EvaluateResults.read(tmp_path / "evaluate").duels
    ours, theirs = (psnr(model(truth).render(), truth).numpy() for model in (study.models["a"], start))
    by_file = np.reshape(ours - theirs, (2, 3)).mean(1)
    assert (duel.gain, duel.margin) == pytest.approx((by_file.mean(), 12.706 * stats.sem(by_file)), abs=0.01)
    assert "same its start +0.00 ± 0.00 no clear difference" in study.page.text
    assert "same is the champion already" in study.page.text
    assert "patches of 2 test images" in study.page.text and "champion of a was not scored" in study.page.text
