"""Keep a run's figures in benchmarks/results, and write the docs' tables of scores from that folder.

python benchmarks/results.py [PRESET OUTPUTS]     # OUTPUTS is the `outputs` folder of a run of PRESET
"""

import json
import sys
from pathlib import Path

from timing.tables import fill

RESULTS = Path(__file__).parent / "results"
DOCS = Path(__file__).parents[1] / "docs"
PRESETS = {
    "cifar10": "CIFAR-10",
    "celeba": "CelebA, 64 px",
    "celeba-128": "CelebA, 128 px",
}
GLOBAL_PRESETS = {"cifar10-global": "CIFAR-10", "celeba-global": "CelebA, 64 px"}
RECORDED = ("parameters", "steps", "seconds", "threads", "device", "data_hash")
REAL_FILES = {
    "jpeg75": "JPEG, quality 75",
    "jpeg90": "JPEG, quality 90",
    "noise3": "noise of 3/255",
    "box": "box",
    "bilinear": "bilinear",
    "lanczos": "Lanczos",
}


def read(name):
    return json.loads((RESULTS / f"{name}.json").read_text())


def keep(preset, outputs):
    figures = {}
    for path in outputs / "evaluate" / "metrics.json", outputs / "superres" / "metrics.json":
        figures |= json.loads(path.read_text()) if path.exists() else {}
    for name, row in figures.items():
        record = json.loads((outputs / "models" / name / "training.json").read_text())
        row |= {key: record[key] for key in RECORDED}
    if preset == "single-image":
        figures = json.loads((outputs / "fit" / "results.json").read_text())
        for row in figures["methods"].values():
            del row["curve"]
    (RESULTS / f"{preset}.json").write_text(json.dumps(figures, indent=1) + "\n")


def table(*rows):
    return "".join(
        f"| {row} |\n" for row in [rows[0], " | ".join(["---"] * (rows[0].count("|") + 1)), *rows[1:]]
    )


def figure(value, digits=2):
    return "-" if value is None else f"{value:z.{digits}f}"


def training(row):
    time = f"{row['seconds']:.1f} s" if row["seconds"] < 60 else f"{row['seconds'] / 60:.1f} min"
    return time if row["device"] == "cpu" else f"{time}, {row['device'].removeprefix('NVIDIA ')}"


def one_pass(presets):
    return table(
        "data | model | latent | parameters | training | PSNR | SSIM | LPIPS | PCA | thumbnail",
        *(
            f"{title} | `{name}` | {row['latent_size']:,} | {row['parameters']:,} | {training(row)} "
            f"| **{row['psnr']:.2f}** | {row['ssim']:.4f} | {figure(row.get('lpips_alex'), 4)} "
            f"| {row['pca_psnr']:.2f} | {row['thumbnail_psnr']:.2f}"
            for preset, title in presets.items()
            for name, row in sorted(read(preset).items(), key=lambda item: item[1]["psnr"])
        ),
    )


def between_pixels():
    row = read("between-pixels")
    return table(
        "128 px image from | PSNR",
        f"the field | {row['field_psnr']:.2f}",
        f"bicubic enlargement of its 64 px render | {row['bicubic_psnr']:.2f}",
    )


def encoder():
    return table("model | PSNR", f"`photos` | {read('shipped')['encode']:.2f}")


def enlargements(name, rows):
    """A table from a file of `super_resolution.py`; `rows` are titles by folder and label."""
    folders = read(name)["folders"]
    found = {title: folders[folder][label] for (folder, label), title in rows.items()}
    methods = list(next(iter(found.values())))
    return table(
        " | ".join(["input", *(one if one in ("bicubic", "lanczos") else f"`{one}`" for one in methods)]),
        *(
            " | ".join([title, *(figure(row[one]["psnr"]) for one in methods)])
            for title, row in found.items()
        ),
    )


def photos():
    rows = {
        (folder, f"x{scale}"): f"{folder}, {scale}x" for folder in ("Set5", "Set14") for scale in (2, 3, 4)
    }
    return enlargements("super-resolution", rows)


def real_files():
    return enlargements(
        "super-resolution", {("Set14", f"x2_{key}"): title for key, title in REAL_FILES.items()}
    )


def other_scales():
    labels = [label for label in read("super-resolution")["folders"]["Set14"] if label[0] == "x"]
    others = [label for label in labels if "_" not in label and label not in ("x2", "x3", "x4")]
    return enlargements("super-resolution", {("Set14", label): f"scale {label[1:]}" for label in others})


