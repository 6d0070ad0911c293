"""Tables, each written once for both the page and its CSV file."""

from collections.abc import Callable
from dataclasses import dataclass, field

from hyperinr.metrics.scores import Scores
from hyperinr.studies.results import ImageResults

NOT_MEASURED = "not measured"
Cell = str | float | None


@dataclass(frozen=True)
class Column:
    title: str
    style: str = ""
    """How a number is formatted on the page; empty for text."""
    bar: bool = False
    """Whether a percentage is also drawn, with the interval in the next two columns."""

    def show(self, cell: Cell) -> str:
        """None is a figure that was not measured, and an empty string one that does not apply."""
        if cell is None:
            return NOT_MEASURED
        return cell if isinstance(cell, str) else format(cell, self.style)


@dataclass
class Table:
    name: str
    """Of its CSV file."""
    columns: list[Column]
    rows: list[list[Cell]] = field(default_factory=list)
    is_baseline: Callable[[list[Cell]], bool] | None = None
    """Such rows are grey. By default they are those that do not begin with a model's name."""


METHOD, MODEL, NUMBERS = Column("Method"), Column("Model"), Column("Numbers kept", ",")
COSTS = [Column("Parameters", ","), Column("Training (s)", ",.1f")]


def quality_columns(results: ImageResults) -> list[Column]:
    backbone = {"vgg": " (VGG)", "alex": " (AlexNet)", "none": ""}[results.lpips_backbone]
    return [Column("PSNR (dB)", ".2f"), Column("SSIM", ".4f"), Column(f"LPIPS{backbone}", ".4f")]


def quality(scores: Scores) -> list[Cell]:
    return [scores.method, scores.numbers, scores.psnr, scores.ssim, scores.lpips]
