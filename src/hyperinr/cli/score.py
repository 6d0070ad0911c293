"""Give the PSNR, SSIM and LPIPS of images against their references, for anyone's output.

Files in folders are paired by relative path; extensions may differ. Alpha is compared over black.
For Set5 and Set14 at 4x, give --luma --border 4 --modcrop 4.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hyperinr.cli import options
from hyperinr.cli.results import announce, conclude, count
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.io.jobs.naming import pair_up
from hyperinr.io.jobs.plans import find_inputs
from hyperinr.io.jobs.running import process

if TYPE_CHECKING:
    import torch

    from hyperinr.metrics.lpips import Lpips

TITLES = {"psnr": "PSNR", "ssim": "SSIM", "lpips_vgg": "LPIPS (VGG)", "lpips_alex": "LPIPS (AlexNet)"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("result", type=Path, metavar="RESULT", help="an image or a folder")
    parser.add_argument("reference", type=Path, metavar="REFERENCE", help="the true image, or a folder")
    parser.add_argument("--luma", action="store_true", help="compare BT.601 studio-range luma, not RGB")
    parser.add_argument(
        "--border", type=options.whole_number, default=0, metavar="N", help="leave out N pixels on each side"
    )
    parser.add_argument(
        "--modcrop",
        type=options.pixel_count,
        metavar="SCALE",
        help="first crop the right and bottom edges to a multiple of SCALE",
    )
    add_lpips(parser)
    options.add_device(parser)
    options.add_json(parser)


def add_lpips(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--lpips",
        choices=["vgg", "alex"],
        help="also give LPIPS, of up to 4 (vgg) or 67 (alex) megapixels; needs the pipeline extra",
    )
    parser.add_argument(
        "--lpips-weights", metavar="FILE", help="its ImageNet weights (default: download them)"
    )


def chosen_lpips(args: Namespace, device: "torch.device") -> "Lpips | None":
    from hyperinr.metrics.lpips import load_lpips
    from hyperinr.settings.lpips import LpipsSettings

    if args.lpips_weights and not args.lpips:
        raise UsageError("Name the backbone that --lpips-weights belongs to: --lpips vgg or --lpips alex.")
    return args.lpips and load_lpips(LpipsSettings(backbone=args.lpips, weights=args.lpips_weights), device)


def run(args: Namespace) -> int:
    pairs, failures = _pairs(args.result, args.reference)

    from hyperinr.io.images.picture import Picture
    from hyperinr.io.images.reading import read_picture
    from hyperinr.metrics.pictures import crop_to_multiple, score_pictures
    from hyperinr.metrics.scores import mean_of_measured
    from hyperinr.models.devices import pick_device

    announce(device := pick_device(args.device))
    lpips = chosen_lpips(args, device)
    metrics = ["psnr", "ssim", *([f"lpips_{args.lpips}"] if lpips else [])]
    rows: list[dict[str, Any]] = []

    def score(path: Path, pictures: tuple[Picture, Picture]) -> None:
        if args.modcrop:
            pictures = crop_to_multiple(*pictures, args.modcrop)
        figures = score_pictures(*pictures, luma=args.luma, border=args.border, lpips=lpips, device=device)
        rows.append({"result": str(path), "reference": str(pairs[path]), **figures})

    failures |= process(pairs, lambda path: (read_picture(path), read_picture(pairs[path])), score)
    if failures and not args.result.is_dir():
        raise HyperinrError(*failures.values())
    means = {metric: mean_of_measured(row[metric] for row in rows) for metric in metrics}
    lines = [_line(row, metrics, row["result"]) for row in rows]
    if args.result.is_dir():
        title = f"mean of {count(len(rows), 'image')}"
        lines.append(_line(means, metrics, title) if rows else "Nothing was scored.")
    rules = {"luma": args.luma, "border": args.border, "modcrop": args.modcrop}
    record = {**means, "count": len(rows), **rules, "device": str(device), "images": rows}
    return conclude(args, "\n".join(lines), record, failures)


def _pairs(result: Path, reference: Path) -> tuple[dict[Path, Path], dict[Path, str]]:
    """Each result's reference, and the files without a partner: a mean that skipped them would mislead."""
    for path in (result, reference):
        if not path.exists():
            raise HyperinrError(f"There is no file or folder at {path}.")
    if result.is_dir() != reference.is_dir():
        raise UsageError("Give two files or two folders.")
    if not result.is_dir():
        return {result: reference}, {}
    results, references = find_inputs(result, without=reference), find_inputs(reference, without=result)
    names = pair_up([p.relative_to(result) for p in results], [p.relative_to(reference) for p in references])
    if not names:
        raise HyperinrError(f"No file in {result} is named like one in {reference}.")
    pairs = {result / name: reference / partner for name, partner in names.items()}
    alone = {path: f"{path} has no single reference in {reference}." for path in set(results) - pairs.keys()}
    alone |= {
        path: f"{path} has no single result in {result}." for path in set(references) - {*pairs.values()}
    }
    return pairs, alone


def _line(scores: dict[str, Any], metrics: list[str], label: str) -> str:
    others = (
        f"{TITLES[metric]} " + ("not measured" if scores[metric] is None else f"{scores[metric]:.4f}")
        for metric in metrics[1:]
    )
    return "  ".join([f"PSNR {scores['psnr']:6.2f} dB", *others, label])
