"""The docs' tables of scores, made from the files in benchmarks/results."""

import json
from pathlib import Path
from statistics import fmean, stdev

from timing.tables import table

from hyperinr.metrics.rates import bd_rate

RESULTS = Path(__file__).parent / "results"
BACKBONES = {"siren": "SIREN", "fourier": "Fourier", "relu": "ReLU"}


def read(name):
    return json.loads((RESULTS / f"{name}.json").read_text())


def show(value, style=".2f"):
    return "-" if value is None else format(value, f"z{style}")


def one_pass():
    def row(preset, name):
        train, score = (read(preset)[name][study] for study in ("train", "evaluate"))
        sizes = f"{score['latent_size']:,.0f}", show(train["seconds"] / 60, ".1f")
        decibels = show(train["start_psnr"]), f"**{score['psnr']:.2f}**", show(score["pca_psnr"])
        return [f"`{preset}` {name}", *sizes, *decibels, *others(score["ssim"], score.get("lpips_alex"))]

    def reference(data):
        quoted = read("reference")["one_pass"][data]
        decibels = "-", "–".join(map(show, quoted["psnr"])), "-"  # noqa: RUF001
        scores = others(quoted.get("ssim"), quoted.get("lpips"))
        return [f"*reference*, {data}", f"{quoted['latent_size']:,}", "-", *decibels, *scores]

    def others(*values):
        return [show(value, ".4f") for value in values]

    return table(
        ["model", "latent", "minutes", "untrained", "PSNR", "PCA", "SSIM", "LPIPS"],
        [
            reference("CIFAR-10"),
            row("cifar10-global", "siren"),
            row("cifar10", "latent-384"),
            reference("CelebA"),
            *(row("celeba-global", name) for name in BACKBONES),
            row("celeba", "latent-1024"),
        ],
    )


def curves():
    runs, rows = read("cifar10-comparisons"), []
    for kind, title in BACKBONES.items():
        seeds = [row["train"]["curve"] for name, row in runs.items() if name.startswith(f"backbones-{kind}")]
        points = list(zip(*seeds, strict=True))[1::2]
        rows.append([title, *(f"{fmean(point):.1f}±{stdev(point):.1f}" for point in points)])
    return table(["backbone", "25%", "50%", "75%", "100%"], rows)


def refinement():
    rows = []
    for name, title in BACKBONES.items():
        row = read("celeba-global")[name]["refine"]
        keys = "psnr", "between_psnr", "compared_psnr", "adam_psnr_at_equal_seconds", "base_psnr"
        rows.append([title, show(read("reference")["refinement"][name]), *(show(row[key]) for key in keys)])
    return table(
        ["backbone", "*reference*", "32 faces", "between pixels", "6 faces", "Adam", "from base"], rows
    )


def probe():
    keys = "weights", "untrained", "convolved", "activations", "latent", "pixels"
    rows = {"*reference*": {f"{key}_accuracy": value for key, value in read("reference")["probe"].items()}}
    for preset in "cifar10-probe", "cifar10-global", "cifar10-features":
        rows |= {f"`{preset}`": row["probe"] for row in read(preset).values()}
    return table(
        ["preset", "weights", "untrained", "random convolutions", "activations", "latent", "pixels"],
        [[name, *(show(row.get(f"{key}_accuracy"), ".1%") for key in keys)] for name, row in rows.items()],
    )


def faces():
    quoted = read("reference")["faces"]
    rows = {"*reference*": [quoted[key] for key in ("psnr", "bicubic_psnr", "lpips", "bicubic_lpips")]}
    for name, row in read("faces-sr").items():
        keys = "psnr", "bicubic_psnr", "lpips_alex", "bicubic_lpips_alex"
        rows[f"`{name}`"] = [row["superres"][f"x2_{key}"] for key in keys]
    return table(
        ["model", "PSNR", "over bicubic", "LPIPS", "times below bicubic's"],
        [
            [name, show(psnr), show(psnr - bicubic), show(lpips, ".4f"), show(blurred / lpips, ".1f")]
            for name, (psnr, bicubic, lpips, blurred) in rows.items()
        ],
    )


def single_image():
    found, quoted = read("single-image")["single-image study"], read("reference")["single_image"]
    return table(
        ["network", "*reference*", "best step", "held out"],
        [
            [name, show(quoted.get(name)), *(show(row.get(key)) for key in ("best_psnr", "held_out_psnr"))]
            for name in ("SIREN", "Fourier", "FFSiren", "bicubic")
            for row in [found[name.lower()]]
        ],
    )


def compression():
    curves = {name: (row["bits_per_pixel"], row["psnr"]) for name, row in read("kodak").items()}
    names = sorted(curves, key=lambda name: -bd_rate(curves[name], curves["BPG"]))
    return table(
        ["against", *names],
        [
            [anchor, *(f"{bd_rate(curves[name], curves[anchor]):+z.1%}" for name in names)]
            for anchor in ("BPG", "JPEG")
        ],
    )


def photos():
    found = read("super-resolution")
    trials = {f"{name} {scale}x": found[name][f"x{scale}"] for name in ("Set5", "Set14") for scale in (2, 4)}
    trials["Set14 2x, JPEG 75"] = found["Set14"]["x2_jpeg75"]
    methods = "photos-sr", "photos-clean", "bicubic"
    return table(
        ["model", *trials], [[name, *(show(row[name]) for row in trials.values())] for name in methods]
    )


def gpu():
    return table(
        ["seconds of training", "test PSNR", "one image, `renderer`", "one image, eager", "images a second"],
        [
            [
                show(row["seconds"], ".0f"),
                show(row["psnr"]),
                f"{row['one_image_ms']:.2f} ms",
                f"{row['one_image_eager_ms']:.1f} ms",
                f"{row['images_per_second']:,.0f}",
            ]
            for row in read("gpu").values()
        ],
    )


def tables():
    """By the name of the marker that each follows in the docs."""
    makers = one_pass, curves, refinement, probe, faces, single_image, compression, photos, gpu
    return {make.__name__: make() for make in makers}
