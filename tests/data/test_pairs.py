import json
import logging

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperinr.data import snapshot
from hyperinr.data.fingerprint import source_fingerprint
from hyperinr.data.pair_names import Pair, match_names
from hyperinr.data.pairs import look_alike
from hyperinr.data.prepared import SPLITS
from hyperinr.errors import HyperinrError
from hyperinr.settings.data import DataSettings
from tests.data.folders import fill, fill_pairs, noise, numbered, prepare_folder, save, shrunk, splits_by_file

LAYOUTS = [
    ("LR/{}.png", "HR/{}.png"),
    ("lr/{}.JPG", "Hr/{}.tif"),
    ("train/low_res/{}.png", "train/high_res/{}.png"),
    ("LowRes/val/cat/{}.png", "HighRes/val/cat/{}.png"),
    ("low-resolution/{}.png", "high resolution/{}.png"),
    ("trainLR/{}.png", "trainHR/{}.png"),
    ("DIV2K_valid_LR_bicubic/X2/{}x2.png", "DIV2K_valid_HR/{}.png"),
    ("DIV2K_train_LR_wild/{}x4w1.png", "DIV2K_train_HR/{}.png"),
    ("LRbicx4/{}.png", "GTmod12/{}.png"),
    ("LR_x3/{}_x3.png", "HR/{}.png"),
    ("lq/{}.png", "gt/{}.png"),
    ("input/{}.png", "target/{}.png"),
    ("input/LR/{}.png", "input/HR/{}.png"),
    ("LR_HR_pairs/LR/{}_LR.png", "LR_HR_pairs/HR/{}_HR.png"),
    ("LR/{}_24hr.png", "HR/{}_24hr.png"),
    ("10x/LR/{}_4x.png", "10x/HR/{}_4x.png"),
    ("X2/{}.png", "HR/{}.png"),
    ("{}x2.png", "{}.png"),
    ("{}_LR2.png", "{}_HR.png"),
    ("{}_SRF_2_LR.png", "{}_SRF_2_HR.png"),
    ("lr_{}.png", "hr_{}.png"),
]


def skipped(data):
    listed = json.loads((data.folder / "skipped.json").read_text())
    return {skip["name"]: f"{skip['reason']}: {skip['detail']}" for skip in listed}


def assert_aligned(data, scale):
    assert data.pair_scale == scale
    for split in SPLITS:
        inputs, targets = data.pairs(split, slice(None))
        assert inputs.equal(targets[..., ::scale, ::scale])
    whole = list(data.whole_pairs())
    assert whole and all(small.equal(large[:, ::scale, ::scale]) for _, small, large in whole)


@pytest.mark.parametrize(("inputs", "targets"), LAYOUTS)
@given(st.sets(st.from_regex(r"[a-dé]{0,3}[0-9]{1,4}", fullmatch=True), min_size=1, max_size=5))
def test_the_usual_layouts_give_each_input_its_own_target(inputs, targets, stems):
    wanted = {Pair(inputs.format(stem), targets.format(stem)) for stem in stems}
    assert set(match_names(sorted(name for pair in wanted for name in pair), None)[0]) == wanted


def test_equal_names_in_other_splits_sets_or_formats_are_told_apart():
    wanted = [Pair(f"{part}_LR/1.png", f"{part}_HR/1.png") for part in ("train", "val", "cats", "dogs")]
    wanted += [Pair(f"LR/a.{kind}", f"HR/a.{kind}") for kind in ("png", "jpg")]
    assert match_names([name for pair in wanted for name in pair], None)[0] == wanted


@pytest.mark.parametrize(
    ("scale", "format"),
    [(2, {}), (3, {"channels": 1}), (4, {"channels": 1, "dtype": np.uint16})],
)
def test_patches_and_whole_images_keep_their_real_inputs(tmp_path, scale, format):
    fill_pairs(tmp_path / "in", numbered(6), scale, height=41, width=50, **format)

    data = prepare_folder(tmp_path / "in")

    assert_aligned(data, scale)
    assert (data.size, data.channels, data.manifest.classes) == (
        16 - 16 % scale,
        format.get("channels", 3),
        [],
    )
    assert sorted(splits_by_file(data)) == numbered(6, "HR/")
    assert data.in_colour().pairs("train", [0])[0].shape[1] == 3