def faces():
    large = read("faces-256")["folders"]["FFHQ"]["x4"]
    rows = []
    for name, row in read("faces-sr").items():
        gain_256 = large[name]["psnr"] - large["bicubic"]["psnr"] if name in large else None
        rows.append(
            f"`{name}` | {row['parameters']:,} | {training(row)} "
            f"| {row['x2_psnr']:.2f} | **{row['x2_gain']:z.2f}** "
            f"| {row['x2_lpips_alex']:.4f} | {row['x2_bicubic_lpips_alex'] / row['x2_lpips_alex']:.1f} "
            f"| {figure(gain_256)}"
        )
    return table(
        "model | parameters | training | 128 px | gain | LPIPS | times below bicubic's | gain at 256 px",
        *rows,
    )


def refinement():
    rows = []
    for name, title in [
        ("cifar-siren", "CIFAR-10, `global` SIREN"),
        ("celeba-siren", "CelebA, `global` SIREN"),
        ("celeba-fourier", "CelebA, `global` Fourier"),
        ("celeba-relu", "CelebA, `global` ReLU"),
        ("photos", "CelebA, `photos` (`local`)"),
    ]:
        row = read(f"refinement-{name}")
        steps, starts, between = row["psnr_by_step"], row["starts_10_steps"], row.get("between", {})
        cells = [steps["0"], steps["50"], row.get("adam", {}).get("psnr")]
        cells += [starts[start] for start in ("generated", "base", "scratch")]
        cells += [between.get(key) for key in ("before", "after")]
        rows.append(" | ".join([title, f"{row['weights']:,}", *(figure(cell, 1) for cell in cells)]))
    return table(
        "model | weights | one pass | 50 steps | Adam, 50 steps | 10 steps | from base | from scratch "
        "| 2x before | 2x after",
        *rows,
    )


def fits():
    found = {"cameraman": read("fitting"), **read("fitting-others")}
    return table(
        "image | size | parameters | fitted pixels | at twice the size | bicubic",
        *(
            f"{name.replace('_', ' ')} | {row['shape'][2]}x{row['shape'][1]} "
            f"{'grey' if row['shape'][0] == 1 else 'colour'} "
            f"| {row['parameters']:,} | {row['psnr']:.1f} | {figure(row.get('enlarged_psnr'))} "
            f"| {figure(row.get('bicubic_psnr'))}"
            for name, row in found.items()
            if isinstance(row, dict)
        ),
    )


def fit_time():
    row = read("fitting")
    return table(
        "whole fit | to 51.83 dB | 500 full-batch Adam steps | times sooner",
        f"{row['seconds']:.1f} s | {row['seconds_to_reference']:.1f} s | {row['adam_seconds']:.0f} s "
        f"| {row['times_sooner']:.0f}",
    )


def study():
    found = read("single-image")
    return table(
        "network | last step | best step | MSE | Sobel error | held out | at twice the size",
        *(
            f"{name} | {row['last']['psnr']:.2f} | {row['best']['psnr']:.2f} | {row['last']['mse']:.1e} "
            f"| {row['last']['sobel_mse']:.1e} "
            f"| {row['unseen']['held_out']:.2f} | {row['unseen']['enlarged']:.2f}"
            for name, row in found["methods"].items()
        ),
        f"bicubic | - | - | - | - | {found['bicubic']['held_out']:.2f} | {found['bicubic']['enlarged']:.2f}",
    )


def gpu():
    return table(
        "model | parameters | training | steps | test PSNR | one image, `renderer` | one image, eager "
        "| images a second, in batches of 1,024",
        *(
            f"`{name}` | {row['parameters']:,} | {training(row)} | {row['steps']:,} | **{row['psnr']:.2f}** "
            f"| {row['one_image_ms']:.2f} ms | {row['one_image_eager_ms']:.1f} ms "
            f"| {row['images_per_second']:,.0f}"
            for name, row in read("gpu").items()
        ),
    )


def main():
    if len(sys.argv) == 3:
        keep(sys.argv[1], Path(sys.argv[2]))
    makers = (
        between_pixels,
        encoder,
        photos,
        real_files,
        other_scales,
        faces,
        refinement,
        fits,
        fit_time,
        study,
        gpu,
    )
    tables = {make.__name__: make() for make in makers}
    tables |= {"local": one_pass(PRESETS), "global": one_pass(GLOBAL_PRESETS)}
    for page in DOCS / "results.md", DOCS / "speed.md":
        page.write_text(fill(page.read_text(), tables))


if __name__ == "__main__":
    main()
