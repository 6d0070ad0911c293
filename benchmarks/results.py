"""Keep a run's figures in benchmarks/results, and write the docs' tables of scores from that folder.

python benchmarks/results.py [PRESET PROJECT]     # PROJECT is the folder in which `dvc repro` ran PRESET
"""

import json
import sys
from pathlib import Path

from score_tables import RESULTS, tables
from timing.tables import fill

DOCS = Path(__file__).parents[1] / "docs"
PAGES = [DOCS / f"{name}.md" for name in ("results", "speed", "compression")]


def keep(name, figures):
    (RESULTS / f"{name}.json").write_text(json.dumps(figures, indent=1) + "\n")


def figures_of(project):
    """By model and study, with each model's curve and its score before training."""
    figures = json.loads((project / "reports" / "figures.json").read_text())
    for path in (project / "outputs" / "models").rglob("training.json"):
        record = json.loads(path.read_text())
        figures[path.parent.name]["train"] |= {
            "start_psnr": record["start_psnr"],
            "curve": [round(point["validation_psnr"], 2) for point in record["history"]],
        }
    return figures


def main():
    if len(sys.argv) == 3:
        keep(sys.argv[1], figures_of(Path(sys.argv[2])))
    for page in PAGES:
        page.write_text(fill(page.read_text(), tables()))


if __name__ == "__main__":
    main()
