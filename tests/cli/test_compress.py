"""`encode` and `render` with the codec in recipes/."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage import data

CODEC = Path(__file__).parents[2] / "recipes" / "photos-codec"
ENCODE = "encode --model photos-codec a.png -o a.inr --json --overwrite"


@pytest.fixture(autouse=True)
def photo(hyperinr):
    Path("photos-codec").symlink_to(CODEC)
    Image.fromarray(data.astronaut()[40:168, 160:320]).save("a.png")


def encoded(hyperinr, options):
    (file,) = hyperinr(f"{ENCODE} {options}").json["files"]
    return file


def test_it_prints_the_size_of_the_file_and_the_psnr_of_its_render(hyperinr):
    printed = hyperinr("encode --model photos-codec a.png -o a.inr").out
    hyperinr("render a.inr -o b.png --model photos-codec")

    psnr = hyperinr("score b.png a.png --json").json["psnr"]

    assert f": {Path('a.inr').stat().st_size:,} bytes" in printed
    assert f"PSNR {psnr:.2f} dB" in printed
    assert hyperinr("info a.inr --json --model photos-codec").json["quality"] == 60


def test_quality_spans_28_to_48_db_and_takes_under_60_percent_of_a_jpeg(hyperinr):
    files = [encoded(hyperinr, f"--quality {quality}") for quality in (1, 25, 50, 75, 100)]
    sizes, psnrs = ([file[key] for file in files] for key in ("bytes", "psnr"))
    Image.open("a.png").save("a.jpg", quality=75, optimize=True)

    jpeg = hyperinr("score a.jpg a.png --json").json["psnr"]

    assert (sizes, psnrs) == (sorted(sizes), sorted(psnrs))
    assert psnrs[0] < 30 and psnrs[-1] > 47
    assert np.interp(jpeg, psnrs, sizes) < 0.6 * Path("a.jpg").stat().st_size


@pytest.mark.parametrize(
    ("options", "size"), [("--size 900", 900), ("--size 4kB", 4000), ("--size 2k --refine 2", 2000)]
)
def test_a_size_is_met_closely(hyperinr, options, size):
    assert 0.95 * size < encoded(hyperinr, options)["bytes"] <= size


def test_sizes_beyond_the_qualities(hyperinr):
    hyperinr(f"{ENCODE} --size 40").assert_refused(1, "bytes at the lowest quality")

    assert not Path("a.inr").exists()
    assert encoded(hyperinr, "--size 1MB") == encoded(hyperinr, "--quality 100")


def test_refinement_gives_a_better_file_for_its_size(hyperinr):
    refined = encoded(hyperinr, "--quality 40 --refine 20")

    assert refined["psnr"] > encoded(hyperinr, f"--size {refined['bytes']}")["psnr"] + 0.03


def test_a_folder_is_encoded_again_only_at_another_quality(hyperinr):
    Path("in").mkdir()
    Path("a.png").rename("in/a.png")

    runs = [
        hyperinr(f"encode --model photos-codec in -o out --json {more}").json
        for more in ("", "--quality 60", "--quality 9")
    ]

    assert [len(run["written"]) for run in runs] == [1, 0, 1]


def test_a_file_of_ones_own_codec_is_rendered_with_it(hyperinr, make_model):
    make_model(task="compression").save("mine")
    hyperinr("encode --model mine a.png -o a.inr")

    hyperinr("render a.inr -o b.png").assert_refused(1, hyperinr("info mine --json").json["identity"])
    assert hyperinr("render a.inr -o b.png --model mine --scale 1.5").status == 0
    assert Image.open("b.png").size == (240, 192)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--quality 0", "above 0"),
        ("--quality 101", "from 1 to 100"),
        ("--size 5GiB", "number of bytes"),
        ("--size 900 --quality 5", "not allowed with"),
        ("--mask a.png", "--model photos"),
        ("--model photos --quality 5", "no codec"),
    ],
)
def test_wrong_options_are_refused(hyperinr, options, cause):
    hyperinr(f"{ENCODE} {options}").assert_refused(2, cause)
