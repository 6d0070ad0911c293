"""The figures as Markdown tables. A line whose figures were not measured is left out."""

import re
from contextlib import suppress

TITLES = {"python": "Python", "cli": "command", "step": "step", "served": "served"}
INTERFACES = list(TITLES)
LOAD, PEER = "upscale: 8 clients for a minute", "upscale: 128 to 512 px, peer"
TENFOLD = {
    "the pixels": [
        ("encode", "1.2 megapixels", "12 megapixels"),
        ("render", "1.2 megapixels", "12 megapixels"),
        ("upscale", "0.12 megapixels", "1.2 megapixels"),
    ],
    "the images": [
        ("encode and render", "1,000 images", "10,000 images"),
        ("prepare", "1,000 files", "10,000 files"),
        ("embed", "1,000 files", "10,000 files"),
        ("probe", "1,000 images", "10,000 images"),
    ],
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


def _table(header, lines):
    return "".join(f"| {' | '.join(line)} |\n" for line in [header, ["---"] * len(header), *lines])


def _headlines(rows):
    def seconds(name, interface="python"):
        return rows[name][interface]["seconds"]

    lines = []

    def add(title, text):
        with suppress(KeyError):
            lines.append([title, text()])

    def ratio(title, above, below, times=1):
        add(title, lambda: f"{number(times * seconds(*above) / seconds(*below))} times")

    one, batches, folder = (
        "encode and render: one 32 px image",
        "encode and render: 1,000 images",
        "upscale: 1,000 files",
    )
    add(
        "one 32 px image, encoded and rendered",
        lambda: f"{duration(seconds(one))} (`{rows[one]['python']['model']}`)",
    )
    add("the same in batches, for each image", lambda: duration(seconds(batches) / 1000))
    ratio("speed in batches, over one image at a time", (one,), (batches,), 1000)
    ratio(
        "time of `upscale` on a small file, over `import torch`",
        ("start: upscale a 64 px file", "cli"),
        ("start: import torch",),
    )
    ratio("time of `upscale` on 1,000 files, over a loop with the API", (folder, "cli"), (folder,))
    for what, pairs in TENFOLD.items():
        for feature, small, large in pairs:
            ratio(f"time to {feature} ten times {what}", (f"{feature}: {large}",), (f"{feature}: {small}",))
    return _table(["job", "measured"], lines)


def _features(rows):
    lines = []
    for name, row in rows.items():
        share = row.get("python", {}).get("matrix_share")
        cells = [cell(row[interface]) if interface in row else "" for interface in INTERFACES]
        lines += [[*name.split(": "), *cells, f"{share:.0%}" if share else ""]] * (name not in (LOAD, PEER))
    return _table(["feature", "input", *TITLES.values(), "matrix rate"], lines)


def _load(rows):
    header = ["requests", "errors", "a second", "median wait", "99th percentile", "MB, every 10 s"]
    if not (load := rows.get(LOAD, {}).get("served")):
        return _table(header, [])
    counts = [f"{load['requests']:,}", str(len(load["errors"])), number(load["requests"] / load["duration"])]
    waits = [duration(load[key]) for key in ("seconds", "slowest_percent_seconds")]
    return _table(header, [[*counts, *waits, ", ".join(f"{size:.0f}" for size in load["memory_mb"])]])


def _peer(rows):
    peer = rows.get(PEER, {}).get("python")
    return _table(
        ["peer", "128 to 512 px", "settings"], [[peer["name"], cell(peer), peer["settings"]]] if peer else []
    )


def make(results):
    rows, machine = results["rows"], results["machine"]
    hardware = [
        machine["processor"],
        str(machine["threads"]),
        machine["torch"],
        number(machine["matrix_rate"] / 1e9),
    ]
    return {
        "machine": _table(["processor", "threads", "torch", "float32 matrix rate, GFLOP/s"], [hardware]),
        **{make.__name__.lstrip("_"): make(rows) for make in (_headlines, _features, _load, _peer)},
    }


def fill(page, tables):
    """Replace the table under each `<!-- name -->`."""
    for name, table in tables.items():
        page = re.sub(rf"(<!-- {name} -->\n)(\|.*\n)*", lambda found, table=table: found[1] + table, page)
    return page
