"""The manual against the product."""

import re
import runpy
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from hyperinr.cli.main import COMMANDS
from hyperinr.pipeline.params import Settings, preset_names

ROOT = Path(__file__).parents[2]
SETTINGS = (ROOT / "docs" / "settings.md").read_text()
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_the_settings_page_is_what_the_code_gives():
    assert runpy.run_path(ROOT / "docs" / "make_settings.py")["page"]() == SETTINGS
    assert Settings.parse(YAML(typ="safe").load(re.search(r"```yaml\n(.*?)```", SETTINGS, re.S)[1])).models


def test_every_preset_and_command_is_listed():
    assert [name for name in preset_names() if f"`{name}`" not in SETTINGS] == []
    listed = set(re.findall(r"`hyperinr ([a-z]+)", (ROOT / "docs" / "cli.md").read_text()))
    assert sorted(listed) == sorted(COMMANDS)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_its_heading(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_tables_of_results_are_those_that_the_metric_files_give(monkeypatch):
    root = Path(__file__).parents[2]
    monkeypatch.syspath_prepend(root / "benchmarks")
    from results import PAGES
    from score_tables import tables

    pages = "".join(page.read_text() for page in PAGES)

    assert [name for name, table in tables().items() if f"<!-- {name} -->\n{table}" not in pages] == []
