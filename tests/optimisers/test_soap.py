import pytest
import torch

from hyperinr.optimisers.soap import MOMENTUM, VARIANCE_DECAY, Soap


def minimise(loss, parameters, steps, rate, adam=False):
    if adam:
        optimizer = torch.optim.Adam(parameters, betas=(MOMENTUM, VARIANCE_DECAY), eps=1e-12)
    soap = Soap((parameter, 1.0) for parameter in parameters)
    for step in range(steps):
        loss().backward()
        if adam:
            optimizer.param_groups[0]["lr"] = rate * (1 - step / steps)
            optimizer.step()
            optimizer.zero_grad()
        else:
            soap.step(step + 1, rate * (1 - step / steps))
    return loss().item()


def test_on_vectors_it_is_adam():
    ours, adams = (torch.nn.Parameter(torch.arange(5.0)) for _ in range(2))

    minimise(lambda: ours.sin().sum(), [ours], 20, 0.1)
    minimise(lambda: adams.sin().sum(), [adams], 20, 0.1, adam=True)

    torch.testing.assert_close(ours, adams)


@pytest.mark.parametrize("channels", [4, 20])  # taps and channels merged, and apart
def test_it_solves_an_ill_conditioned_convolution_far_better_than_adam(channels):
    torch.manual_seed(0)
    mixing = torch.linalg.qr(torch.randn(channels, channels)).Q * torch.logspace(0, -1.5, channels)
    inputs = torch.einsum("oi,bihw->bohw", mixing, torch.randn(16, channels, 8, 8))
    target = torch.conv2d(inputs, 0.3 * torch.randn(16, channels, 3, 3))

    def final_loss(adam):
        kernel = torch.nn.Parameter(torch.zeros(16, channels, 3, 3))
        return minimise(
            lambda: (torch.conv2d(inputs, kernel) - target).square().mean(), [kernel], 150, 0.05, adam
        )

    assert final_loss(adam=False) < final_loss(adam=True) / 3


def test_stacked_layers_move_as_they_would_alone():
    torch.manual_seed(0)
    gradients = torch.randn(25, 2, 6, 6)
    first, second, alone = (torch.nn.Parameter(torch.zeros(6, 6)) for _ in range(3))
    together, apart = Soap([(first, 1.0), (second, 0.5)]), Soap([(alone, 1.0)])

    for step, (one, other) in enumerate(gradients, start=1):
        first.grad, second.grad, alone.grad = one, other, other.clone()
        together.step(step, 0.1)
        apart.step(step, 0.05)

    torch.testing.assert_close(second, alone, atol=1e-3, rtol=0)


@pytest.mark.parametrize("period", [2, 3, 4, 16])
def test_each_of_several_alternating_kinds_of_step_is_observed_half_of_the_time(period):
    optimizer, observed = Soap([(torch.nn.Parameter(torch.zeros(3)), 1.0)]), []

    for number in range(100, 100 + 100 * period):
        optimizer.step(number, 0.1, lambda observes: observed.append(observes))

    assert all(40 <= sum(observed[kind::period]) <= 60 for kind in range(period))


def test_a_named_wide_layer_moves_as_its_blocks_would_alone():
    random = torch.Generator().manual_seed(0)
    whole = torch.nn.Parameter(torch.randn(3, 600, generator=random))
    blocks = [torch.nn.Parameter(block.detach().clone()) for block in whole.split(256, dim=1)]
    optimizers = Soap([(whole, 1.0)], {whole: (3, 1, 600)}), Soap((block, 1.0) for block in blocks)

    for step in range(1, 4):
        whole.grad = torch.randn(3, 600, generator=random)
        for block, gradient in zip(blocks, whole.grad.split(256, dim=1), strict=True):
            block.grad = gradient.clone()
        for optimizer in optimizers:
            optimizer.step(step, 0.1)

    torch.testing.assert_close(whole, torch.cat(blocks, dim=1))
    assert whole.grad is None
