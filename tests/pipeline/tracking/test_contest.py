"""Which of two models is the better one, and on which images that is asked."""

import numpy as np
import pytest
from PIL import Image

from hyperinr.data.prepare import prepare
from hyperinr.data.prepared import PreparedData, source_file
from hyperinr.errors import HyperinrError
from hyperinr.metrics.pixels import psnr
from hyperinr.pipeline.tracking import contest
from hyperinr.pipeline.tracking.contest import (
    Entrant,
    Metric,
    choose_metric,
    compare,
    mean_and_margin,
    missing_job,
)
from hyperinr.pipeline.tracking.trained_on import training_marks, unseen_rows
from hyperinr.settings.data import DataSettings
from hyperinr.settings.lpips import LpipsSettings
from hyperinr.settings.model import TrainSettings
from tests.data.folders import fill, numbered, prepare_folder

UPSCALER = {"task": "super_resolution", "scale": 4}


@pytest.fixture
def entrant(make_model):
    def make(train=None, on_pairs=False, **fields):
        return Entrant(make_model(**fields), TrainSettings(steps=1, **train or {}), on_pairs)

    return make


@pytest.mark.parametrize(
    "candidate, champion, lost",
    [
        ({"layout": "global"}, {}, "only 32x32"),
        ({}, {"layout": "global"}, None),
        ({"channels": 1}, {}, "grey"),
        (UPSCALER, {}, "reconstruction"),
        (UPSCALER, UPSCALER | {"scale": 2}, "2x super-resolution"),
        (UPSCALER, UPSCALER | {"lowest_scale": 2}, "not trained for 2x"),
        (UPSCALER | {"lowest_scale": 2}, UPSCALER, None),
        (UPSCALER, UPSCALER | {"train": {"spoiled": 0.5}}, "spoiled"),
        (UPSCALER | {"on_pairs": True}, UPSCALER | {"train": {"spoiled": 0.5}}, None),
        (UPSCALER, UPSCALER | {"on_pairs": True}, "real pairs"),
        ({"task": "inpainting", "hidden": 0.1}, {"task": "inpainting"}, "'hidden': 0.5"),
    ],
)
def test_a_candidate_must_do_the_champion_s_jobs(entrant, candidate, champion, lost):
    found = missing_job(entrant(**candidate), entrant(**champion))
    assert lost in found if lost else found is None


def test_both_are_scored_at_the_champion_s_scales(make_model, smoke_data):
    """An untrained upscaler is bicubic, so the two tie, though one has the easier scales too."""
    data = PreparedData.open(smoke_data)
    wide, narrow = make_model(**UPSCALER, lowest_scale=2), make_model(**UPSCALER)
    for weight in [*wide.parameters(), *narrow.parameters()]:
        weight.zero_()
    wins, reason = compare(wide, narrow, data, range(48), Metric("PSNR", psnr, 0.05))
    assert not wins and "0.0000 ± 0.0000" in reason


def test_pairs_are_scored_on_their_real_inputs_at_their_own_scale(make_model, tmp_path):
    """Flat grey inputs, ten levels darker than their targets. From shrunk targets, bicubic is exact."""
    for kind, side in ("LR", 16), ("HR", 32):
        (tmp_path / "pairs" / kind).mkdir(parents=True)
        for number in range(12):
            Image.new("L", (side, side), number + 100 + 10 * (kind == "HR")).save(
                tmp_path / "pairs" / kind / f"{number}.png"
            )
    data, wide = (
        prepare_folder(tmp_path / "pairs", validation_share=0.3),
        make_model(**UPSCALER, lowest_scale=2),
    )
    for weight in wide.parameters():
        weight.zero_()
    _, reason = compare(wide, wide, data, range(data.count("validation")), Metric("PSNR", psnr, 0.05))
    assert float(reason.split()[1]) == pytest.approx(20 * np.log10(255 / 10), abs=1e-3)


