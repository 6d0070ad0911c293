"""Fitting a patch dictionary in closed form."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hyperinr.fields.feature_network import ATOMS, SIDE, PatchDictionary

PATCHES = 60_000
ROUNDS = 3


@torch.no_grad()
def fit_dictionary(dictionary: PatchDictionary, pixels: Tensor, seed: int) -> None:
    """Whiten the patches of these centred images, cluster them, and keep the matches' main components."""
    random = torch.Generator().manual_seed(seed)

    def sample(grid: Tensor) -> Tensor:
        rows = grid.movedim(1, -1).flatten(0, -2)
        return rows[torch.randint(len(rows), (PATCHES,), generator=random).to(rows.device)]

    _whiten(dictionary.whiten, sample(functional.unfold(pixels, SIDE)), power=0.5, floor=0.005, length=1)
    directions = sample(dictionary.directions(pixels))
    atoms = functional.normalize(directions[:ATOMS], dim=1)
    for _ in range(ROUNDS):  # spherical k-means
        match, nearest = (directions @ atoms.T).max(dim=1)
        atoms = functional.normalize(atoms.index_add(0, nearest, directions * match[:, None]), dim=1)
    dictionary.atoms.weight.copy_((atoms / ((directions @ atoms.T).std() + 1e-6))[..., None, None])
    length = dictionary.reduce.out_channels**0.5
    _whiten(dictionary.reduce, sample(dictionary.matches(pixels)), power=0.25, floor=0.001, length=length)


def _whiten(layer: nn.Conv2d, samples: Tensor, *, power: float, floor: float, length: float) -> None:
    """Make `layer` give the samples' strongest components over their variance to `power`, at this length."""
    assert layer.bias is not None
    mean = samples.mean(dim=0)
    variances, vectors = torch.linalg.eigh(torch.cov(samples.T).double())
    variances, vectors = variances[-layer.out_channels :].clamp(min=0), vectors[:, -layer.out_channels :]
    matrix = (vectors * (variances + floor * variances.mean() + 1e-12) ** -power).float()
    matrix *= length / ((samples - mean) @ matrix).norm(dim=1).mean().clamp(min=1e-3)
    layer.weight.copy_(matrix.T.reshape(layer.weight.shape))
    layer.bias.copy_(-mean @ matrix)
