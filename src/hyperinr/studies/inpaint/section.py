"""Inpainting in the report: a table, and pictures for each kind of mask."""

from hyperinr.metrics.scores import TRUE_IMAGE
from hyperinr.studies.inpaint import BIHARMONIC, GIVEN, InpaintResults
from hyperinr.studies.page.galleries import as_pictures, brightening
from hyperinr.studies.page.page import Page
from hyperinr.studies.results import read_samples

INTRODUCTION = (
    "Inpainting fills in hidden pixels. Every method gets the same known pixels, and is scored on the whole "
    "image with those put back. Biharmonic interpolation is the surface through them that bends least. "
    "The smooth fill is what a model gives before any training. The masked fit trains a network on one "
    "image's known pixels, with no hypernetwork."
)
CAPTION = (
    "Means over the first test images. A gain is over biharmonic interpolation of the same images, "
    "so compare rows of different lengths by their gains."
)
COLUMNS = {"Method": "", "Mask": "", "Gain (dB)": "+.2f", "95% margin": ".2f", "PSNR (dB)": ".2f"}
PLATE = """<details open><summary>{{ title }}</summary><figure>{{ parts.plate(plate) }}
<figcaption>The first test images. Hidden pixels are black. {{ parts.brightened(gain) }}</figcaption>
</figure></details>"""


def write(results: InpaintResults, page: Page) -> None:
    page.text(INTRODUCTION)
    rows = [
        [method, trial.title, row.gain, row.margin, row.psnr, row.ssim, row.images]
        for trial in results.trials
        for method, row in (trial.models | trial.baselines).items()
    ]
    page.table("inpainting", COLUMNS | {"SSIM": ".4f", "Images": ","}, rows, CAPTION)
    for trial in results.trials:
        samples = read_samples(page.folder, trial.label)
        gain, order = brightening(samples), [TRUE_IMAGE, GIVEN, *trial.models, *trial.baselines]
        plate = {method: as_pictures(gain * samples[method]) for method in order}
        page.template(PLATE, title=trial.title, plate=plate, gain=gain)
        for name in trial.models:
            page.save_picture(
                name, trial.label, {one: plate[one] for one in (TRUE_IMAGE, GIVEN, name, BIHARMONIC)}
            )
