"""The docs' tables of scores, made from the files in benchmarks/results."""

import json
from pathlib import Path

RESULTS = Path(__file__).parent / "results"
PRESETS = {
    "CIFAR-10": ["cifar10-global", "cifar10-features", "cifar10"],
    "CelebA, 64 px": ["celeba-global", "celeba"],
    "CelebA, 128 px": ["celeba-128"],
}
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


def table(*rows):
    return "".join(
        f"| {row} |\n" for row in [rows[0], " | ".join(["---"] * (rows[0].count("|") + 1)), *rows[1:]]
    )


def figure(value, digits=2):
    return "-" if value is None else f"{value:z.{digits}f}"


def hardware(row):
    if row["device"] != "cpu":
        return row["device"].removeprefix("NVIDIA ")
    return "1 core" if row["threads"] == 1 else f"{row['threads']} cores"


def training(row):
    time = f"{row['seconds']:.1f} s" if row["seconds"] < 60 else f"{row['seconds'] / 60:.1f} min"
    return f"{time}, {hardware(row)}"


def one_pass():
    rows = []
    for data, presets in PRESETS.items():
        models = [
            (preset, name, row)
            for preset in presets
            for name, row in sorted(read(preset).items(), key=lambda item: item[1]["psnr"])
        ]
        if reference := read("reference")["one_pass"].get(data):
            rows.append(
                f"{data} | *reference* | `global` | {reference['latent_size']:,} | - | - "
                f"| {' to '.join(map(figure, reference['psnr']))} | {figure(reference.get('ssim'), 4)} "
                f"| {figure(reference.get('lpips'), 4)} | 1"
            )
        for preset, name, row in models:
            is_comparable = reference and reference["latent_size"] == row["latent_size"]
            error = 10 ** ((reference["psnr"][-1] - row["psnr"]) / 10) if is_comparable else None
            rows.append(
                f"{data} | `{preset}`: `{name}` | `{'global' if preset.endswith('global') else 'local'}` "
                f"| {row['latent_size']:,} | {row['parameters']:,} | {training(row)} | **{row['psnr']:.2f}** "
                f"| {row['ssim']:.4f} | {figure(row.get('lpips_alex'), 4)} | {figure(error)}"
            )
    return table(
        "data | preset: model | layout | latent | parameters | training | PSNR | SSIM | LPIPS | error", *rows
    )


def baselines():
    rows = {
        f"{data} | {row['latent_size']:,}": f"{row['pca_psnr']:.2f} | {row['thumbnail_psnr']:.2f}"
        for data, presets in PRESETS.items()
        for row in read(presets[-1]).values()
    }
    return table("data | numbers | PCA | thumbnail", *(" | ".join(row) for row in rows.items()))


def latency():
    gpu, cpu = read("gpu")["latent-384"], read("speed")["rows"]["encode and render: one 32 px image"]
    return table(
        f"*reference* | {hardware(gpu)} | 2 cores",
        f"{read('reference')['latency']} | {gpu['one_image_ms']:.2f} ms "
        f"| {cpu['python']['seconds'] * 1000:.1f} ms",
    )


def probes():
    presets = reversed(PRESETS["CIFAR-10"])
    return {(preset, name): row for preset in presets for name, row in read(f"probe-{preset}").items()}


def accuracy(row, key):
    return "{:.1f} ({:.1f} to {:.1f})".format(
        *(100 * row[f"{key}_{end}"] for end in ("accuracy", "low", "high"))
    )


def probe():
    reference, keys = read("reference")["probe"], ("latent", "untrained", "random", "pca", "pixels")
    return table(
        "preset: model | weights | features | **accuracy** | latent | untrained | random features "
        "| PCA | pixels",
        f"*reference* | - | - | {100 * reference['weights']:.1f} | - | - | - | - "
        f"| {100 * reference['pixels']:.1f}",
        *(
            f"`{preset}`: `{name}` | {row['weight_count']:,} | {row['weights_features']:,} "
            f"| **{accuracy(row, 'weights')}** | {' | '.join(accuracy(row, key) for key in keys)}"
            for (preset, name), row in sorted(probes().items(), key=lambda item: -item[1]["weights_accuracy"])
        ),
    )


