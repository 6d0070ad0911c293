"""docs/experiments.md, with its own commands and settings but a smoke run's budget. One project, in order."""

import csv
import json
import re
from pathlib import Path

import pytest

from tests.pipeline.test_dvc import dvc
from tests.system import processes

pytestmark = pytest.mark.system

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "experiments.md").read_text()
SMOKE = {
    "source: demo": "source: demo, limit: 128",
    "[24, 48, 96]": "[48, 96]",
    "steps: 300, seed: [0, 1, 2]": "steps: 2, batch_size: 4, seed: [0, 1]",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    checkout = tmp_path_factory.mktemp("checkout")
    (checkout / "examples").symlink_to(ROOT / "examples")
    script = "set -e\n"
    for language, text in re.findall(r"```(\w+)\n(.*?)```", PAGE, re.S):
        script += text if language == "sh" else f"cat > params.yaml <<'END'\n{text}END\n"
    for full, small in SMOKE.items():
        assert full in script
        script = script.replace(full, small)
    processes.run(["bash", "-c", script], cwd=checkout)
    return checkout / "paper"


def test_the_page_leads_to_a_table_with_intervals_and_a_figure(project):
    reports = project / "reports"
    named = re.findall(r"`((?:tables|charts)/\S+)`", PAGE)
    assert len(named) == 4 and all((reports / name).stat().st_size for name in named)
    assert (project / re.search(r"`(outputs/\S+)`", PAGE)[1] / "model.safetensors").is_file()

    with (reports / "tables" / "reconstruction.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["latent"]]
    figures = json.loads((reports / "figures.json").read_text())
    seeds = [figures[f"inr-gaussian-sigma0p5-latent48-seed{seed}"]["evaluate"]["psnr"] for seed in (0, 1)]
    (row,) = [row for row in rows if row["latent"] == "48" and "gaussian" in str(row)]
    assert len(rows) == 4 and seeds[0] != seeds[1]
    assert float(row["PSNR (dB)"]) == pytest.approx(sum(seeds) / 2, abs=0.006)
    assert r"\pm" in (reports / "tables" / "reconstruction.tex").read_text()


def test_a_clone_trains_only_a_new_seed_and_drops_what_was_removed(project, tmp_path):
    dvc(project, "remote", "add", "--default", "shared", tmp_path / "remote")
    dvc(project, "push")
    author = "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false"
    for command in ("add --all", f"{author} commit -m run", f"clone . {tmp_path / 'clone'}"):
        processes.run(["git", *command.split()], cwd=project)
    dvc(clone := tmp_path / "clone", "pull")
    params = (clone / "params.yaml").read_text()
    (clone / "params.yaml").write_text(params.replace("[0, 1]", "[1, 2]").replace("[48, 96]", "[48]"))

    assert "training 2 of its 4 models" in dvc(clone, "repro", "report")
    assert {
        name for name in json.loads((clone / "reports" / "figures.json").read_text()) if "seed" in name
    } == {f"inr-{kind}-latent48-seed{seed}" for kind in ("siren", "gaussian-sigma0p5") for seed in (1, 2)}
    kept = "outputs/models/inr/inr-siren-latent48-seed1/training.json"
    assert (clone / kept).read_bytes() == (project / kept).read_bytes()
