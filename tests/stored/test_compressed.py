"""Compressed files that must decode for ever, beside the pictures that they gave when they were written."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import hyperinr
from hyperinr.io.images.reading import read_picture

FOLDER = Path(__file__).parent / "compressed1"
CODEC = Path(__file__).parents[2] / "recipes" / "photos-codec"
NAMES = "low", "high", "two-tiles", "deep-grey-alpha"


def assert_like_stored(picture, name):
    """A file checks its own symbols. Its pixels are computed in floats."""
    stored = read_picture(FOLDER / f"{name}.png")
    errors = np.abs(picture.pixels.astype(int) - stored.pixels) * 255 / (2**stored.depth - 1)
    assert errors.max() <= 3 and errors.mean() < 0.3
    assert np.array_equal(picture.alpha, stored.alpha)


@pytest.mark.parametrize("name", NAMES)
def test_a_file_decodes_as_it_did(name):
    assert_like_stored(
        hyperinr.Field.load(FOLDER / f"{name}.inr", model=hyperinr.load(CODEC)).picture(), name
    )


@pytest.mark.parametrize(
    ("threads", "torch", "mkl", "onednn"), [(3, "default", "SSE4_2", "SSE41"), (2, "avx2", "AVX2", "AVX2")]
)
def test_other_threads_and_instruction_sets_decode_the_same(threads, torch, mkl, onednn, tmp_path):
    variables = {
        "OMP_NUM_THREADS": str(threads),
        "ATEN_CPU_CAPABILITY": torch,
        "MKL_ENABLE_INSTRUCTIONS": mkl,
    }
    variables |= {"ONEDNN_MAX_CPU_ISA": onednn, "HYPERINR_FLOAT32": "1", "OMP_WAIT_POLICY": "passive"}
    command = [
        Path(sys.executable).with_name("hyperinr"),
        "render",
        FOLDER,
        "-o",
        tmp_path,
        "--device",
        "cpu",
    ]

    subprocess.run([*command, "--model", CODEC], env=os.environ | variables, check=True)

    for name in NAMES:
        assert_like_stored(read_picture(tmp_path / f"{name}.png"), name)
