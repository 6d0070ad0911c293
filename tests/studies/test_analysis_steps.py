import numpy as np
import pytest
import torch

from hyperinr.data import batches
from hyperinr.data.degradations import DEGRADATIONS, resample
from hyperinr.io.images.resizing import quantize, resize, shrink
from hyperinr.metrics.pixels import psnr, scored_part, ssim
from hyperinr.metrics.scores import BICUBIC
from hyperinr.studies.evaluate import EvaluateResults
from hyperinr.studies.results import read_samples
from tests.studies.datasets import smooth_images, write_data
from tests.studies.running import ENLARGING, GLOBAL, LOCAL, Study


def smooth_data(folder, side=16, channels=3, dtype=np.uint8, **options):
    images = smooth_images(45, side, channels, dtype)
    return write_data(folder / "data", images[5:], images[:5], **options)


def mean(values):
    return pytest.approx(values.mean().item(), abs=1e-3)


@pytest.mark.parametrize(("channels", "dtype", "thumbnail"), [(3, np.uint8, 4), (1, np.uint16, 6)])
def test_evaluate_scores_each_model_beside_baselines_of_its_size(
    make_model, tmp_path, channels, dtype, thumbnail
):
    data = smooth_data(tmp_path, 16, channels, dtype)
    study = Study(make_model, data, {"a": LOCAL, "b": GLOBAL, "sr": ENLARGING}, evaluate={"images": 4})
    metrics, truth = study.run("evaluate"), data.batch("test", slice(4))
    assert list(metrics) == ["a", "b"]
    for name, latent in (("a", 32), ("b", 8)):
        result = study.models[name](truth, data.levels).render()
        assert metrics[name]["psnr"] == mean(psnr(result, truth))
        assert metrics[name]["ssim"] == mean(ssim(result, truth))
        assert metrics[name]["latent_size"] == latent
        assert metrics[name]["float16_psnr"] == pytest.approx(metrics[name]["psnr"], abs=0.01)
        rows = [row for row in study.table("evaluate/images.csv") if row["method"] == name]
        assert [row["image"] for row in rows] == ["0.png", "1.png", "2.png", "3.png"]
        assert [float(row["psnr"]) for row in rows] == pytest.approx(psnr(result, truth).tolist(), abs=1e-3)
    assert metrics["a"]["thumbnail_psnr"] == mean(
        psnr(resize(resize(truth, (thumbnail,) * 2), (16, 16)), truth)
    )
    assert metrics["a"]["pca_psnr"] > metrics["b"]["pca_psnr"] + 2
    row = EvaluateResults.read(tmp_path / "evaluate").models["a"]
    assert (row.pca.numbers, row.thumbnail.numbers) == (32, channels * thumbnail**2)
    assert "LPIPS was not measured: lpips.backbone is none" in study.notes("evaluate")


def test_no_figure_depends_on_the_batch_size(make_model, tmp_path, monkeypatch):
    def figures(folder):
        study = Study(make_model, smooth_data(folder), {"a": LOCAL, "sr": ENLARGING})
        return study.run("evaluate")["a"] | study.run("superres")["sr"]

    together = figures(tmp_path / "together")
    monkeypatch.setattr(batches, "PIXELS_AT_ONCE", 2 * 16 * 16)
    assert figures(tmp_path / "in pairs") == pytest.approx(together, abs=1e-3)


def test_whole_images_are_scored_by_the_models_that_take_them(make_model, tmp_path):
    whole = {"wide.png": smooth_images(1, 37)[0, :21], "tall.png": smooth_images(1, 30)[0, :, :13]}
    data = smooth_data(tmp_path, whole=whole)
    study = Study(make_model, data, {"a": LOCAL, "b": GLOBAL})
    metrics = study.run("evaluate")
    expected = [
        psnr(study.models["a"](image[None]).render(), image[None]) for _, image in data.whole_images()
    ]
    assert metrics["a"]["whole_psnr"] == mean(torch.cat(expected))
    assert "whole_psnr" not in metrics["b"]
    assert "one size only" in study.notes("evaluate")
    assert [row["image"] for row in study.table("evaluate/whole-images.csv")] == [*whole, *whole]


def test_the_samples_run_from_good_to_worst(make_model, tmp_path):
    images = smooth_images(25, 16)
    data = write_data(tmp_path / "data", images[21:], images[:21])
    study = Study(make_model, data, {"a": LOCAL})
    study.run("evaluate")
    truth, results = data.batch("test", slice(None)), EvaluateResults.read(tmp_path / "evaluate")
    decibels, order = psnr(study.models["a"](truth).render(), truth).sort()
    places = [15, 10, 5, 2, 1, 0]
    assert results.sample_ranks == ["top 25%", "median", "low 25%", "3rd worst", "2nd worst", "worst"]
    assert results.sample_psnr["a"] == pytest.approx(decibels[places].tolist(), abs=1e-3)
    shown = read_samples(tmp_path / "evaluate", "reconstruction")["true image"]
    np.testing.assert_array_equal((255 * shown).round(), images[order[places]])


