"""An image in, the weights of its field out: what every hypernetwork shares."""

import hashlib
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from hyperinr.errors import UsageError
from hyperinr.inr.cuda_graphs import Replayed
from hyperinr.inr.field import Field, Size, as_size
from hyperinr.inr.mlp import Mlp
from hyperinr.inr.one_cell import OneCellField
from hyperinr.inr.residual import on_top_of
from hyperinr.inr.tiling import in_batches
from hyperinr.inr.weights import HeldWeights
from hyperinr.io.images.batches import OVERSHOOT, as_batch
from hyperinr.io.images.levels import FOREIGN, FULL_RANGE, Levels, as_table, stretch
from hyperinr.io.images.masks import filled, known_batch
from hyperinr.io.images.picture import Appearance
from hyperinr.registry import Registry
from hyperinr.settings.model import TrainSettings
from hyperinr.settings.section import Section

if TYPE_CHECKING:
    from hyperinr.models.architecture import Architecture

TrainingImages = Callable[[int | None, int], Iterator[Tensor]]
"""Given a count and a number of pixels: the first so many training images, in batches of about that size."""


class Hypernetwork(nn.Module):
    """A subclass has its `Settings`, and defines `build`, `to_latent` and `to_deltas`.

    By default it takes one size of image, keeps `settings.latent` numbers, and gives a field of one cell.
    """

    registry: ClassVar[Registry["Hypernetwork"]] = Registry("layout", "hyperinr.models")
    name: ClassVar[str]
    Settings: ClassVar[type[Section]] = Section
    """Its keys in a model's entry. The values are `self.settings`."""
    takes_any_size: ClassVar[bool] = False
    sees_holes: ClassVar[bool] = False
    """Whether `to_latent` takes hidden pixels as NaN. If not, it gets them smoothly filled."""
    train_keys: ClassVar[frozenset[str]] = frozenset()
    """Those of `settings.model.SPECIAL_TRAIN_KEYS` that it heeds."""
    own_losses: ClassVar[tuple[str, ...]] = ()
    """The names of what `losses` gives. PSNR is no guide to such a model, so its last weights are kept."""
    rendered_one_in: ClassVar[int] = 1
    """Above 1, the losses on the picture see only that part of a batch."""
    fine_tuning: ClassVar[Mapping[str, Any]] = {}
    """`train` settings that a fine-tune needs."""

    fourier: Tensor | None

    def __init__(self, architecture: "Architecture", channels: int, image_size: Size, levels: Levels) -> None:
        super().__init__()
        self.architecture, self.task, self.settings = architecture, architecture.task, architecture.settings
        self.channels, self.image_size, self.levels = channels, image_size, levels
        self.training_record: str | None = None  # as JSON
        self.keeps_levels = False  # even for dim images: it learned a camera's noise, which does not dim
        backbone, scales = architecture.backbone, self.task.scales
        self.input_size: Size | None = (
            None if self.takes_any_size else (image_size[0] // scales[-1], image_size[1] // scales[-1])
        )
        self.register_buffer("fourier", backbone.encoding_matrix())
        self.zoom = nn.Parameter(torch.empty(backbone.width, 1).uniform_(-2, 2)) if len(scales) > 1 else None
        layers = backbone.initial_layers(channels, self.fourier)
        self.build(layers)
        # An untrained field is about mid-grey, or adds nothing to its base.
        if self.task.is_residual:
            layers[-1].zero_()
        else:
            layers[-1][:, -1] = 0.5
        self.base = nn.ParameterList(layers)
        self.to(memory_format=torch.channels_last)

    # What a subclass defines.

    def build(self, layers: list[Tensor]) -> None:
        """Make the modules. `layers` are the backbone's initial weights, each (outputs, inputs + 1)."""
        raise NotImplementedError

    def to_latent(self, images: Tensor) -> Tensor:
        """(batch, channels, height, width) in about [0, 1] to (batch, *latent_shape)."""
        raise NotImplementedError

    def to_deltas(self, latent: Tensor) -> list[Tensor | None]:
        """For each layer, (batch, numbers) to add to the base weights. None shares a hidden layer."""
        raise NotImplementedError

    # What a subclass may redefine.

    def to_field(self, latent: Tensor, size: Size) -> Field:
        layers = [
            base if delta is None else base + delta.float().reshape(-1, 1, 1, *base.shape)
            for base, delta in zip(self.base, self.to_deltas(latent), strict=True)
        ]
        return OneCellField(self.mlp, HeldWeights(layers), size)

    def latent_shape(self, size: Size) -> tuple[int, ...]:
        return (self.settings.latent,)

    def covered_size(self, latent: Tensor) -> Size:
        """The size of the images that a batch of latents stands for."""
        assert self.input_size is not None
        return self.input_size

    @classmethod
    def objection(cls, architecture: "Architecture", side: int | None = None) -> str | None:
        """Why it cannot be built like this, or be trained on images of this `side`."""
        if len(architecture.task.scales) > 1 and not cls.takes_any_size:
            return f"a {cls.name} model takes one size, so it cannot have a lowest_scale"
        return None

    def initialise(self, images: TrainingImages, train: TrainSettings) -> None:
        """The `pca` initialisation, for models that have one."""
        raise NotImplementedError

    def closed_form_parameters(self) -> list[nn.Parameter]:
        """Frozen parameters that `initialise` sets. Without it, they are trained."""
        return []

    def rates(self) -> dict[Tensor, float]:
        """Factors on the learning rate, for the parameters that need one."""
        return {layer: self.architecture.backbone.rate(index) for index, layer in enumerate(self.base)}

    def unflattened(self) -> dict[Tensor, tuple[int, int, int]]:
        """For SOAP: the three dimensions behind each weight matrix that flattens two of them."""
        return {}

    @staticmethod
    def views(images: Tensor, random: np.random.Generator, batch_size: int, own: slice) -> Tensor:
        """What `losses` is given. `images` are the part `own` of a batch that processes share."""
        return images[:0]

    def losses(self, views: Tensor) -> list[Tensor]:
        """The terms that `own_losses` names, beside those of the settings."""
        return []

    def validated(self, images: Tensor) -> Field:
        """`forward` for the score that picks checkpoints and champions."""
        return self.forward(images)

    def fold_weights(self, grids: list[Tensor]) -> list[Tensor]:
        """The first step in pooling weights, (batch, numbers, rows, columns) a layer, for a probe."""
        return grids

    def activations(self, images: Tensor) -> Tensor | None:
        """What `own_losses` trained, as (batch, numbers, rows, columns), for a probe of that alone."""
        return None

    def replayed(self, size: Size | None) -> Callable[[Tensor], Tensor]:
        """For `renderer`: the quickest way to `forward(batch).render(size)`, without gradients."""
        return Replayed(lambda batch: self.forward(batch).render(size))

    def describe(self) -> dict[str, Any]:
        size = self.input_size
        return {
            "task": self.task.name,
            "layout": self.name,
            "backbone": self.architecture.backbone.name,
            "channels": self.channels,
            "parameters": self.parameter_count,
            "input_size": f"{size[1]}x{size[0]}" if size else "any",
            **({"latent": f"{self.latent_size(size)} numbers"} if size else {}),
            **({"trained_scales": list(self.task.scales)} if self.task.scales[-1] > 1 else {}),
        }

    # What users call.

    def __call__(self, images: Any, levels: Levels | None = None, *, mask: Any = None) -> Field:
        """The field of a batch of floats in [0, 1], or of a path, a PIL image or an array.

        Each image's levels are measured, unless all are patches of data whose `levels` are given.
        With a `mask`, it sees only the pixels where that is True.
        """
        return self.through(super().__call__, images, levels, mask)

    def through(
        self, forward: Callable[[Tensor], Field], images: Any, levels: Levels | None, mask: Any = None
    ) -> Field:
        """A call, with all that it does before and after `forward`."""
        stretched, table, appearance = self._admit(images, levels, mask)
        seen = stretched if table is None else bounded(stretched)
        field = forward(seen if mask is None or self.task.has_holes else filled(seen))
        if table is not None and (hot := (stretched - seen).nan_to_num()).any():
            field = on_top_of(field, hot)  # they pass by the network
        return replace(field, levels=table, appearance=appearance)

    def forward(self, images: Tensor) -> Field:
        """For a stretched batch that is known to be valid: checking its values would make a GPU wait."""
        return self.task.finish(
            self.to_field(self._encode(images), (images.shape[2], images.shape[3])), images
        )

    def encode(self, images: Any, levels: Levels | None = None) -> Tensor:
        """The latent, in the model's own levels, so that latents compare and `generate` needs no more."""
        batch = as_batch(images, self.channels)[0].to(self.device)
        if not self.levels.is_narrow:
            return self._encode(batch)
        stretched = self.levels.stretch(batch)
        outside = (stretched != bounded(stretched)) & (batch > 0)
        if levels is None and outside.float().mean(dim=(1, 2, 3)).max() > FOREIGN:
            low, high = (round(65535 * end) for end in (self.levels.low, self.levels.low + self.levels.span))
            raise UsageError(
                f"The model's latents stand for 16-bit values from {low} to {high}; the image has others."
            )
        return self._encode(bounded(stretched))

    def generate(self, latent: Tensor, size: Size | None = None) -> Field:
        """The field, from the latent alone. Give the image's `size` where its last patches overhang it."""
        latent = torch.as_tensor(latent, dtype=torch.float32, device=self.device)
        if latent.dim() != 1 + len(self.latent_shape((1, 1))):
            raise UsageError(f"Shape {tuple(latent.shape)} is not that of a batch of this model's latents.")
        size = self.covered_size(latent) if size is None else as_size(size)
        self._check_size(size)
        if latent.shape[1:] != (expected := self.latent_shape(size)):
            raise UsageError(
                f"A {size[1]}x{size[0]} image has a latent of {expected}, not {tuple(latent.shape[1:])}."
            )
        if not latent.isfinite().all():
            raise UsageError("The latent holds numbers that are not finite.")
        field = self.to_field(latent, size)
        if self.task.is_residual:  # the bare network, which is no image
            return field
        return replace(field, levels=as_table([self.levels] * len(latent), self.device))

    def renderer(self, size: Size | None = None) -> Callable[[Any], Tensor]:
        """`lambda images: self(images).render(size)` without gradients, for many calls with one shape.

        On a GPU it replays a CUDA graph, and on a CPU it may use ONNX Runtime. Make a new one after moving
        the model, or after changing its weights through `.data`.
        """
        replayed = self.replayed(size)

        @torch.no_grad()
        def render(images: Any) -> Tensor:
            batch, table, _ = self._admit(images)
            return replayed(batch) if table is None else self(images).render(size)

        return render

    def save(self, folder: str | PathLike[str]) -> None:
        """Write a model folder, which `hyperinr.load` and the commands take."""
        from hyperinr.models.folder import save_model  # which imports this module

        save_model(self, Path(folder))

    @property
    def mlp(self) -> Mlp:
        scales = self.task.scales
        trained = (scales[0], scales[-1]) if scales[-1] > 1 else None
        return Mlp(self.architecture.backbone, self.fourier, scales=trained, zoom=self.zoom)

    @property
    def device(self) -> torch.device:
        return self.base[0].device

    @property
    def parameter_count(self) -> int:
        """Trained by gradient or fitted in closed form."""
        return sum(parameter.numel() for parameter in self.parameters())

    def latent_size(self, size: Size) -> int:
        """Numbers kept of an input of this size."""
        return math.prod(self.latent_shape(size))

    def weights_hash(self) -> str:
        digest = hashlib.sha256()
        for tensor in self.state_dict().values():
            digest.update(tensor.cpu().numpy().tobytes())
        if self.levels.is_narrow:
            digest.update(repr(self.levels).encode())
        return digest.hexdigest()

    def _admit(
        self, images: Any, levels: Levels | None = None, mask: Any = None
    ) -> tuple[Tensor, Tensor | None, Appearance | None]:
        """Any input as a stretched batch with NaN where hidden, its levels, and a picture's appearance."""
        batch, known, appearance = known_batch(images, self.channels, mask, checks_range=levels is None)
        batch = batch.to(self.device)
        if levels is None and not isinstance(images, Tensor) and appearance and appearance.depth == 8:
            levels = FULL_RANGE
        if levels is None:
            fits = self.levels.holds if self.keeps_levels else self.levels.suits
            each = [self.levels if fits(own) else own for own in Levels.of_each(batch)]
        table = as_table([levels] * len(batch) if levels else each, self.device)
        if known is not None:
            batch = batch.where(known.to(self.device), torch.nan)
        return stretch(batch, table), table, appearance

    def _encode(self, images: Tensor) -> Tensor:
        self._check_size(size := (images.shape[2], images.shape[3]))
        if self.task.has_holes and not self.sees_holes:
            images = filled(images)
        return in_batches(
            lambda part: self.to_latent(images[part]).float(), len(images), math.prod(size), images.device
        )

    def _check_size(self, size: Size) -> None:
        if self.input_size not in (None, size):
            height, width = self.input_size or size
            raise UsageError(
                f"This {self.name} model takes only {width}x{height} images, not {size[1]}x{size[0]}: "
                "resize the image, or use a local model."
            )


def bounded(stretched: Tensor) -> Tensor:
    """A hot pixel lies far outside [0, 1], and would upset the network all around it."""
    return stretched.clamp(-OVERSHOOT, 1 + OVERSHOOT)
