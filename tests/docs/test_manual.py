"""The manual against the product."""

import re
from pathlib import Path
from typing import get_args

import pytest
from pydantic_core import to_jsonable_python
from ruamel.yaml import YAML

from hyperinr.cli.main import COMMANDS
from hyperinr.pipeline.params import Settings, preset_names
from hyperinr.settings.section import Section

ROOT = Path(__file__).parents[2]
SETTINGS = (ROOT / "docs" / "settings.md").read_text()
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def defaults(section, prefix=""):
    for name, field in section.model_fields.items():
        is_named = name == "models"
        kind = get_args(field.annotation)[1] if is_named else field.annotation
        if Section in getattr(kind, "__mro__", ()):
            yield from defaults(kind, f"{prefix}{name}.{'NAME.' * is_named}")
        else:
            yield prefix + name, to_jsonable_python(field.get_default(call_default_factory=True))


def test_the_settings_page_has_every_setting_with_its_default():
    documented, yaml = {}, YAML(typ="safe", pure=True)
    for prefix, table in re.findall(r"^\| (?:key|`(\S+)`) \| default \|.*\n((?:\|.*\n)+)", SETTINGS, re.M):
        for key, default in re.findall(r"^\| `(\S+)` \| `(.*?)` \|", table, re.M):
            for pod in ("train", "analysis", "other"):
                documented.setdefault(prefix.replace("POD", pod) + key, yaml.load(default))
    assert documented == dict(defaults(Settings))
    assert Settings.model_validate(yaml.load(re.search(r"```yaml\n(.*?)```", SETTINGS, re.S)[1])).models


def test_every_preset_and_command_is_listed():
    assert [name for name in preset_names() if f"`{name}`" not in SETTINGS] == []
    listed = re.findall(r"^\| `hyperinr (\w+)", (ROOT / "docs" / "cli.md").read_text(), re.M)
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
    from score_tables import tables

    pages = "".join((root / "docs" / f"{page}.md").read_text() for page in ("results", "speed"))

    assert [name for name, table in tables().items() if f"<!-- {name} -->\n{table}" not in pages] == []
