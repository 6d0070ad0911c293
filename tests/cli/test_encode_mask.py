from pathlib import Path

import numpy as np
import pytest

from hyperinr.models.folder import save_model
from tests.io.images.files import noise, save

KNOWN = noise(seed=5)[..., :1] > 100


@pytest.mark.parametrize("options", ["", "--refine 1"])
def test_hidden_pixels_have_no_effect_and_the_mask_is_part_of_the_job(hyperinr, options):
    save(Path("in/a.png"), noise())
    save(Path("in/b.png"), np.where(KNOWN, noise(), 0))
    save(Path("mask.png"), KNOWN * np.uint8(255))
    job = f"encode in -o out --mask mask.png --json {options}"
    assert hyperinr(job).status == 0
    assert Path("out/a.png.inr").read_bytes() == Path("out/b.png.inr").read_bytes()
    save(Path("mask.png"), ~KNOWN * np.uint8(255))
    assert len(hyperinr(job).json["written"]) == 2
    assert Path("out/a.png.inr").read_bytes() != Path("out/b.png.inr").read_bytes()


def test_an_inpainting_model_needs_a_mask(hyperinr, make_model):
    save_model(make_model(task="inpainting"), Path("filler"))
    hyperinr(f"encode {save(Path('a.png'))} -o a.inr --model filler").assert_refused(2, "give --mask")
