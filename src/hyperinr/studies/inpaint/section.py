"""Inpainting in the report: a table, and pictures for each kind of mask."""

from hyperinr.metrics.intervals import Estimate
from hyperinr.metrics.scores import TRUE_IMAGE
from hyperinr.studies.inpaint import BIHARMONIC, GIVEN, InpaintResults, Row, Trial
from hyperinr.studies.page.galleries import as_pictures, brightening
from hyperinr.studies.page.page import Page
from hyperinr.studies.page.tables import Cell
from hyperinr.studies.results import capped, read_samples

INTRODUCTION = (
    "Inpainting fills in hidden pixels. Every method gets the same known pixels, and is scored on the whole "
    "image with those put back. Biharmonic interpolation is the surface through them that bends least. "
    "The smooth fill is what a model gives before any training. The masked fit trains a network on one "
    "image's known pixels, with no hypernetwork."
)
CAPTION = (
    "Means over the first test images. A gain is over biharmonic interpolation of the same images, "
    "with its 95% interval. Rows on different numbers of images compare only by their gains."
)
COLUMNS = {"Method": "", "Mask": "", "Gain (dB)": "+.2f", "PSNR (dB)": ".2f", "SSIM": ".4f", "Images": ","}
PLATE = """<details open><summary>{{ title }}</summary><figure>{{ parts.plate(plate) }}
<figcaption>The first test images. Hidden pixels are black. {{ parts.brightened(gain) }}</figcaption>
</figure></details>"""


def write(results: InpaintResults, page: Page) -> None:
    _headline(results.trials[0], page)
    page.text(INTRODUCTION)
    rows: list[list[Cell]] = [
        [
            method,
            trial.title,
            "" if method == BIHARMONIC else _gain(row),
            capped(row.psnr),
            row.ssim,
            row.images,
        ]
        for trial in results.trials
        for method, row in (trial.models | trial.baselines).items()
    ]
    page.table("inpainting", COLUMNS, rows, CAPTION)
    for trial in results.trials:
        samples = read_samples(page.folder, trial.label)
        gain = brightening(samples)
        plate = {method: as_pictures(gain * images) for method, images in samples.items()}
        shown = [TRUE_IMAGE, GIVEN, *page.shown(trial.models), *trial.baselines]
        page.template(PLATE, title=trial.title, plate={one: plate[one] for one in shown}, gain=gain)
        for name in trial.models:
            page.save_picture(
                name, trial.label, {one: plate[one] for one in (TRUE_IMAGE, GIVEN, name, BIHARMONIC)}
            )


def _headline(trial: Trial, page: Page) -> None:
    group, beside = page.best(trial.models), {BIHARMONIC: trial.baselines[BIHARMONIC].psnr}
    detail = f"Test PSNR with {trial.title}."
    page.psnr_headline("Inpainted", group, lambda name: trial.models[name].psnr, beside, detail)


def _gain(row: Row) -> float | None:
    return row.gain if row.gain is None or row.margin is None else Estimate(row.gain, row.margin)
