"""An image folder on a real S3 server."""

import pytest

from hyperinr.cli.main import main
from hyperinr.data.fingerprint import source_fingerprint
from hyperinr.data.prepare import prepare
from hyperinr.errors import HyperinrError
from hyperinr.io import s3
from hyperinr.settings.data import DataSettings
from hyperinr.settings.model import ModelSettings
from hyperinr.training.loop import train
from tests.data.folders import contents, fill, fill_pairs, numbered, prepare_folder

pytestmark = pytest.mark.system


def test_it_prepares_to_the_same_bytes_as_its_local_copy(s3_folder, tmp_path):
    images, settings = tmp_path / "images", DataSettings(source="folder", path=s3_folder, size=16)
    with pytest.raises(HyperinrError, match="nothing at"):
        prepare(settings, tmp_path / "empty")

    names = [*numbered(10, "a b/"), "猫/x+y.PNG"]
    fill(images, names, height=20, width=24)
    (images / "labels.csv").write_text("".join(f"{name},{n % 2}\n" for n, name in enumerate(names)), "utf-8")
    for name in [*names, "labels.csv"]:
        s3.upload_file(images / name, f"{s3_folder}/{name}")
    remote = prepare(settings, tmp_path / "remote")
    assert remote.manifest.classes == ["0", "1"]
    assert contents(remote.folder) == contents(prepare_folder(images).folder)

    before = source_fingerprint(settings)
    s3.upload_file(images / "labels.csv", f"{s3_folder}/notes.txt")
    assert source_fingerprint(settings) == before
    s3.upload_file(images / names[0], f"{s3_folder}/{names[1]}")
    assert source_fingerprint(settings) != before


def test_its_pairs_are_prepared_trained_on_and_scored(s3_folder, tmp_path, capsys):
    fill_pairs(tmp_path / "images", numbered(4), inputs="soft/{}", targets="sharp/{}")
    (tmp_path / "images/pairs.csv").write_text("".join(f"soft/{one},sharp/{one}\n" for one in numbered(4)))
    for name in contents(tmp_path / "images"):
        s3.upload_file(tmp_path / "images" / name, f"{s3_folder}/{name}")
    remote = prepare(DataSettings(source="folder", path=s3_folder, size=16), tmp_path / "remote")
    assert remote.pair_scale == 2
    assert contents(remote.folder) == contents(prepare_folder(tmp_path / "images").folder)

    settings = ModelSettings(task="super_resolution", width=8, blocks=1, train={"steps": 2})
    options = {"code_hash": "", "checkpoints": f"{s3_folder}/.checkpoints", "device": "cpu"}
    model, record = train("a", settings, remote, **options)
    assert train("a", settings, remote, **options)[1].seconds == record.seconds  # it was not trained again
    model.save(tmp_path / "model")
    assert main(["evaluate", str(tmp_path / "model"), "--data", s3_folder, "--device", "cpu"]) == 0
    assert "Scale 2, real inputs: 4 images" in capsys.readouterr().out
