"""Keep a run's figures in benchmarks/results, and write the docs' tables of scores from that folder.

python benchmarks/results.py [PRESET OUTPUTS]     # OUTPUTS is the `outputs` folder of a run of PRESET
"""

import json
import sys
from pathlib import Path

from score_tables import RESULTS, tables
from timing.tables import fill

DOCS = Path(__file__).parents[1] / "docs"
RECORDED = ("parameters", "steps", "seconds", "threads", "device", "data_hash")


def keep(preset, outputs):
    def read(name):
        return json.loads((outputs / name).read_text()) if (outputs / name).exists() else {}

    figures = read("evaluate/metrics.json") | read("superres/metrics.json")
    for name, row in figures.items():
        row |= {key: read(f"models/{name}/training.json")[key] for key in RECORDED}
    if preset == "single-image":
        figures = read("fit/results.json")
        for row in figures["methods"].values():
            del row["curve"]
    for name, kept in (preset, figures), (f"probe-{preset}", read("probe/metrics.json")):
        if kept:
            (RESULTS / f"{name}.json").write_text(json.dumps(kept, indent=1) + "\n")


def main():
    if len(sys.argv) == 3:
        keep(sys.argv[1], Path(sys.argv[2]))
    for page in DOCS / "results.md", DOCS / "speed.md":
        page.write_text(fill(page.read_text(), tables()))


if __name__ == "__main__":
    main()
