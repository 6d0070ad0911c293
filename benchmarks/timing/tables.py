"""The figures as Markdown tables. A line whose figures were not measured is left out."""

import re

TITLES = {"python": "Python", "cli": "command", "step": "step", "served": "served"}
INTERFACES = list(TITLES)
SHOWN_WAYS = "python", "cli", "served"
SHOWN = {  # results/speed.json has the other rows, and the pipeline's steps
    "start: --help",
    "start: import torch",
    "prepare: 10,000 files",
    "train: 96 steps, 10,000 images",
    "encode and render: one 32 px image",
    "encode and render: one 32 px image, without a renderer",
    "encode and render: 1,000 images",
    "encode: 1.2 megapixels",
    "render: 1.2 megapixels",
    "encode: 12 megapixels",
    "render: 12 megapixels",
    "refine: 20 steps, 256 px",
    "fit: 100 steps, 128 px",
    "upscale: a 64 px file",
    "upscale: 8 clients for a minute",
    "upscale: 1,000 files",
    "upscale: 1.2 megapixels",
    "upscale: 12 megapixels to JPEG",
    "embed: 10,000 files",
}


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def duration(seconds):
    return f"{number(seconds * 1000)} ms" if seconds < 1 else f"{number(seconds)} s"


def cell(figures):
    parts = [duration(figures["seconds"])]
    parts += [f"{figures['peak_mb']:,.0f} MB"] if "peak_mb" in figures else []
    parts += [f"+{figures['added_mb']:,.0f} MB"] if "added_mb" in figures else []
    return ", ".join(parts + ([f"{figures['psnr']:.1f} dB"] if "psnr" in figures else []))


def table(header, lines):
    first, *others = (f"| {' | '.join(line)} |\n" for line in [header, *lines])
    return "".join([first, "|---" * len(header) + "|\n", *others])


def _features(rows):
    lines = []
    for name, row in rows.items():
        if name in SHOWN:
            lines.append(
                [name, *(cell(row[interface]) if interface in row else "" for interface in SHOWN_WAYS)]
            )
    return table(["job", *(TITLES[interface] for interface in SHOWN_WAYS)], lines)


def make(results):
    return {"features": _features(results["rows"])}


def fill(page, tables):
    """Replace the table under each `<!-- name -->`."""
    for name, table in tables.items():
        page = re.sub(rf"(<!-- {name} -->\n)(\|.*\n)*", lambda found, table=table: found[1] + table, page)
    return page
