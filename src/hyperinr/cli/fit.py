"""Train a field (.inr file) on one image, with no hypernetwork.

Far slower than `encode`, and far closer to the image. The network's size and frequencies follow the image's.
"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from hyperinr.cli import options
from hyperinr.cli.results import announce, show
from hyperinr.errors import UsageError
from hyperinr.fitting import choices
from hyperinr.io.images.folders import IMAGE_SUFFIXES
from hyperinr.io.jobs.naming import FIELD_SUFFIX, field_name
from hyperinr.io.jobs.plans import plan_outputs


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="IMAGE")
    options.add_output(parser, "an .inr file")
    parser.add_argument(
        "--mask",
        type=Path,
        metavar="FILE",
        help="an image that is white where pixels are known; the rest are filled",
    )
    default = "(default: %(default)s)"
    parser.add_argument(
        "--backbone",
        default=choices.DEFAULT_BACKBONE,
        help="%(default)s for the lattice network, the default; or another backbone.kind, such as siren",
    )
    parser.add_argument(
        "--steps", type=options.pixel_count, default=choices.DEFAULT_STEPS, metavar="N", help=default
    )
    parser.add_argument(
        "--optimizer", choices=choices.OPTIMIZERS, default=choices.DEFAULT_OPTIMIZER, help=default
    )
    options.add_device(parser)
    options.add_json(parser)


def run(args: Namespace) -> None:
    if args.source.is_dir():
        raise UsageError(f"{args.source} is a folder, and `fit` takes one image.")
    plan = plan_outputs(args.source, args.output, IMAGE_SUFFIXES, field_name, overwrite=args.overwrite)
    target = plan.targets[args.source]
    assert isinstance(target, Path)
    if target.suffix.lower() != FIELD_SUFFIX:
        raise UsageError(f"Cannot write {args.output}: the name of a field must end in {FIELD_SUFFIX}.")
    target.parent.mkdir(parents=True, exist_ok=True)  # so that a wrong path fails before the fit, not after

    from hyperinr.fitting.networks import parameter_count
    from hyperinr.fitting.single_image import fit_image
    from hyperinr.io.images.masks import known_batch
    from hyperinr.io.images.reading import read_picture
    from hyperinr.metrics.pixels import psnr
    from hyperinr.models.devices import keep_freed_memory, pick_device

    device = pick_device(args.device)
    picture = read_picture(args.source)
    announce(device)
    keep_freed_memory()
    fit = fit_image(
        picture,
        device,
        mask=args.mask,
        backbone=args.backbone,
        steps=args.steps,
        optimizer=args.optimizer,
        progress=True,
    )
    fit.field.save(target)
    truth, known, _ = known_batch(picture, picture.channels, args.mask)
    result = fit.field.render().cpu()
    if known is not None:
        result, truth = (images[..., known[0, 0]][:, :, None] for images in (result, truth))
    record = {
        "device": str(device),
        "written": [str(target)],
        "psnr": float(psnr(result, truth)),
        "parameters": parameter_count(fit.field),
        "best_step": fit.best.step,
        "last_step": fit.checks[-1].step,
        "diverged": fit.diverged,
        "seconds": fit.checks[-1].seconds,
    }
    text = (
        "{psnr:.2f} dB on the fitted pixels at step {best_step}, {parameters:,} parameters, {seconds:.1f} s"
    )
    show(args, f"Wrote {target}: {text.format(**record)}", record)