def test_an_8_bit_grey_input_joins_a_16_bit_target_and_a_size_may_be_rounded_up(tmp_path):
    for seed, name in enumerate(numbered(3)):
        pixels = noise(seed, 33, 35, 1)
        save(tmp_path / "in/HR" / name, pixels.astype(np.uint16) * 257)
        save(tmp_path / "in/LR" / name, pixels[::2, ::2].repeat(3, axis=2))
    data = prepare_folder(tmp_path / "in")
    assert (data.channels, data.manifest.depth) == (1, 16)
    assert_aligned(data, 2)


def test_div2k_keeps_its_splits_and_asks_which_scale(tmp_path):
    for scale in 2, 3:
        for split, stems, side in ("train", "123", 48), ("valid", "45", 36):
            inputs = f"DIV2K_{split}_LR_bicubic/X{scale}/{{}}x{scale}.png"
            fill_pairs(tmp_path / "in", stems, scale, inputs, f"DIV2K_{split}_HR/{{}}.png", height=side)
    with pytest.raises(HyperinrError, match=r"pairs at 2x, 3x: choose with data.pair_scale"):
        prepare_folder(tmp_path / "in")
    with pytest.raises(HyperinrError, match="no pairs at 4x"):
        prepare_folder(tmp_path / "in", pair_scale=4)

    data = prepare_folder(tmp_path / "in", pair_scale=3)

    assert_aligned(data, 3)
    held = {name for name, split in splits_by_file(data).items() if split == "validation"}
    assert held == {"DIV2K_valid_HR/4.png", "DIV2K_valid_HR/5.png"} and not data.manifest.skipped


