"""Keep a run's figures in benchmarks/results, and write the tables of docs/results.md from that folder.

python benchmarks/results.py [PRESET OUTPUTS]     # OUTPUTS is the `outputs` folder of a run of PRESET
"""

import json
import re
import sys
from pathlib import Path

RESULTS = Path(__file__).parent / "results"
PAGE = Path(__file__).parents[1] / "docs" / "results.md"
PRESETS = {"cifar10": "CIFAR-10", "celeba": "CelebA, 64 px", "celeba-128": "CelebA, 128 px"}


def read(path: Path) -> dict:
    return json.loads(path.read_text())


def keep(preset: str, outputs: Path) -> None:
    figures = read(outputs / "evaluate" / "metrics.json")
    for name, row in figures.items():
        record = read(outputs / "models" / name / "training.json")
        row |= {
            key: record[key] for key in ("parameters", "steps", "seconds", "threads", "device", "data_hash")
        }
    (RESULTS / f"{preset}.json").write_text(json.dumps(figures, indent=1) + "\n")


def table(*rows: str) -> str:
    return "".join(
        f"| {row} |\n" for row in [rows[0], " | ".join(["---"] * (rows[0].count("|") + 1)), *rows[1:]]
    )


def reconstruction() -> str:
    rows = []
    for preset, title in PRESETS.items():
        for name, row in sorted(read(RESULTS / f"{preset}.json").items(), key=lambda item: item[1]["psnr"]):
            time = f"{row['seconds']:.1f} s" if row["seconds"] < 60 else f"{row['seconds'] / 60:.1f} min"
            rows.append(
                f"{title} | `{name}` | {row['latent_size']:,} | {row['parameters']:,} | {time} "
                f"| **{row['psnr']:.2f}** | {row['ssim']:.4f} | {row['lpips_alex']:.4f} "
                f"| {row['pca_psnr']:.2f} | {row['thumbnail_psnr']:.2f}"
            )
    return table(
        "data | model | latent | parameters | training | PSNR | SSIM | LPIPS | PCA | thumbnail", *rows
    )


def between_pixels() -> str:
    row = read(RESULTS / "between-pixels.json")
    return table(
        "128 px image from | PSNR",
        f"the field | {row['field_psnr']:.2f}",
        f"bicubic enlargement of its 64 px render | {row['bicubic_psnr']:.2f}",
    )


def shipped() -> str:
    row = read(RESULTS / "shipped.json")
    cases = {"2x": "2x", "2x_jpeg75": "2x, from a JPEG of quality 75", "4x": "4x"}
    return table(
        "model | task | PSNR | bicubic",
        f"`photos` | one pass, RGB | {row['encode']:.2f} | -",
        *(
            f"`photos-sr` | {title} | {row[f'{case}_model']:.2f} | {row[f'{case}_bicubic']:.2f}"
            for case, title in cases.items()
        ),
    )


def main() -> None:
    if len(sys.argv) == 3:
        keep(sys.argv[1], Path(sys.argv[2]))
    text = PAGE.read_text()
    for make in (reconstruction, between_pixels, shipped):
        marker = f"<!-- {make.__name__} -->\n"
        text = re.sub(rf"{marker}(\|.*\n)*", marker + make(), text)
    PAGE.write_text(text)


if __name__ == "__main__":
    main()
