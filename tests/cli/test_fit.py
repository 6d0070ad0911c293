from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import Image

from hyperinr.fitting.descent import Recipe

PIXELS = skimage.data.chelsea()[100:112, 120:137]


@pytest.fixture(autouse=True)
def photo(hyperinr):
    Image.fromarray(PIXELS).save("a.png")


def test_a_fit_renders_back_to_its_file(hyperinr):
    result = hyperinr("fit a.png -o out/a.inr --steps 300 --json").json
    hyperinr("render out/a.inr -o back.png")

    assert result["psnr"] > 60 and result["written"] == ["out/a.inr"] and not result["diverged"]
    assert np.array_equal(Image.open("back.png"), PIXELS)


def test_the_default_is_called_the_lattice_network(hyperinr):
    hyperinr("fit a.png -o a.inr --steps 1")

    text, record = hyperinr("info a.inr").out, hyperinr("info a.inr --json").json
    assert "backbone: lattice network\n" in text and "ffsiren" not in text
    assert (record["backbone"], record["lattice"]) == ("ffsiren", True)


def test_divergence_is_reported_and_the_best_step_written(hyperinr, monkeypatch):
    monkeypatch.setattr(Recipe, "rate_at", lambda _, step: 1e-3 if step <= 20 else 1e30)

    finished = hyperinr("fit a.png -o a.inr --backbone siren --optimizer adam --steps 40")

    assert finished.status == 0 and "diverged" in finished.err and "at step 20" in finished.out
    assert hyperinr("info a.inr --json").json["backbone"] == "siren"


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("a.png -o b.png", 2, "must end in .inr"),
        ("a.png -o a.inr --steps 0", 2, "above 0"),
        ("a.png -o a.inr --backbone gelu", 2, "ffsiren"),
        (". -o a.inr", 2, "one image"),
        ("absent.png -o a.inr", 1, "no file"),
        ("a.png -o mine.inr", 1, "--overwrite"),
        ("mine.inr -o a.inr", 1, "mine.inr"),
    ],
)
def test_a_wrong_call_is_refused_and_loses_nothing(hyperinr, line, status, cause):
    Path("mine.inr").write_text("mine")

    hyperinr(f"fit {line}").assert_refused(status, cause)

    assert Path("mine.inr").read_text() == "mine" and not Path("a.inr").exists()
