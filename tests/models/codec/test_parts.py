from fractions import Fraction

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from hyperinr.models.codec import transform
from hyperinr.models.codec.entropy_model import INPUT_UNIT, LARGEST_INPUT, LARGEST_WEIGHT, ContextBlock, fixed
from hyperinr.models.codec.range_coding import Reader, Tables, Writer
from hyperinr.models.codec.symbols import ERROR_PRICE, Guess, bits_of, quantise, symbols_for

seeds = st.integers(0, 2**31).map(lambda seed: torch.Generator().manual_seed(seed))


@given(seeds, st.sampled_from([1, 3]), st.integers(1, 40), st.integers(1, 5))
def test_the_linear_path_loses_nothing(seed, channels, rows, columns):
    pixels = torch.rand(2, channels, 8 * rows, 8 * columns, generator=seed)

    coded = transform.wavelet(transform.to_coefficients(pixels))

    torch.testing.assert_close(
        transform.to_pixels(transform.wavelet(coded, inverse=True)), pixels, atol=1e-5, rtol=0
    )


def test_flat_grey_is_one_number():
    coded = transform.wavelet(transform.to_coefficients(torch.full((1, 3, 64, 72), 0.3)))

    assert (coded.abs() > 1e-3).nonzero().tolist() == [[0, 0, 0, 0]]


@pytest.mark.parametrize(("zero", "log_scale"), [(3.0, -1.0), (0.0, 0.0), (-4.0, 3.0)])
def test_the_symbols_probabilities_add_up_to_one(zero, log_scale):
    magnitudes = torch.arange(-5000, 5001).abs().double()

    total = (2 ** -bits_of(magnitudes, *torch.tensor([zero, log_scale]).double())).sum()

    assert total.item() == pytest.approx(1, abs=1e-4)


@given(seeds)
def test_rounding_takes_the_cheapest_symbol(seed):
    values, mean = 3 * torch.randn(2, 1, 200, 1, generator=seed)
    zero, log_scale = torch.randn(1, 200, 1, generator=seed), torch.rand(1, 200, 1, generator=seed)
    every = torch.arange(-30.0, 31)
    costs = bits_of(every.abs(), zero, log_scale) + ERROR_PRICE * (values - mean - every) ** 2

    symbols, bits = quantise(values, mean, zero, log_scale)

    chosen = bits + ERROR_PRICE * (values - mean - symbols) ** 2
    torch.testing.assert_close(chosen[..., 0], costs.amin(dim=2), atol=1e-3, rtol=0)
    assert (symbols_for(values, Guess(mean, zero, log_scale)) != symbols).float().mean() < 0.03


@given(seeds, st.sampled_from([0, 0.3, 5, 40_000]))
def test_any_symbols_come_back_under_any_guess(seed, spread):
    symbols = (spread * torch.randn(300, generator=seed)).round().double()
    zero, log_scale = torch.rand(2, 300, generator=seed).double() * torch.tensor([[24], [11]]) - torch.tensor(
        [[10], [2]]
    )
    writer = Writer(tables := Tables())

    writer.write(symbols, zero, log_scale)
    reader = Reader(tables, writer.finish())

    assert torch.equal(reader.read(zero, log_scale), symbols)
    assert reader.is_intact


def test_an_exact_layer_at_its_limits_equals_arithmetic_in_whole_numbers():
    generator = torch.Generator().manual_seed(0)
    layer = ContextBlock(512).double().requires_grad_(False).mix
    layer.weight.copy_(
        fixed(LARGEST_WEIGHT * (1 - torch.rand(512, 1024, generator=generator).double() / 9), 2**-16)
    )
    inputs = LARGEST_INPUT - INPUT_UNIT * torch.randint(999, (1, 1024), generator=generator).double()

    expected = sum(
        Fraction(a) * Fraction(b) for a, b in zip(layer.weight[0].tolist(), inputs[0].tolist(), strict=True)
    )

    assert Fraction(layer(inputs)[0, 0].item()) == expected


def test_files_take_the_bits_that_training_counts(codec, photo):
    (code,) = codec.coded(photo, 2048).weights.codes

    counted = codec.estimated(photo, torch.zeros(1, 1, 1, 1))[1].item()

    assert 8 * code.byte_count == pytest.approx(counted, rel=0.02)


@pytest.mark.parametrize("spread", [0.2, 2, 50])
def test_the_gradient_draws_a_mean_towards_its_values(spread):
    values = spread * (0.5 + torch.randn(100_000, generator=torch.Generator().manual_seed(0)))
    mean, scale = torch.zeros((), requires_grad=True), torch.tensor(spread).log()

    symbols, bits = quantise(values, mean, -scale, scale)
    (bits + ERROR_PRICE * (mean + symbols - values) ** 2).mean().backward()

    assert mean.grad < 0
