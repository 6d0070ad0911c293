import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hyperinr.io.images.levels import Levels


def sensor(low, high, seed=0, side=64):
    """Noise between two 16-bit values."""
    generator = torch.Generator().manual_seed(seed)
    return torch.randint(low, high + 1, (1, 1, side, side), generator=generator) / 65535


@pytest.mark.parametrize(("bits", "span"), [(8, 1 / 256), (10, 1 / 64), (12, 1 / 16), (14, 1 / 4), (15, 1)])
def test_a_sensors_bits_give_the_span(bits, span):
    assert Levels.of(sensor(0, 2**bits - 1)) == Levels(0, span, 16)


def test_8_bit_values_are_never_stretched():
    assert Levels.of(torch.arange(16).view(1, 1, 4, 4) / 255) == Levels(0, 1, 8)


@pytest.mark.parametrize(
    ("where", "value"),
    [
        ((5, 5), 1),
        ((0, 0), 0.4),
        ((slice(None), 7), 0.9),
        ((slice(50, 54), slice(40, 56)), 1),
        ((slice(8, 10), slice(8, 10)), 0.9),
        ((slice(20, 32), slice(20, 32)), 65520 / 65535),
        ((slice(0, 20), slice(None)), 0),
        ((9, 9), 0),
        ((slice(0, 4), slice(0, 4)), 0),
    ],
    ids=[
        "hot pixel",
        "warm pixel",
        "hot column",
        "scale bar",
        "hot cluster",
        "label",
        "black border",
        "dead pixel",
        "dead cluster",
    ],
)
@pytest.mark.parametrize("low", [0, 30_000])
def test_a_sensors_faults_do_not_count(where, value, low):
    clean = sensor(low, low + 4095)
    faulty = clean.clone()
    faulty[0, 0][where] = value

    assert Levels.of(clean).is_narrow
    assert Levels.of(faulty) == Levels.of(clean)


def test_a_few_small_stars_on_a_dark_sky_do_count():
    sky = sensor(90, 110)
    sky[..., 20:23, 31:34] = 4000 / 65535

    assert Levels.of(sky) == Levels(0, 1 / 16, 16)


@given(st.integers(0, 65_000), st.integers(1, 30_000), st.integers(1, 40), st.integers(0, 9))
def test_stretching_fills_the_range_and_loses_nothing(low, length, side, seed):
    image = sensor(low, min(low + length, 65535), seed, side)
    levels = Levels.of(image)
    stretched = levels.stretch(image)

    assert Levels.of_each(image.repeat(2, 1, 1, 1)) == [levels, levels]
    assert -0.5 <= stretched.min() <= stretched.max() <= 1.5
    assert torch.equal(levels.quantize(levels.restore(stretched)), levels.quantize(image))
    if side > 20 and levels.is_narrow and levels.span > 1 / 128:
        assert stretched.max() - stretched.min() > 0.2
