"""Super-resolution models on folders of whole photos, against bicubic and Lanczos. Prints JSON.

python benchmarks/super_resolution.py Set5 Set14 -o benchmarks/results/super-resolution.json
python benchmarks/super_resolution.py faces --models my-model --rgb --scales 2 4 --files --lpips alex
"""

import argparse
import json
import sys
from fractions import Fraction
from pathlib import Path

import torch

import hyperinr
from hyperinr.io.images.reading import read_picture
from hyperinr.io.jobs.plans import find_inputs
from hyperinr.metrics.lpips import load_lpips
from hyperinr.metrics.scores import BICUBIC, LANCZOS
from hyperinr.models.devices import pick_device
from hyperinr.settings.lpips import LpipsSettings
from hyperinr.studies.superres import CLEAN
from hyperinr.studies.superres.enlargement import DEGRADATIONS, score_enlargement

SCALES = ["1.25", "1.5", "2", "2.5", "2x3", "3", "4", "6", "8", "16"]
REAL_FILES = [name for name in DEGRADATIONS if name != CLEAN]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("folders", nargs="+", metavar="[NAME=]FOLDER", help="true images")
    add("--models", nargs="*", default=["photos-sr"], metavar="[NAME=]MODEL")
    add("--scales", nargs="*", default=SCALES, help="for clean inputs; 2x3 is twice across and thrice down")
    add("--files", nargs="*", default=REAL_FILES, choices=REAL_FILES, help="the rows for real files, at 2x")
    add("--images", type=int, help="score only the first of each folder")
    add("--rgb", action="store_true", help="score all channels and pixels, not luma less a border")
    add("--lpips", choices=["vgg", "alex"])
    add("--lpips-weights", metavar="FILE")
    add("--device", default="auto")
    add("-o", "--output", type=Path, help="write the JSON here")
    return parser.parse_args()


def named(texts: list[str]) -> dict[str, str]:
    return dict(text.split("=", 1) if "=" in text else (text, text) for text in texts)


def main() -> None:
    args = arguments()
    device = pick_device(args.device)
    torch.backends.cudnn.allow_tf32 = False
    models = {name: hyperinr.load(model, str(device)) for name, model in named(args.models).items()}
    lpips = args.lpips and load_lpips(LpipsSettings(backbone=args.lpips, weights=args.lpips_weights), device)
    rows = [(f"x{scale}", scale, CLEAN) for scale in args.scales]
    rows += [(f"x2_{name}", "2", name) for name in args.files]
    titles = {**{name: name for name in models}, BICUBIC: "bicubic", LANCZOS: "lanczos"}
    found = {"luma": not args.rgb, "lpips": args.lpips, "device": str(device), "folders": {}}
    for name, folder in named(args.folders).items():
        paths = find_inputs(Path(folder))[: args.images]
        truths = [read_picture(path).colour(3)[None].to(device) for path in paths]
        scored = found["folders"][name] = {"images": len(paths)}
        for label, scale, degradation in rows:
            across, _, down = scale.partition("x")
            scales = Fraction(down or across), Fraction(across)
            comparison = score_enlargement(
                truths, models, scales, degradation, luma=not args.rgb, lpips=lpips, lpips_images=len(paths)
            )
            row = scored[label] = {}
            for method, title in titles.items():
                figures = comparison.scores(method).figures(args.lpips)
                row[title] = {key: round(value, 4) for key, value in figures.items() if value is not None}
            print(name, label, *(f" {title} {row[title].get('psnr')}" for title in row), file=sys.stderr)
    text = json.dumps(found, indent=1) + "\n"
    args.output.write_text(text) if args.output else sys.stdout.write(text)


if __name__ == "__main__":
    main()
