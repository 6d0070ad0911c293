import os
import subprocess
import sys

from hyperinr.data.fingerprint import source_fingerprint
from hyperinr.settings.data import DataSettings
from tests.data.folders import fill, numbered


def test_it_follows_images_and_labels_and_nothing_else(tmp_path):
    images, table = tmp_path / "images", tmp_path / "table.csv"
    settings = DataSettings(source="folder", path=str(images), labels=str(table))
    fill(images, numbered(2))
    table.write_text("0.png,a")
    seen = [source_fingerprint(settings)]
    (images / "notes.txt").write_text("mine")
    table.write_text("0.png,a")
    assert source_fingerprint(settings) == seen[0]
    for change in (
        lambda: fill(images, ["new/2.png"]),
        lambda: (images / "0.png").rename(images / "new/0.png"),
        lambda: os.utime(images / "1.png", ns=(1, 1)),
        lambda: (images / "1.png").unlink(),
        lambda: table.write_text("0.png,b"),
    ):
        change()
        seen.append(source_fingerprint(settings))
    assert len(set(seen)) == 6


def test_it_imports_nothing_slow():
    script = (
        "import sys; from hyperinr.data.fingerprint import *; source_fingerprint(DataSettings());"
        "print({'torch', 'skimage', 'sklearn', 'boto3'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
