"""The training loss: a weighted sum of named terms."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from hyperinr.inr.one_cell import pixel_centres
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.models.layers import GridHypernetwork
from hyperinr.training.losses.loss import Loss, Prediction

LOBES = 4
ENLARGEMENTS = {3: 2, 11: 3}  # by the step's place in a round
ROUND = 16


def enlarge_sharply(images: Tensor, factor: int) -> Tensor:
    """Lanczos enlargement: closer than bicubic to the band-limited signal that the pixels sample."""

    def matrix(length: int) -> Tensor:
        centres = (torch.arange(length * factor, device=images.device) + 0.5) / factor
        distance = centres[:, None] - 0.5 - torch.arange(length, device=images.device)
        weights = distance.sinc() * (distance / LOBES).sinc() * (distance.abs() < LOBES)
        return weights / weights.sum(dim=1, keepdim=True)

    return matrix(images.shape[2]) @ images.contiguous() @ matrix(images.shape[3]).T


@dataclass(frozen=True)
class StepKind:
    terms: tuple[str, ...]
    """Those of the settings that are on."""
    enlargement: int = 1
    """Above 1, the field is sampled between the target's pixels, where nothing else would constrain it."""


class Objective(nn.Module):
    def __init__(self, model: Hypernetwork, losses: dict[str, Loss], points: int | None = None) -> None:
        super().__init__()
        self.model, self.losses, self.points = model, losses, points
        self.names = [*losses, *model.own_losses]
        self._functions = {name: loss.build(model) for name, loss in losses.items()}

    def kind_of(self, step: int, spent: float) -> StepKind:
        """For a step that begins when this share of the budget is spent."""
        terms = tuple(name for name, loss in self.losses.items() if spent >= 1 - loss.share)
        between = tuple(name for name in terms if self.losses[name].applies_between_pixels)
        # A cell has more weights than pixels. Several scales already sample between them.
        has_gaps = isinstance(self.model, GridHypernetwork) and len(self.model.task.scales) == 1
        if has_gaps and between and step % ROUND in ENLARGEMENTS:
            return StepKind(between, ENLARGEMENTS[step % ROUND])
        return StepKind(terms)

    def forward(
        self, inputs: Tensor, targets: Tensor, views: Tensor, kind: StepKind
    ) -> tuple[Tensor, Tensor]:
        """The loss, and (2, names): each term before its weight, and whether it is on."""
        own = dict(zip(self.model.own_losses, self.model.losses(views), strict=True))
        few = slice(None, None, self.model.rendered_one_in)
        rendered = self.rendered_terms(inputs[few], targets[few], kind)
        first, *others = [
            *own.values(),
            *(self.losses[name].weight * term for name, term in rendered.items()),
        ]
        tally = targets.new_zeros(2, len(self.names))
        for name, term in (own | rendered).items():
            tally[0, self.names.index(name)] = term.detach()
            tally[1, self.names.index(name)].fill_(1)
        return sum(others, first), tally

    def rendered_terms(self, inputs: Tensor, targets: Tensor, kind: StepKind) -> dict[str, Tensor]:
        with torch.autocast(targets.device.type, enabled=False):
            targets = enlarge_sharply(targets, kind.enlargement) if kind.enlargement > 1 else targets
        field, (height, width) = self.model.forward(inputs), targets.shape[2:]
        is_pixelwise = all(self.losses[name].is_pixelwise for name in kind.terms)
        if self.points and self.points < height * width and is_pixelwise:
            coords = pixel_centres((height, width), range(height), range(width), targets.device)
            chosen = torch.rand(len(coords), device=targets.device).topk(self.points).indices
            result, targets = (
                field.values_at(coords[chosen])[:, :, None],
                targets.flatten(2)[:, :, None, chosen],
            )
        else:
            result = field.render((height, width))
        prediction = Prediction(field, result, targets, kind.enlargement)
        return {name: self._functions[name](prediction).mean() for name in kind.terms}
