import sys

import pytest

from hyperinr import plugins
from hyperinr.errors import UsageError
from hyperinr.pipeline.imports import plugin_files, source_files

REGISTERS = "import hyperinr\n@hyperinr.register('x')\nclass X: ...\n"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(plugins, "FOLDERS", [tmp_path])

    def write_files(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    return write_files


@pytest.mark.parametrize(
    ("text", "reached"),
    [
        ("import numpy, json", set()),
        ("import lab.sub.deep", {"lab/sub/deep.py"}),
        ("from . import near", {"lab/near.py"}),
        ("def later():\n    from .sub.deep import value", {"lab/sub/deep.py"}),
        ("import beside as other", {"beside.py"}),
        ("import importlib\nimportlib.import_module('lab.near')", {"lab/near.py"}),
        ("from importlib import import_module\nimport_module('.near', __package__)", {"lab/near.py"}),
        ("__import__(f'lab.sub.{input()}')", {"lab/sub/deep.py"}),
        ("if TYPE_CHECKING:\n    import beside", set()),
    ],
)
def test_every_kind_of_import_is_followed(write, text, reached):
    write({"lab/main.py": text, "lab/__init__.py": "from . import constants", "lab/main.json": "{}"})
    write(dict.fromkeys(["lab/constants.py", "lab/near.py", "lab/sub/deep.py", "beside.py"], ""))

    always = {"lab/main.py", "lab/main.json", "lab/__init__.py", "lab/constants.py"}
    assert set(source_files(["lab.main"])) == always | reached


def test_the_api_is_followed_as_far_as_it_is_used(write):
    write({"own.py": "import hyperinr\nhyperinr.refine()"})
    files = source_files(["own"])
    assert "hyperinr/fitting/refinement.py" in files and "hyperinr/training/loop.py" not in files


def test_parts_in_one_package_are_hashed_apart_but_travel_together(write):
    write(
        {"lab/__init__.py": "from . import wave, study", "lab/wave.py": REGISTERS, "lab/study.py": REGISTERS}
    )
    assert "lab/study.py" not in source_files(["lab.wave"])
    assert set(plugin_files(["lab.wave"])) == {"lab/__init__.py", "lab/wave.py", "lab/study.py"}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("json", "", "has the name of another module"),
        ("needy", "import absent_library", "needs absent_library"),
    ],
)
def test_a_plugin_that_cannot_be_imported_is_refused_with_the_cause(write, tmp_path, name, text, message):
    assert "json" in sys.modules
    write({f"{name}.py": text})
    with pytest.raises(UsageError, match=message):
        plugins.import_plugins([name], [tmp_path])
