"""What is timed. A row is named `feature: input`, and has a measurement for each interface."""

import sys
from functools import partial

from hyperinr.models.shipped import DEFAULT_ENCODER, DEFAULT_UPSCALER
from timing import calls, served
from timing.bench import inputs_of
from timing.inputs import FILES, REFINE_STEPS, REFINED_IMAGES, TRAIN_STEPS, files

FEW, MANY = "few-study", "many-study"


def all_rows(bench):
    rows = {}
    for make in (_starting, _training, _fields, _optimising, _upscaling, _analysis):
        rows |= make(bench)
    return rows


def _after(needs, measure):
    return lambda: (needs(), measure())[1]


def _in_study(bench, study, roles, *arguments, **options):
    return _after(partial(bench.need, study, *roles), partial(bench.call, *arguments, **options))


def _step_row(bench, name, study):
    """A step, in this process and as DVC runs it."""
    return {
        "step": partial(bench.step, name, study),
        "python": _in_study(bench, study, inputs_of(name), calls.step, name, study, count=False),
    }


def _starting(bench):
    return {
        "start: --help": {"cli": partial(bench.command, "hyperinr", "--help", repeats=9)},
        "start: import torch": {
            "python": partial(bench.command, sys.executable, "-c", "import torch", repeats=3)
        },
        "start: upscale a 64 px file": {
            "cli": partial(bench.cli, "upscale 64.png -o out.png --scale 2", repeats=3)
        },
    }


def _training(bench):
    rows = {}
    for folder, count in FILES.items():
        rows[f"prepare: {count:,} files"] = _step_row(bench, "prepare", f"{folder}-study")
    for folder, count in FILES.items():
        study, changes = f"{folder}-study", calls.train_changes(bench.setup, folder)
        command = partial(bench.cli, f"train {study}/data -o trained --set", *changes)
        rows[f"train: {TRAIN_STEPS[folder]} steps, {count:,} images"] = {
            "python": _in_study(bench, study, ["data"], calls.train, folder),
            "cli": _after(partial(bench.need, study, "data"), command),
            "step": partial(bench.step, "train", study),
        }
    del rows[f"train: {TRAIN_STEPS['many']} steps, 10,000 images"]["cli"]  # it only adds the same start-up
    return rows


def _fields(bench):
    call, setup, small = bench.call, bench.setup, bench.setup.small_model
    rows = {
        "encode and render: one 32 px image": {
            "python": partial(call, calls.reconstruct, "few", 1, count=False),
            "served": partial(served.requests, bench, small, ["32.png"], 1),
        },
        "encode and render: one 32 px image, without a renderer": {
            "python": partial(call, calls.reconstruct, "few", 1, False)
        },
        "encode and render: 1,000 images": {
            "python": partial(call, calls.reconstruct, "few", None, count=False),
            "served": lambda: served.requests(bench, small, files(setup.folder / "few"), 1),
        },
        "encode and render: 10,000 images": {
            "python": partial(call, calls.reconstruct, "many", None, count=False)
        },
        "evaluate: 100 test images": {"step": partial(bench.step, "evaluate", FEW)},
    }
    for title, model, path in [
        ("a 32 px file", small, "32.png"),
        ("1.2 megapixels", DEFAULT_ENCODER, "1.2mp.jpg"),
        ("12 megapixels", DEFAULT_ENCODER, "12mp.jpg"),
    ]:
        rows[f"encode: {title}"] = {
            "python": partial(call, calls.encode, model, path),
            "cli": partial(bench.cli, f"encode {path} -o {path}.inr --model", model),
        }
        encoded = partial(_encode_once, bench, model, path)
        rows[f"render: {title}"] = {
            "python": _after(encoded, partial(call, calls.render, path, count=path != "12mp.jpg")),
            "cli": _after(encoded, partial(bench.cli, f"render {path}.inr -o out.png")),
        }
    del rows["encode: 12 megapixels"]["cli"], rows["render: 12 megapixels"]["cli"]
    return rows


def _encode_once(bench, model, path):
    if not (bench.setup.folder / f"{path}.inr").exists():
        bench.call(calls.encode, model, path, count=False)


def _optimising(bench):
    call, setup = bench.call, bench.setup
    steps, few_steps, fit_steps = map(setup.amount, (REFINE_STEPS, 20, 100))

    def refine_small():
        paths = files(setup.folder / "few")[:REFINED_IMAGES]
        return call(calls.refine, setup.small_model, paths, steps)

    rows = {
        f"refine: {REFINE_STEPS} steps, {REFINED_IMAGES} images of 32 px": {
            "python": refine_small,
            "step": partial(bench.step, "refine", FEW),
        },
        "refine: 20 steps, 256 px": {
            "python": partial(call, calls.refine, DEFAULT_ENCODER, ["256.png"], few_steps),
            "cli": partial(
                bench.cli, f"encode 256.png -o out.inr --refine {few_steps} --model {DEFAULT_ENCODER}"
            ),
        },
    }
    for side in (32, 128):
        rows[f"fit: 100 steps, {side} px"] = {
            "python": partial(call, calls.fit, f"{side}.png", fit_steps),
            "cli": partial(bench.cli, f"fit {side}.png -o out.inr --steps {fit_steps}"),
        }
    return rows | {"fit: the study at 32 px, 50 steps": {"step": partial(bench.step, "fit", FEW)}}


def _upscaling(bench):
    call, setup = bench.call, bench.setup
    serve = partial(served.requests, bench, DEFAULT_UPSCALER)
    rows = {
        f"upscale: 128 to 512 px, {name}": {"python": partial(call, calls.enlarge, name)}
        for name in ("photos-clean", DEFAULT_UPSCALER)
    }
    return rows | {
        "upscale: a 64 px file": {
            "python": partial(call, calls.upscale, "64.png"),
            "served": partial(serve, ["64.png"], 2),
        },
        "upscale: 8 clients for a minute": {
            "served": partial(
                served.load, bench, DEFAULT_UPSCALER, ["32.png", "64.png", "128.png", "256.png"]
            )
        },
        "upscale: 1,000 files": {
            "python": partial(bench.command, sys.executable, "-c", calls.UPSCALE_FOLDER, setup.device),
            "cli": partial(bench.cli, "upscale few -o by-command --scale 2"),
        },
        "upscale: 100 test images, scored": {"step": partial(bench.step, "superres", FEW)},
        "upscale: 0.12 megapixels": {"python": partial(call, calls.upscale, "0.12mp.jpg")},
        "upscale: 1.2 megapixels": {
            "python": partial(call, calls.upscale, "1.2mp.jpg"),
            "served": partial(serve, ["1.2mp.jpg"], 2),
        },
        **{
            f"upscale: 12 megapixels to {kind}": {
                "cli": partial(bench.cli, f"upscale 12mp.jpg -o out.{suffix} --scale 2")
            }
            for kind, suffix in [("JPEG", "jpg"), ("PNG", "png")]
        },
    }


def _analysis(bench):
    rows = {
        f"embed: {count:,} files": {
            "python": partial(bench.call, calls.embed, folder, count=folder == "few"),
            "cli": partial(bench.cli, f"embed {folder} -o {folder}.npz --model", bench.setup.small_model),
        }
        for folder, count in FILES.items()
    }
    return rows | {
        "probe: 1,000 images": _step_row(bench, "probe", FEW),
        "probe: 10,000 images": {"python": _step_row(bench, "probe", MANY)["python"]},
        "report: two models": {"step": partial(bench.step, "report", FEW)},
    }
