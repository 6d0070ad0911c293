"""LPIPS 0.1 (Zhang et al. 2018), with the calibration that the `lpips` package ships.

That package's network is not used: importing it takes seconds, and it builds a whole classifier (500 MB for
VGG) and runs the reference through it again for every comparison. The tests hold the two equal.
"""

import importlib.util
import math
import os
import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import torch
from safetensors import safe_open
from safetensors.torch import save
from torch import Tensor
from torch.nn import functional

from hyperinr.errors import HyperinrError, require_extra
from hyperinr.io.atomic import whole_file
from hyperinr.io.paths import user_path
from hyperinr.io.s3 import is_s3, local_copy
from hyperinr.metrics.pixels import check_same_shape, clamped
from hyperinr.settings.lpips import LpipsSettings

PATIENCE = 15  # seconds that a silent download site gets
VGG_FILE = "timm/vgg16.tv_in1k", "model.safetensors"
FOLDER_VARIABLE = "HYPERINR_LPIPS_DIR"  # holds BACKBONE.safetensors; the container image sets it


@dataclass(frozen=True)
class Trunk:
    """The convolutions of a torchvision classifier, by their place in its `features`."""

    title: str
    convolutions: tuple[int, ...]
    compared: tuple[int, ...]
    pooled_before: tuple[int, ...]
    pool: int
    first_stride: int
    smallest_side: int
    checksum: float
    """The sum of the trained weights' magnitudes, which tells them from any others of the same shape."""


TRUNKS = {
    "vgg": Trunk(
        title="VGG",
        convolutions=(0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28),
        compared=(2, 7, 14, 21, 28),
        pooled_before=(5, 10, 17, 24),
        pool=2,
        first_stride=1,
        smallest_side=16,
        checksum=210_982,
    ),
    "alex": Trunk(
        title="AlexNet",
        convolutions=(0, 3, 6, 8, 10),
        compared=(0, 3, 6, 8, 10),
        pooled_before=(3, 6),
        pool=3,
        first_stride=4,
        smallest_side=31,
        checksum=59_946,
    ),
}


