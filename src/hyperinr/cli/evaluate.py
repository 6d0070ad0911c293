"""Score models on every image of a folder, whole, beside the baselines.

Upscalers take the real inputs where the folder holds pairs, and otherwise images shrunk with bicubic.
Each model's gain over the baseline, and over the first model, comes with its 95% interval.
"""

import tempfile
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hyperinr.cli import options, sizes
from hyperinr.cli.results import announce, conclude, count
from hyperinr.cli.score import TITLES, add_lpips, chosen_lpips
from hyperinr.cli.upscale import MAX_SCALE
from hyperinr.errors import HyperinrError, UsageError

LUMA_SETS = {"set5", "set14"}
INPUTS = {"real": "real inputs", "clean": "inputs shrunk with bicubic"}


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("models", nargs="+", metavar="MODEL", help="a folder, a shipped name, s3://... or models:/name@alias")
    add("--data", required=True, metavar="FOLDER", help="true images or pairs, local or s3://...")
    add(
        "--scale",
        type=sizes.factors,
        nargs="+",
        default=[],
        metavar="S",
        help="such as 4, 2.5 or 2x3 (default: those of the pairs, or else the trained ones)",
    )
    add(
        "--degrade",
        nargs="+",
        default=[],
        metavar="NAME",
        help="make the inputs with: clean (bicubic), jpeg75, jpeg90, noise3, box, bilinear or lanczos",
    )
    add(
        "--luma",
        action=BooleanOptionalAction,
        help="score BT.601 luma, less a border of the scale (default: for upscalers on Set5 and Set14)",
    )
    add("--no-pairs", action="store_true", help="take every file as a true image")
    add_lpips(parser)
    options.add_device(parser)
    options.add_json(parser)


def run(args: Namespace) -> int:
    if not all(min(scale) >= 1 and 1 < max(scale) <= MAX_SCALE for scale in args.scale):
        raise UsageError(f"--scale must be above 1, and at most {MAX_SCALE}.")
    from hyperinr.api.evaluation import plan_trials, run_trial
    from hyperinr.api.loading import load
    from hyperinr.data.listing import list_images, local_folder
    from hyperinr.data.pairs import find_pairs
    from hyperinr.models.devices import keep_freed_memory, pick_device

    keep_freed_memory()
    announce(device := pick_device(args.device))
    lpips, models = chosen_lpips(args, device), {name: load(name, args.device) for name in args.models}
    records, failures = [], dict[Path, str]()
    with tempfile.TemporaryDirectory() as scratch:
        listing = list_images(local_folder(args.data, Path(scratch)), args.data, own_table=True)
        pairs = None if args.no_pairs else find_pairs(listing, remedy="--no-pairs takes single images.")
        folders = [*Path(args.data).parts[-2:], *listing.root.resolve().parts[-2:]]  # Set5, or Set5/HR
        is_luma_set = not LUMA_SETS.isdisjoint(map(str.casefold, folders))
        for trial in plan_trials(models, pairs, args.scale, args.degrade):
            luma = is_luma_set and bool(trial.scales) if args.luma is None else args.luma
            record, failed = run_trial(trial, listing, pairs, luma=luma, lpips=lpips)
            records.append(record)
            failures |= failed
    if not any(record["count"] for record in records):
        raise HyperinrError(f"Nothing was scored. {min(failures.values())}")
    text = "\n\n".join("\n".join(_lines(record)) for record in records)
    return conclude(args, text, {"data": args.data, "device": str(device), "trials": records}, failures)


def _lines(trial: dict[str, Any]) -> Iterator[str]:
    scale, methods = trial["scale"], trial["methods"]
    job = (
        f"Scale {scale}, {INPUTS.get(trial['input'], trial['input'] + ' inputs')}" if scale else trial["task"]
    )
    rules = "BT.601 luma" if trial["luma"] else "all channels"
    border = f"less a border of {trial['border']} px" if trial["border"] else "no border"
    yield f"{job[0].upper()}{job[1:]}: {count(trial['count'], 'image')}; {rules}, {border}"
    rows = [["PSNR, dB", *methods]]
    rows += [
        [image["image"], *(f"{one['psnr']:.2f}" for one in image["scores"].values())]
        for image in trial["images"]
    ]
    for metric, title in TITLES.items():
        figures = [one.get(metric) for one in methods.values()]
        if figures and None not in figures:
            rows.append([f"mean {title}", *(f"{one:.{2 if metric == 'psnr' else 4}f}" for one in figures)])
    for other in dict.fromkeys(other for one in methods.values() for other in one.get("gains", ())):
        rows.append(
            [f"gain over {other}", *(_gain(one.get("gains", {}).get(other)) for one in methods.values())]
        )
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for label, *cells in rows if methods else ():
        yield "  ".join([label.ljust(first), *map(str.rjust, cells, widths)]).rstrip()


def _gain(gain: dict[str, float | None] | None) -> str:
    if gain is None:
        return ""
    return f"{gain['psnr']:+.2f}" + ("" if gain["margin"] is None else f" ± {gain['margin']:.2f}")
