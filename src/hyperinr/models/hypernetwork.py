"""An image in, the weights of its field out."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from hyperinr.errors import UsageError
from hyperinr.fields.backbone import HIDDEN_OMEGA, Backbone, fourier_matrix
from hyperinr.fields.field import Field, Size, as_size
from hyperinr.fields.replay import Replayed
from hyperinr.fields.tiling import in_batches
from hyperinr.images.batches import OVERSHOOT, as_batch
from hyperinr.images.levels import FULL_RANGE, Levels, as_table, restore, stretch
from hyperinr.images.picture import Appearance
from hyperinr.models.global_ import GlobalLayout
from hyperinr.models.local import LocalLayout
from hyperinr.settings.model import Architecture

RESIDUAL_BOUND = 1.0  # bicubic's error never exceeds the range of the pixels
USUAL_UNITS = 17


class Hypernetwork(nn.Module):
    """Each cell's layer is `base + alpha * delta(latent)`; a layer with no delta is shared."""

    fourier: Tensor | None

    def __init__(
        self, architecture: Architecture, channels: int, image_size: Size, levels: Levels = FULL_RANGE
    ) -> None:
        """`image_size` and `levels` are those of the images that it is trained to give back."""
        super().__init__()
        self.architecture, self.channels, self.image_size = architecture, channels, image_size
        self.levels = levels
        self.is_residual = architecture.task == "super_resolution"
        backbone = architecture.backbone
        self.register_buffer("fourier", fourier_matrix(backbone.kind, backbone.width, backbone.frequency))
        has_scales = len(architecture.scales) > 1
        self.zoom = nn.Parameter(torch.empty(backbone.width, 1).uniform_(-2, 2)) if has_scales else None
        layers = self.backbone.initial_layers(backbone.width, backbone.depth, channels)

        self.layout: LocalLayout | GlobalLayout
        self.input_size: Size | None = None
        if architecture.layout == "local":
            self.layout = LocalLayout(architecture, channels, layers)
        else:
            scale = architecture.scale if self.is_residual else 1
            self.input_size = image_size[0] // scale, image_size[1] // scale
            self.layout = GlobalLayout(architecture, channels, layers, self.input_size)

        # An untrained field is about mid-grey, or adds nothing to its base.
        if self.is_residual or architecture.layout == "local":
            layers[-1].zero_()
        layers[-1][:, -1] = 0 if self.is_residual else 0.5
        self.base = nn.ParameterList(layers)
        self.to(memory_format=torch.channels_last)

    @property
    def backbone(self) -> Backbone:
        settings, trained = self.architecture.backbone, self.architecture.scales
        scales = (trained[0], trained[-1]) if self.is_residual else None
        return Backbone(settings.kind, settings.frequency, self.fourier, scales=scales, zoom=self.zoom)

    @property
    def device(self) -> torch.device:
        return self.base[0].device

    @property
    def parameter_count(self) -> int:
        """Trained by gradient or fitted in closed form."""
        fitted = [buffer for name, buffer in self.named_buffers() if name.endswith("components")]
        return sum(tensor.numel() for tensor in [*self.parameters(), *fitted])

    def weights_hash(self) -> str:
        digest = hashlib.sha256()
        for tensor in self.state_dict().values():
            digest.update(tensor.cpu().numpy().tobytes())
        if self.levels.is_narrow:
            digest.update(repr(self.levels).encode())
        return digest.hexdigest()

    def latent_size(self, size: Size) -> int:
        """Numbers kept of an input of this size."""
        return math.prod(self.layout.latent_shape(size))

    def encode(self, images: Any, levels: Levels | None = None) -> Tensor:
        """The latent of a batch of floats in [0, 1], or of a path, a PIL image or an array.

        All latents of a model are in its own levels, so that they compare and `generate` needs no more.
        `levels` is as for `forward`.
        """
        batch = as_batch(images, self.channels)[0].to(self.device)
        if self.levels.is_narrow and not all(
            map(self.levels.holds, [levels] if levels else Levels.of_each(batch))
        ):
            low, high = (round(65535 * end) for end in (self.levels.low, self.levels.low + self.levels.span))
            raise UsageError(
                f"The model's latents stand for 16-bit values from {low} to {high}; the image has others."
            )
        return self._encode(self._bounded(self.levels.stretch(batch)))

    def generate(self, latent: Tensor, size: Size | None = None) -> Field:
        """The field, from the latent alone. Give the image's `size` where its last patches overhang it."""
        latent = torch.as_tensor(latent, dtype=torch.float32, device=self.device)
        if latent.dim() != 1 + len(self.layout.latent_shape((1, 1))):
            raise UsageError(f"Shape {tuple(latent.shape)} is not that of a batch of this model's latents.")
        size = self.layout.covered_size(latent) if size is None else as_size(size)
        self._check_size(size)
        if latent.shape[1:] != (expected := self.layout.latent_shape(size)):
            raise UsageError(
                f"A {size[1]}x{size[0]} image has a latent of {expected}, not {tuple(latent.shape[1:])}."
            )
        if not latent.isfinite().all():
            raise UsageError("The latent holds numbers that are not finite.")
        field = self._generate(latent, size)
        if self.is_residual:  # the bare network, which is no image
            return field
        return replace(field, levels=as_table([self.levels] * len(latent), self.device))

    def forward(self, images: Any, levels: Levels | None = None) -> Field:
        """Encode and generate. A super-resolution model's field also holds the images as its base.

        Each image's levels are measured, unless all are patches of data whose `levels` are given.
        """
        stretched, table, appearance = self._admit(images, levels)
        return replace(self.field_of(stretched), levels=table, appearance=appearance)

    def field_of(self, images: Tensor) -> Field:
        """`forward` for a stretched batch that is known to be valid: checking it would make a GPU wait."""
        field = self._generate(self._encode(self._bounded(images)), (images.shape[2], images.shape[3]))
        return replace(field, base=images, bound=RESIDUAL_BOUND) if self.is_residual else field

    def renderer(self, size: Size | None = None) -> Callable[[Any], Tensor]:
        """`lambda images: self(images).render(size)` without gradients, for many calls with one shape.

        On a GPU it replays a captured graph. Make a new one after moving the model.
        """
        replayed = Replayed(lambda batch: self.field_of(batch).render(size))

        @torch.no_grad()
        def render(images: Any) -> Tensor:
            stretched, table, _ = self._admit(images)
            return restore(replayed(stretched), table)

        return render

    def parameters_and_rates(self) -> list[tuple[nn.Parameter, float]]:
        """Each trained parameter with its factor on the learning rate."""
        rates = {}
        for index, layer in enumerate(self.base):
            if self.backbone.is_scaled_down(index):
                rates[id(layer)] = 1 / HIDDEN_OMEGA
        for name, parameter in self.named_parameters():
            if name.endswith("generator.projection.weight"):
                rates[id(parameter)] = 0.2  # it carries the whole signal
        if self.architecture.features and isinstance(self.layout, LocalLayout):
            head = self.layout.generator  # hundreds of units add up, so each weight must move less
            for tensor in self.base[-1], head.projection.weight, *head.head.parameters():
                rates[id(tensor)] = rates.get(id(tensor), 1.0) * USUAL_UNITS / self.base[-1].shape[1]
        return [(one, rates.get(id(one), 1.0)) for one in self.parameters() if one.requires_grad]

    def describe(self) -> dict[str, Any]:
        architecture, size = self.architecture, self.input_size
        description: dict[str, Any] = {
            "task": architecture.task,
            "layout": architecture.layout,
            "backbone": architecture.backbone.kind,
            "channels": self.channels,
            "parameters": self.parameter_count,
            "input_size": f"{size[1]}x{size[0]}" if size else "any",
        }
        if self.is_residual:
            return description | {"trained_scales": list(architecture.scales)}
        patch = "" if size else f" for each {architecture.patch}x{architecture.patch} pixels"
        return description | {"latent": f"{architecture.latent} numbers{patch}"}

    def _admit(
        self, images: Any, levels: Levels | None = None
    ) -> tuple[Tensor, Tensor | None, Appearance | None]:
        """Any input as a stretched batch, the table of its levels, and a picture's appearance."""
        batch, appearance = as_batch(images, self.channels)
        batch = batch.to(self.device)
        if levels is None and not isinstance(images, Tensor) and appearance and appearance.depth == 8:
            levels = FULL_RANGE
        each = [levels] * len(batch) if levels else Levels.of_each(batch)
        if levels is None:
            each = [self.levels if self.levels.suits(own) else own for own in each]
        table = as_table(each, self.device)
        return stretch(batch, table), table, appearance

    def _bounded(self, stretched: Tensor) -> Tensor:
        """A hot pixel lies far outside [0, 1]. Only `local` reconstruction's linear path can carry it."""
        is_linear = not self.is_residual and isinstance(self.layout, LocalLayout)
        return stretched if is_linear else stretched.clamp(-OVERSHOOT, 1 + OVERSHOOT)

    def _generate(self, latent: Tensor, size: Size) -> Field:
        return Field(
            self.backbone, self.layout.weights(list(self.base), latent, size), size, self.layout.cell
        )

    def _encode(self, images: Tensor) -> Tensor:
        self._check_size(size := (images.shape[2], images.shape[3]))
        return in_batches(
            lambda part: self.layout.encode(images[part]), len(images), math.prod(size), images.device
        )

    def _check_size(self, size: Size) -> None:
        if self.input_size not in (None, size):
            height, width = self.input_size or size
            raise UsageError(
                f"This global model takes only {width}x{height} images, not {size[1]}x{size[0]}: "
                "resize the image, or use a local model."
            )
