"""The default fit on the cameraman, against 500 full-batch Adam steps of the reference FFSiren.

python benchmarks/fitting.py            # writes benchmarks/results/fitting.json
python benchmarks/fitting.py --others   # the other backbones and images instead: fitting-others.json
"""

import argparse
import json
import statistics
from itertools import pairwise
from pathlib import Path

import skimage.data
import torch

from hyperinr.fitting.networks import parameter_count
from hyperinr.fitting.single_image import fit_image
from hyperinr.io.images.reading import as_picture
from hyperinr.io.images.resizing import resize, shrink
from hyperinr.metrics.pixels import psnr
from hyperinr.models.devices import keep_freed_memory, pick_device
from hyperinr.pipeline.params import load_settings, preset_path
from hyperinr.studies.fit.measure import Subject, cameraman, fit_with_adam

REFERENCE_PSNR = 51.83
TIMED_ADAM_STEPS = 8
# None of these had a part in choosing the defaults. The last two are also fitted at their full size.
OTHERS = ("coins", "page", "grass", "chelsea", "immunohistochemistry", "hubble_deep_field", "retina")


def measure(image: torch.Tensor, doubled: torch.Tensor | None = None, **options: str) -> dict[str, object]:
    fit = fit_image(image, image.device, progress=True, **options)
    reached = (check.seconds for check in fit.checks if check.error <= 10 ** (-REFERENCE_PSNR / 10))
    record = {
        "shape": list(image.shape[1:]),
        "parameters": parameter_count(fit.field),
        "psnr": float(psnr(fit.field.render(), image)),
        "diverged": fit.diverged,
        "seconds": fit.checks[-1].seconds,
        "seconds_to_reference": next(reached, None),
    }
    if doubled is not None:
        size = doubled.shape[2:]
        record["enlarged_psnr"] = float(psnr(fit.field.render(size), doubled))
        record["bicubic_psnr"] = float(psnr(resize(image, size), doubled))
    return record


def against_adam(subject: Subject) -> dict[str, object]:
    study = load_settings(preset_path("single-image")).chosen_studies()["fit"]
    few = study.model_copy(update={"steps": TIMED_ADAM_STEPS})
    checks = fit_with_adam(few, "ffsiren", False, subject.image).checks
    step = statistics.median(later.seconds - earlier.seconds for earlier, later in pairwise(checks))
    record = measure(*subject)
    reached = record["seconds_to_reference"]
    return {
        **record,
        "adam_seconds": study.steps * step,
        "adam_method": f"{study.steps} times the median of {TIMED_ADAM_STEPS} timed steps",
        "times_sooner": study.steps * step / reached if reached else None,
    }


def others(subject: Subject) -> dict[str, object]:
    found = {f"cameraman, {kind}": measure(*subject, backbone=kind) for kind in ("fourier", "siren", "relu")}
    found["cameraman, adam"] = measure(*subject, optimizer="adam")
    for name in OTHERS:
        picture = as_picture(getattr(skimage.data, name)())
        whole = picture.colour(picture.channels)[None].to(subject.image.device)
        height, width = (side // 2 for side in picture.size)
        doubled = whole[..., : 2 * height, : 2 * width]
        found[f"{name}, halved"] = measure(shrink(doubled, (height, width)), doubled)
        if name in OTHERS[-2:]:
            found[name] = measure(whole)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--others", action="store_true", help="about half an hour on two cores")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("-o", "--output", type=Path)
    args = parser.parse_args()
    keep_freed_memory()
    device = pick_device(args.device)
    hardware = torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"
    record = {"device": hardware, "threads": torch.get_num_threads()}
    text = json.dumps(record | (others if args.others else against_adam)(cameraman(256, device)), indent=1)
    default = Path(__file__).parent / "results" / ("fitting-others.json" if args.others else "fitting.json")
    (args.output or default).write_text(text + "\n")
    print(text)


if __name__ == "__main__":
    main()
