"""Train a preset's first model on a folder of images, without DVC or MLflow.

On pairs, such as LR/ and HR/, it trains the preset's first upscaler, at the pairs' scale.
An interrupted run goes on from its last checkpoint when the same command is given again.
"""

from argparse import ArgumentParser, Namespace

from hyperinr.cli.options import add_device, add_json, add_output, positive_number
from hyperinr.cli.results import count, show


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "data", metavar="DATA", help="a folder of images or pairs (or s3://...), or prepared data"
    )
    add_output(parser, "the model folder to write")
    parser.add_argument(
        "--preset", metavar="NAME", help="the settings (default: folder, or the recipe of --from)"
    )
    parser.add_argument("--minutes", type=positive_number, metavar="M", help="train for this long")
    parser.add_argument(
        "--from", dest="initial", metavar="MODEL", help="fine-tune this model, by its own recipe"
    )
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a setting of the data or the model, such as data.size=128 or train.steps=2000",
    )
    add_device(parser)
    add_json(parser)


def run(args: Namespace) -> None:
    from hyperinr.api.single_model import train_single_model

    changes = args.set + [f"train.minutes={args.minutes}"] * (args.minutes is not None)
    record = train_single_model(
        args.data,
        args.output,
        preset=args.preset,
        changes=changes,
        initial=args.initial,
        device=args.device,
        overwrite=args.overwrite,
    )
    steps = count(record.steps, "step")
    if record.best_step:
        kept = steps if record.best_step == record.steps else f"{record.best_step:,} of {steps}"
        outcome = f"validation PSNR {record.start_psnr:.2f} dB before, {record.best_psnr:.2f} dB after {kept}"
    else:
        outcome = (
            f"the starting weights, unchanged. They score {record.best_psnr:.2f} dB on validation, "
            f"and {steps} gave no clear gain ({record.history[-1].validation_psnr:.2f} dB)"
        )
    show(
        args,
        f"Wrote {args.output}: {outcome}",
        {"model": str(args.output), **record.model_dump(mode="json", exclude={"history"})},
    )
