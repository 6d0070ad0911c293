"""An INR from `field.to_module().state_dict()` and its backbone's name, with torch alone.

colours = inr(state, "siren", coords)  # (points, 2) as x, y in [-1, 1] to (points, channels)
"""

import torch

ACTIVATIONS = {  # otherwise the sine
    "relu": lambda z, omega, state: z.relu(),
    "fourier": lambda z, omega, state: z.relu(),
    "finer": lambda z, omega, state: ((z.abs() / omega + 1) * z).sin(),
    "wire": lambda z, omega, state: z.sin() * (-((state["sharpness"] * z) ** 2)).exp(),
}


def mlp(state, kind, x, cell=()):
    if "fourier" in state:
        x = torch.cat([wave(x @ state["fourier"].T) for wave in (torch.sin, torch.cos)], -1)
    for n, omega in enumerate(state["omega"]):
        weight, bias = state[f"layers.{n}.weight"], state[f"layers.{n}.bias"]
        own = cell if bias.dim() > 1 else ()
        x = omega * ((weight[own] @ x[..., None])[..., 0] + bias[own])
        if n < len(state["omega"]) - 1:
            x = ACTIVATIONS[kind](x, omega, state) if kind in ACTIVATIONS else x.sin()
    return x


def inr(state, kind, coords):
    def offsets(extent):  # from each cell's or pixel's centre, across and down
        places = (coords + 1) / 2 * extent.float()
        return [places[:, a, None] - torch.arange(extent[a].ceil()) - 0.5 for a in (0, 1)]

    if "extent" in state:  # a grid
        dx, dy = offsets(state["extent"])
        sx, sy = ((1 - d.abs()).clamp(min=0) for d in (dx, dy))
        sx, sy = (s * s * (3 - 2 * s) for s in (sx, sy))
        shares = sy[:, :, None] * sx[:, None] / (sx.sum(1) * sy.sum(1))[:, None, None]
        p, row, column = shares.nonzero().T
        each = mlp(state, kind, 2 * torch.stack([dx[p, column], dy[p, row]], 1), (row, column))
        value = torch.zeros(len(coords), each.shape[1]).index_add(0, p, shares[p, row, column, None] * each)
    else:
        value = mlp(state, kind, coords)
    if "bound" in state:
        value = state["bound"] * value.tanh()
    if "base" in state:  # bicubic, a = -0.5
        x, y = (d.abs().clamp(max=2) for d in offsets(torch.tensor(state["base"].shape[:0:-1])))
        x, y = (torch.where(d < 1, (1.5 * d - 2.5) * d * d + 1, (1 - d) * (2 - d) ** 2 / 2) for d in (x, y))
        value = value + torch.einsum("cyx,py,px->pc", state["base"], y, x) / (x.sum(1) * y.sum(1))[:, None]
    return value