@pytest.mark.parametrize("step", ["evaluate", "refine", "probe", "superres"])
def test_a_step_without_a_model_of_its_task_succeeds_and_says_so(make_model, tmp_path, step):
    study = Study(make_model, smooth_data(tmp_path), {"only": LOCAL if step == "superres" else ENLARGING})
    assert study.run(step) == {}
    assert "no model with the task" in study.notes(step)


def test_superres_crops_to_the_scale_and_scores_rounded_results(make_model, tmp_path):
    data = smooth_data(tmp_path, 18, 1, np.uint16)
    study = Study(make_model, data, {"sr": ENLARGING})
    metrics, images = study.run("superres")["sr"], data.batch("test", slice(None))
    for scale, truth in ((2, images), (4, images[..., 1:17, 1:17])):
        size = tuple(truth.shape[2:])
        low = shrink(truth, (size[0] // scale,) * 2, depth=16)
        results = study.models["sr"](low, data.levels).render(size), resize(low, size)
        ours, bicubic = (psnr(quantize(x, depth=16), truth) for x in results)
        assert metrics[f"x{scale}_psnr"] == mean(ours)
        assert metrics[f"x{scale}_bicubic_psnr"] == mean(bicubic)
        assert metrics[f"x{scale}_gain"] == mean(ours - bicubic)
        assert metrics[f"x{scale}_lanczos_psnr"] == mean(psnr(resample(low, size, "lanczos", 16), truth))


def test_real_files_are_made_from_the_first_test_images(make_model, tmp_path):
    data = smooth_data(tmp_path)
    study = Study(make_model, data, {"sr": ENLARGING}, superres={"real_file_images": 2, "scales": [4]})
    truth = data.batch("test", slice(2))
    low = DEGRADATIONS["jpeg90"](truth, (8, 8), None)
    ours, bicubic = (
        psnr(quantize(x), truth) for x in (study.models["sr"](low).render((16, 16)), resize(low, (16, 16)))
    )
    assert study.run("superres")["sr"]["real_jpeg90_gain"] == mean(ours - bicubic)


def test_whole_photos_are_scored_on_luma_without_a_border(make_model, tmp_path):
    data = smooth_data(tmp_path, whole={"wide.png": smooth_images(1, 37)[0, :26]})
    study = Study(make_model, data, {"sr": ENLARGING}, superres={"luma": True, "scales": [3, 8, 9]})
    metrics, truth = study.run("superres")["sr"], next(data.whole_images())[1][None, :, :24, :36]
    result = quantize(study.models["sr"](shrink(truth, (8, 12))).render((24, 36)))
    assert metrics["whole_x3_psnr"] == mean(
        psnr(*(scored_part(x, luma=True, border=3) for x in (result, truth)))
    )
    assert "whole_x8_psnr" in metrics and not {"x8_psnr", "whole_x9_psnr"} & set(metrics)
    assert "not scored at x8" in study.notes("superres")
    assert {row["image"] for row in study.table("superres/images.csv") if row["input"] == "box"} == {
        "wide.png"
    }


def test_a_global_model_is_scored_only_where_a_true_image_exists(make_model, tmp_path):
    model = ENLARGING | GLOBAL | {"scale": 4}
    study = Study(make_model, smooth_data(tmp_path, 32), {"sr": model}, superres={"scales": [2, 4, 8]})
    assert {name.partition("_")[0] for name in study.run("superres")["sr"]} == {"x2", "x4", "real"}
    assert "not scored at x8" in study.notes("superres")
    assert "no true image of 64 px" in study.notes("superres")


def test_replacing_the_target_leaves_the_super_resolved_image_unchanged(make_model, tmp_path):
    flat = np.full((2, 16, 16, 3), 117, np.uint8)
    chequered = flat + (np.indices((16, 16)).sum(0) % 2 * 2 - 1).astype(np.uint8)[..., None]
    samples = []
    for name, truth in (("flat", flat), ("chequered", chequered)):  # both shrink to the same input
        Study(make_model, write_data(tmp_path / name / "data", flat, truth), {"sr": ENLARGING}).run(
            "superres"
        )
        samples.append(read_samples(tmp_path / name / "superres", "x2-16px"))
    assert not np.array_equal(samples[0]["true image"], samples[1]["true image"])
    assert not np.array_equal(samples[0]["sr"], samples[0][BICUBIC])
    np.testing.assert_array_equal(samples[0]["sr"], samples[1]["sr"])


def test_the_trained_scales_and_twice_the_largest_are_tested(make_model, tmp_path):
    model = ENLARGING | {"lowest_scale": 2, "scale": 4}
    study = Study(make_model, smooth_data(tmp_path), {"sr": model}, superres={"real_file_images": 0})
    assert {name.partition("_")[0] for name in study.run("superres")["sr"]} == {"x2", "x3", "x4", "x8"}