def test_the_metric_is_the_one_that_either_was_trained_for(entrant, monkeypatch):
    monkeypatch.setattr(contest, "load_lpips", lambda settings, device: settings)
    plain, sharp = entrant(), entrant({"lpips_weight": 1, "vgg_weights": "vgg.pth"})
    assert choose_metric(plain, plain, LpipsSettings()).name == "PSNR"
    assert choose_metric(entrant({"ssim_weight": 1}), plain, LpipsSettings()).name == "SSIM"
    assert choose_metric(plain, sharp, LpipsSettings()).name == "LPIPS"
    metric = choose_metric(sharp, plain, LpipsSettings(backbone="none"))
    assert (metric.sign, metric.measure) == (-1, LpipsSettings(weights="vgg.pth"))


def test_the_interval_is_student_s():
    assert mean_and_margin(np.array([1.0, 2, 3])) == pytest.approx((2, 4.303 / 3**0.5), abs=1e-3)


@pytest.mark.parametrize(
    "gain_of, sign, wins",
    [
        (lambda file: 1, 1, True),
        (lambda file: 1, -1, False),
        (lambda file: -1, -1, True),
        (lambda file: 0.005, 1, False),
        (lambda file: 9 * (file < "d"), 1, False),  # beyond noise by patches, but not by files
    ],
)
def test_a_win_needs_a_gain_beyond_noise(make_model, smoke_data, monkeypatch, gain_of, sign, wins):
    data, new, old = PreparedData.open(smoke_data), make_model(), make_model()
    gains = [gain_of(source_file(name)) for name in data.names("validation")]
    monkeypatch.setattr(contest, "_scores", lambda model, *_: [30 + gain * (model is new) for gain in gains])
    assert compare(new, old, data, range(48), Metric("PSNR", psnr, 0.05, sign))[0] == wins
    with pytest.raises(HyperinrError, match=r"two validation images.*validation_share"):
        compare(new, old, data, [0], Metric("PSNR", psnr, 0.05))


@pytest.mark.parametrize(("gain", "noise", "wins"), [(4, 1, True), (0.3, 0, False), (0.6, 9, False)])
def test_the_patches_of_one_file_decide_only_for_a_plain_gain(
    make_model, smoke_data, monkeypatch, gain, noise, wins
):
    new, old = make_model(), make_model()
    monkeypatch.setattr(contest, "source_file", lambda _: "only.png")
    monkeypatch.setattr(
        contest,
        "_scores",
        lambda model, *_: [30 + (gain + noise * (-1) ** row) * (model is new) for row in range(16)],
    )

    won, reason = compare(new, old, PreparedData.open(smoke_data), range(16), Metric("PSNR", psnr, 0.05))
    assert won == wins and reason.endswith("at least 4.0000 on each" if wins else "too little")


def test_files_that_the_champion_trained_on_are_known_when_cut_anew_or_renamed(tmp_path):
    def split(name, **changes):
        settings = {"source": "folder", "path": str(tmp_path / "photos"), "size": 16, "patches": 2}
        return prepare(DataSettings(**settings | changes), tmp_path / name)

    def files(data, rows=None):
        names = data.names("validation")
        return {source_file(names[row]).removeprefix("new-") for row in rows or range(len(names))}

    fill(tmp_path / "photos", numbered(30), height=32, width=32)
    first = split("first", validation_share=0.15)
    marks = training_marks(first.names("train"), first.images("train"))
    smaller = split("smaller", validation_share=0.45, size=8)
    for path in list((tmp_path / "photos").iterdir()):
        path.rename(path.with_name(f"new-{path.name}"))
    for data in smaller, split("renamed", validation_share=0.45):
        assert files(data) > files(data, unseen_rows(data, marks)) == files(first)


def test_photos_that_are_split_by_region_are_unseen_only_at_the_same_size(smoke_data):
    data = PreparedData.open(smoke_data)
    names, images = data.names("train"), data.images("train")
    assert len(unseen_rows(data, training_marks(names, images))) == data.count("validation")
    unseen = unseen_rows(data, training_marks(names, images[:, :16, :16]))
    assert not {source_file(data.names("validation")[row]) for row in unseen} & set(map(source_file, names))