def test_files_with_a_wrong_partner_or_size_are_named(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    fill_pairs(tmp_path / "in", numbered(8))
    (tmp_path / "in/LR/0.png").rename(tmp_path / "in/LR/zero.png")
    save(tmp_path / "in/LR/1.png", noise(0, 16, 16))
    (tmp_path / "in/LR/2.png").write_text("no image")
    save(tmp_path / "in/LR/3.png", noise(0, 24, 24) // 4)

    data = prepare_folder(tmp_path / "in")

    found = skipped(data)
    assert found.keys() == {"HR/0.png", "LR/zero.png", "HR/1.png", "HR/2.png"}
    assert "LR/1.png is 16x16 and HR/1.png is 48x48, but the scale is 2" in found["HR/1.png"]
    assert "Cannot read LR/2.png" in found["HR/2.png"] and "without a partner" in found["LR/zero.png"]
    assert "LR/zero.png" in caplog.text and "LR/3.png and HR/3.png" in caplog.text


def test_blur_and_noise_leave_a_pair_alike_and_a_mirror_does_not():
    ramp = np.broadcast_to(np.arange(0, 256, 2, dtype=np.uint8)[None, :, None], (128, 128, 1))
    noisy = (shrunk(ramp, 2) + np.random.default_rng(0).normal(0, 40, (64, 64, 1))).clip(0, 255)
    assert look_alike(noisy.astype(np.uint8), ramp)
    assert not look_alike(shrunk(ramp, 2)[:, ::-1], ramp)


@pytest.mark.parametrize(
    ("inputs", "scale", "settings", "message"),
    [
        ("LR/other-{}", 2, {}, "no target of the same name, as LR/other-0.png"),
        ("LR/{}", 1, {}, "LR/0.png is 48x48 and HR/0.png is 48x48"),
        ("LR/{}", 2, {"mode": "resize"}, "never resized"),
        ("LR/{}", 12, {}, "too small for pairs at 12x"),
        ("LR/{}", 2, {"pair_folders": ["a", "b"]}, "no target of the same name"),
        ("small/{}", 2, {"pair_scale": 2}, "not read as pairs"),
    ],
)
def test_a_folder_that_means_pairs_and_has_none_is_refused(tmp_path, inputs, scale, settings, message):
    fill_pairs(tmp_path / "in", numbered(4), scale, inputs)
    with pytest.raises(HyperinrError, match=message):
        prepare_folder(tmp_path / "in", **settings)


def test_two_kinds_of_input_need_a_choice_and_any_folders_can_be_named(tmp_path):
    for kind in "bicubic", "unknown":
        fill_pairs(tmp_path / "in", numbered(4), inputs=f"LR_{kind}/{{}}")
    with pytest.raises(HyperinrError, match=r"HR/0.png has two inputs"):
        prepare_folder(tmp_path / "in")
    assert_aligned(prepare_folder(tmp_path / "in", pair_folders=["*unknown", "HR"]), 2)


@pytest.mark.parametrize(("classes", "settings"), [(("high", "low"), {}), (("HR", "LR"), {"pairs": False})])
def test_classes_stay_classes(tmp_path, classes, settings):
    fill(tmp_path / "in", [name for label in classes for name in numbered(3, f"{label}/")])
    data = prepare_folder(tmp_path / "in", **settings)
    assert (data.pair_scale, data.manifest.classes, data.manifest.version) == (None, list(classes), 1)


def test_a_few_inputs_beside_many_targets_are_pairs_and_not_a_class(tmp_path):
    fill(tmp_path / "in", numbered(12, "HR/alone-"), first_seed=50)
    fill_pairs(tmp_path / "in", numbered(3))
    data = prepare_folder(tmp_path / "in")
    assert_aligned(data, 2)
    assert data.manifest.skipped == {"without a partner": 12}


@pytest.mark.parametrize(
    ("inputs", "targets", "scale", "height", "found", "warning"),
    [
        ("wide[1]/{}", "sim/{}", 2, 48, None, "wide[1]/0.png and sim/0.png look like a pair at 2x"),
        ("input/{}", "target/{}", 1, 48, None, "input/0.png is 48x48 and target/0.png is 48x48"),
        ("LR/{}", "HR/{}", 4, 51, 4, "LR/0.png is 12x12 and HR/0.png is 48x51, which is no exact multiple"),
        ("LR/{}", "HR/{}", 4, 48, 4, None),
        ("cat/{}", "dog/{}", 1, 48, None, None),
    ],
)
def test_pairs_that_may_be_missed_or_misaligned_get_a_warning(
    tmp_path, caplog, inputs, targets, scale, height, found, warning
):
    fill_pairs(tmp_path / "in", numbered(4), scale, inputs, targets, height=height)
    assert prepare_folder(tmp_path / "in").pair_scale == found
    warnings = [record.message for record in caplog.records if record.levelno == logging.WARNING]
    assert [warning in one for one in warnings] == [True] if warning else not warnings


def test_a_table_gives_pairs_and_splits_whatever_its_headings(tmp_path):
    folder = tmp_path / "in"
    fill_pairs(folder, "12345", 2, "camera/c{}.png", "scan{}.png")
    save(folder / "camera/again.png", shrunk(noise(0, 48, 48), 2))
    rows = ["1;scan1.png;c1;test", "2;scan1.png;again;test", "3;scan2.png;camera\\c2.png;val"]
    rows += ["4;scan3.png;c3.png;train", "5;SCAN4.png;c4.png;", "6;scan5.png;gone.png;train"]
    (folder / "Pairs.csv").write_text("\n".join(["Session 4", "", "id;sharp;soft;set", *rows]))

    data = prepare_folder(folder)

    assert_aligned(data, 2)
    splits = {"scan1.png": "test", "scan2.png": "validation", "scan3.png": "train", "scan4.png": "train"}
    assert splits_by_file(data) == splits and data.count("test") == 2 * data.count("validation")
    assert skipped(data).keys() == {"gone.png", "scan5.png", "camera/c5.png"}
    assert "Row 9" in skipped(data)["gone.png"]


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "two columns"), ("LR/0.png,cat", "two columns"), ("0.png,0.png", "row 1: several images")],
)
def test_a_table_that_names_no_pairs_is_refused(tmp_path, text, message):
    fill_pairs(tmp_path / "in", numbered(3))
    (tmp_path / "in/pairs.csv").write_text(text)
    with pytest.raises(HyperinrError, match=message):
        prepare_folder(tmp_path / "in")


def test_the_table_is_versioned_with_the_images(tmp_path):
    fill_pairs(tmp_path / "in", numbered(3))
    settings = DataSettings(source="folder", path=str(tmp_path / "in"))
    before = source_fingerprint(settings)
    (tmp_path / "in/pairs.csv").write_text("LR/0.png,HR/0.png")
    assert source_fingerprint(settings) != before
    assert "images/pairs.csv" in snapshot.original_files(settings, tmp_path / "memo").paths
