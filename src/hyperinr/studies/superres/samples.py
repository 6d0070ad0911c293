"""Which test images the report shows enlarged, and which part of each."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from hyperinr.metrics.pixels import clamped
from hyperinr.metrics.scores import BICUBIC, TRUE_IMAGE
from hyperinr.metrics.scoring import Comparison, Method

CROP_SIDE = 64
CROP_STRIDE = 16


def telling_rows(comparison: Comparison, models: Sequence[str]) -> dict[int, str]:
    """Each with a word for its rank, by the models' mean. A flat image would show nothing."""
    ours = np.nan_to_num(np.mean([comparison.values[name]["psnr"] for name in models], axis=0))
    bicubic = np.array(comparison.values[BICUBIC]["psnr"])
    worst = int(ours.argmin())
    harder = bicubic.argsort(kind="stable")[: max(len(bicubic) // 2, 4)]
    harder = harder[harder != worst]
    order = harder[(ours - bicubic)[harder].argsort(kind="stable")].tolist()
    places = {len(order) // 2: "median gain", 0: "smallest gain", len(order) - 1: "largest gain"}
    chosen = {order[place]: places[place] for place in sorted(places, reverse=True) if order}
    return chosen | {worst: "worst case"}


@torch.no_grad()
def hardest_crops(
    pairs: Iterable[tuple[Tensor, Tensor]], methods: Mapping[str, Method]
) -> dict[str, np.ndarray]:
    """By method, each single image's result where bicubic errs most. A photo's centre may be blank."""
    pairs = list(pairs)
    side = min(CROP_SIDE, *(length for _, truth in pairs for length in truth.shape[2:]))
    crops: dict[str, list[Tensor]] = {name: [] for name in [TRUE_IMAGE, *methods]}
    for small, truth in pairs:
        errors = avg_pool2d((methods[BICUBIC](small) - truth).square().mean(1), side, CROP_STRIDE)[0]
        top, left = (CROP_STRIDE * place for place in divmod(int(errors.argmax()), errors.shape[1]))
        for name, own in crops.items():
            result = truth if name == TRUE_IMAGE else methods[name](small)
            own.append(clamped(result[0, :, top : top + side, left : left + side]).movedim(0, -1))
    return {name: torch.stack(own).cpu().numpy() for name, own in crops.items()}
