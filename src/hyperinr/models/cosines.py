"""Cosine transforms, and the lapping that makes their waves fade out instead of ending in an edge."""

import math

import torch
from torch import Tensor
from torch.nn import functional


def cosines(length: int, shift: float = 0.0) -> Tensor:
    """The orthonormal DCT-II, or DCT-IV with a shift of 0.5."""
    steps = torch.arange(length, dtype=torch.float64)
    return functional.normalize((math.pi / length * torch.outer(steps + shift, steps + 0.5)).cos(), dim=1)


def lapping(half: int, stretch: float = 1.0) -> Tensor:
    """The pre-filter of Tran, Liang and Tu (2003), for `half` pixels on each side of a border.

    It is orthogonal at a `stretch` of 1.
    """
    same, waves = torch.eye(half, dtype=torch.float64), cosines(half, 0.5)
    waves[:1] *= stretch
    butterfly = torch.cat([torch.cat([same, same.flip(0)], 1), torch.cat([same.flip(0), -same], 1)])
    twist = (cosines(half).T @ waves).flip(0, 1)
    return butterfly @ torch.block_diag(same, twist) @ butterfly / 2