def layers():
    return table(
        "model | layer | accuracy | cost of its mean, dB",
        *(
            f"`{name}` | {layer.removeprefix('layer')} | {accuracy(row, layer)} "
            f"| {figure(row['intact_psnr'] - row[f'{layer}_ablated_psnr'])}"
            for (_, name), row in probes().items()
            for layer in (key.removesuffix("_ablated_psnr") for key in row if key.endswith("_ablated_psnr"))
        ),
    )


def feature_term():
    row = read("feature-term")
    return table(
        "cost of the features' mean, dB | share of directions that reach a pixel | accuracy from those alone",
        f"{row['intact_psnr'] - row['ablated_psnr']:.2f} | {row['visible_share']:.0%} "
        f"| {accuracy(row, 'visible')}",
    )


def probe_time():
    row = read("probe-speed")
    return table(
        "images | features | cores | seconds | of them to generate the weights | peak memory",
        f"{row['images']:,} | {row['features']:,} | {row['threads']} | {row['seconds']:.0f} "
        f"| {row['extraction_seconds']:.0f} | {row['peak_gigabytes']:.1f} GB",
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
    reference, bicubic = read("reference")["faces"], read("faces-sr")["faces"]
    rows = [
        f"*reference*, bicubic | - | - | {reference['bicubic_psnr']:.2f} | - "
        f"| {reference['bicubic_lpips']:.4f} | - | - | -",
        f"*reference* | - | - | {reference['psnr']:.2f} "
        f"| {reference['psnr'] - reference['bicubic_psnr']:.2f} "
        f"| {reference['lpips']:.4f} | {reference['bicubic_lpips'] / reference['lpips']:.1f} "
        f"| {reference['psnr_256']:.2f} | {reference['gain_256']:.2f}",
        f"bicubic | - | - | {bicubic['x2_bicubic_psnr']:.2f} | - "
        f"| {bicubic['x2_bicubic_lpips_alex']:.4f} | - "
        f"| {large['bicubic']['psnr']:.2f} | -",
    ]
    for name, row in read("faces-sr").items():
        rows.append(
            f"`{name}` | {row['parameters']:,} | {training(row)} "
            f"| {row['x2_psnr']:.2f} | **{row['x2_gain']:z.2f}** "
            f"| {row['x2_lpips_alex']:.4f} | {row['x2_bicubic_lpips_alex'] / row['x2_lpips_alex']:.1f} "
            f"| {large[name]['psnr']:.2f} | {figure(large[name]['psnr'] - large['bicubic']['psnr'])}"
        )
    return table(
        "model | parameters | training | 128 px | gain | LPIPS | times below bicubic's | 256 px | gain",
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
        cells = [steps["0"], steps["50"], read("reference")["refinement"].get(name)]
        cells += [row.get("adam", {}).get("psnr")]
        cells += [starts[start] for start in ("generated", "base", "scratch")]
        cells += [between.get(key) for key in ("before", "after")]
        rows.append(" | ".join([title, f"{row['weights']:,}", *(figure(cell, 1) for cell in cells)]))
    return table(
        "model | weights | one pass | 50 steps | *reference* | Adam, 50 steps | 10 steps | from base "
        "| from scratch | 2x before | 2x after",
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
    found, reference = read("single-image"), read("reference")["single_image"]
    return table(
        "network | *reference* | last step | best step | MSE | Sobel error | held out | at twice the size",
        *(
            f"{name} | {figure(reference.get(name))} | {row['last']['psnr']:.2f} "
            f"| {row['best']['psnr']:.2f} "
            f"| {row['last']['mse']:.1e} | {row['last']['sobel_mse']:.1e} "
            f"| {row['unseen']['held_out']:.2f} | {row['unseen']['enlarged']:.2f}"
            for name, row in found["methods"].items()
        ),
        f"bicubic | - | - | - | - | - | {found['bicubic']['held_out']:.2f} "
        f"| {found['bicubic']['enlarged']:.2f}",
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


def tables():
    """By the name of the marker that each follows in the docs."""
    makers = [one_pass, baselines, latency, between_pixels, encoder, probe, layers, probe_time, refinement]
    makers += [feature_term, faces, photos, real_files, other_scales, fits, fit_time, study, gpu]
    return {make.__name__: make() for make in makers}
