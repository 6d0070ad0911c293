import subprocess
import sys

import numpy as np
import pytest

import hyperinr
from hyperinr.api.single_settings import single_settings
from hyperinr.data.fingerprint import source_fingerprint
from hyperinr.data.packing import Collection, Entry
from hyperinr.data.prepare import prepare
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.settings.data import SOURCES, DataSettings
from tests.data.folders import fill, numbered


@pytest.fixture
def greys(monkeypatch):
    SOURCES.names()
    monkeypatch.setattr(SOURCES, "_classes", dict(SOURCES._classes))

    @hyperinr.register("greys")
    class Greys(hyperinr.Source):
        path: str | None = None
        step: int = 10
        last: str = "test"
        dtype: str = "uint8"

        def collect(self, scratch):
            splits = ["train", "validation", self.last]
            pixels = [np.full((1, self.size, self.size, 3), n * self.step, self.dtype) for n in range(3)]
            return Collection([Entry(f"grey {n}", split) for n, split in enumerate(splits)], pixels)


def test_a_source_of_ones_own_is_one_class(greys, tmp_path):
    settings = DataSettings(source="greys", size=8, step=7, path=str(tmp_path / "files"))
    data = prepare(DataSettings.model_validate_json(settings.model_dump_json()), tmp_path / "out")
    assert (data.manifest.source, data.names("test")) == ("greys", ["grey 2"])
    assert np.array_equal(data.images("test"), np.full((1, 8, 8, 3), 14))
    fill(tmp_path / "files", numbered(1))
    before = source_fingerprint(settings)
    (tmp_path / "files" / "more.bin").write_text("new")
    assert source_fingerprint(settings) != before


@pytest.mark.parametrize(
    ("keys", "message"),
    [({"dtype": "float32"}, r"grey 0 as .* float32, not .* uint8"), ({"last": "val"}, "the split 'val'")],
)
def test_what_a_source_gives_is_checked(greys, tmp_path, keys, message):
    with pytest.raises(HyperinrError, match=message):
        prepare(DataSettings(source="greys", **keys), tmp_path)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"path": "x"}, "path is not a setting of the demo source, only of celeba, cifar10, folder"),
        ({"source": "celeba", "patches": 4}, "patches is not a setting of the celeba source, only of folder"),
        ({"source": "folder", "path": "x", "pathces": 4}, "did you mean patches"),
        ({"source": "folder", "path": "x", "patches": 0}, "data.patches: .* 1, not 0"),
        ({"source": "folder"}, "data.path: Field required"),
        ({"source": "cifar10", "size": 64}, "data.size: must be 32"),
        ({"size": 129}, "data.size: must be at most 128"),
        ({"source": "mnist"}, "no data source 'mnist'; choose from celeba, cifar10, demo, folder"),
    ],
)
def test_keys_are_checked_by_the_chosen_source(keys, message):
    with pytest.raises(UsageError, match=message):
        DataSettings.parse(keys, "data.")


def test_keys_of_other_sources_are_null():
    demo = DataSettings(source="demo", path=None)
    assert demo == DataSettings() and demo.model_dump() == {"source": "demo", "size": 32, "limit": None}
    assert (demo.path, demo.mode, DataSettings(source="folder", path="x").mode) == (None, None, "patches")
    assert not hasattr(demo, "mdoe")


def test_a_presets_keys_give_way_to_another_source():
    data = single_settings("photos", "faces", ["data.source=celeba"], None)[2]
    assert (data.source, data.path, data.size, data.patches) == ("celeba", "faces", 64, None)


@pytest.mark.parametrize("name", ["celeba", "cifar10", "demo", "folder"])
def test_every_setting_is_explained(name):
    assert [key for key, field in SOURCES.get(name).model_fields.items() if not field.description] == []


def test_cutting_a_folder_imports_no_torch(tmp_path):
    fill(tmp_path / "images", numbered(3))
    script = (
        "import sys; from hyperinr import Source; from hyperinr.data.prepare import *;"
        "prepare(DataSettings(source='folder', path='images', size=8), Path('out'));"
        "print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True, cwd=tmp_path) == "False\n"