class Lpips:
    """Perceptual distance between (batch, 1 or 3, height, width) images in [0, 1]. Differentiable."""

    def __init__(self, backbone: str, weights: Mapping[str, Tensor], device: torch.device | str = "cpu"):
        self.backbone, self.trunk = backbone, TRUNKS[backbone]
        self._device = device
        standard = [[-0.030, -0.088, -0.188], [0.458, 0.448, 0.450]]
        self._standard = torch.tensor(standard, device=device)[..., None, None]
        self._convolutions = {
            place: (
                weights[f"features.{place}.weight"].to(device, torch.float32),
                weights[f"features.{place}.bias"].to(device, torch.float32),
            )
            for place in self.trunk.convolutions
        }
        # The pinned package's own file, in a format from before torch 1.6 that `weights_only` refuses.
        calibration = torch.load(_calibration_file(backbone), map_location=device, weights_only=False)
        self._gains = [calibration[f"lin{layer}.model.1.weight"] for layer in range(len(self.trunk.compared))]

    def __call__(self, result: Tensor, reference: Tensor) -> Tensor:
        return self.against(reference)(result)

    def against(self, reference: Tensor) -> Callable[[Tensor], Tensor]:
        """A function from results to (batch,) distances; they are NaN for images that are too small."""
        if min(reference.shape[-2:]) < self.trunk.smallest_side:
            return lambda result: torch.full((len(result),), math.nan)
        expected = self._features(reference)

        def distance(result: Tensor) -> Tensor:
            check_same_shape(result, reference)
            layers = zip(self._features(result), expected, self._gains, strict=True)
            return torch.stack([((x - y).square() * gain).sum(1).mean((1, 2)) for x, y, gain in layers]).sum(
                0
            )

        return distance

    def _features(self, images: Tensor) -> list[Tensor]:
        x = clamped(images.to(self._device)) * 2 - 1
        shift, scale = self._standard
        x = ((x - shift) / scale).contiguous(memory_format=torch.channels_last)  # grey broadcasts to RGB
        found = []
        for place, (weight, bias) in self._convolutions.items():
            if place in self.trunk.pooled_before:
                x = functional.max_pool2d(x, self.trunk.pool, stride=2)
            stride = self.trunk.first_stride if place == 0 else 1
            x = functional.conv2d(x, weight, bias, stride, padding=min(weight.shape[-1] // 2, 2)).relu_()
            if place in self.trunk.compared:
                found.append(x / (x.norm(dim=1, keepdim=True) + 1e-10))
        return found


def load_lpips(settings: LpipsSettings, device: torch.device | str = "cpu") -> Lpips:
    """LPIPS with trained weights, or a HyperinrError that says why they cannot be had."""
    return Lpips(settings.backbone, _trained_weights(settings), device)


def save_weights(backbone: Literal["vgg", "alex"], path: Path) -> None:
    """Download a backbone, and keep its convolutions as a .safetensors file for `lpips.weights`."""
    weights = _trained_weights(LpipsSettings(backbone=backbone))
    with whole_file(path) as draft:
        draft.write_bytes(save({name: tensor.contiguous() for name, tensor in weights.items()}))


def _trained_weights(settings: LpipsSettings) -> dict[str, Tensor]:
    if settings.backbone == "none":
        raise HyperinrError("lpips.backbone is none.")
    require_extra("pipeline", "lpips", "huggingface_hub", "torchvision")
    trunk, file = TRUNKS[settings.backbone], _weights_file(settings)
    try:
        if file is not None:
            weights = _read_convolutions(user_path(local_copy(file)))
        else:
            weights = _download_vgg() if settings.backbone == "vgg" else _download_alexnet()
    except Exception as error:  # two download clients and two file readers share no narrower class
        cause = " ".join(str(error).split())[:160].rstrip(".") or type(error).__name__
        if file is not None:
            raise HyperinrError(f"The LPIPS weights ({file}) could not be read: {cause}.") from error
        raise HyperinrError(
            f"{trunk.title}'s weights could not be downloaded ({cause}); lpips.weights can name a copy."
        ) from error
    names = {f"features.{place}.{part}" for place in trunk.convolutions for part in ("weight", "bias")}
    checksum = sum(float(weights[name].float().abs().sum()) for name in names & weights.keys())
    if not names <= weights.keys() or not math.isclose(checksum, trunk.checksum, rel_tol=0.01):
        origin = file or "the download"
        raise HyperinrError(f"{origin} does not hold torchvision's ImageNet weights for {trunk.title}.")
    return {name: weights[name] for name in names}


def _weights_file(settings: LpipsSettings) -> str | None:
    """The file to read, or None to download.

    The folder's copy also stands in for a file that is not on this machine, as a laptop's is not in a pod.
    That changes no figure, since only one set of weights passes the checksum.
    """
    named, folder = settings.weights, os.environ.get(FOLDER_VARIABLE)
    if not folder or (named is not None and (is_s3(named) or user_path(named).exists())):
        return named
    copy = Path(folder, f"{settings.backbone}.safetensors")
    if copy.is_file():
        return str(copy)
    if named is None:
        raise HyperinrError(
            f"{FOLDER_VARIABLE} ({folder}) holds no {copy.name}. Build the image with {settings.backbone} "
            "in LPIPS, or name a file in lpips.weights or train.vgg_weights."
        )
    return named


def _calibration_file(backbone: str) -> Path:
    package = importlib.util.find_spec("lpips")  # importing it would import torchvision, which takes seconds
    assert package is not None and package.origin is not None
    return Path(package.origin).parent / "weights" / "v0.1" / f"{backbone}.pth"


def _read_convolutions(path: Path) -> dict[str, Tensor]:
    if path.suffix.lower() != ".safetensors":
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    with safe_open(path, "pt") as file:
        return {name: file.get_tensor(name) for name in file.keys() if name.startswith("features.")}  # noqa: SIM118


def _download_vgg() -> dict[str, Tensor]:
    import huggingface_hub as hub

    path = hub.try_to_load_from_cache(*VGG_FILE)
    if not isinstance(path, str):
        # The download retries for a long time when offline; this one request does not.
        hub.get_hf_file_metadata(hub.hf_hub_url(*VGG_FILE), timeout=PATIENCE)
        path = hub.hf_hub_download(*VGG_FILE)
    return _read_convolutions(Path(path))


def _download_alexnet() -> dict[str, Tensor]:
    from torchvision.models import AlexNet_Weights

    usual = socket.getdefaulttimeout()
    socket.setdefaulttimeout(PATIENCE)  # torch.hub sets no timeout of its own
    try:
        return dict(AlexNet_Weights.IMAGENET1K_V1.get_state_dict(check_hash=True, weights_only=True))
    finally:
        socket.setdefaulttimeout(usual)
