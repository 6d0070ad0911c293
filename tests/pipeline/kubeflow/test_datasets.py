import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperinr.errors import HyperinrError, UsageError
from hyperinr.pipeline.kubeflow.datasets import StoredData

NAMES = st.sampled_from(["manifest.json", "train.npy", "a b.txt", "猫/ü.npy", "deep/er/file"])


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def read(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.dictionaries(NAMES, st.binary(max_size=8), min_size=1))
def test_what_is_stored_comes_back_under_the_hash_that_dvc_gives(files):
    from dvc_data.hashfile.tree import Tree

    with tempfile.TemporaryDirectory() as scratch:
        stored = StoredData.store(write(Path(scratch, "data"), files), f"{scratch}/remote")
        stored.fetch(Path(scratch, "copy"))
        assert read(Path(scratch, "copy")) == files
        (listing,) = Path(scratch, "remote").rglob("*.dir")
        tree = Tree.from_list(json.loads(listing.read_bytes()), hash_name="md5")
        tree.digest()
        assert tree.oid == stored.hash


@pytest.mark.parametrize("damaged", [b"pixels", b"relpath"])
def test_a_damaged_file_or_listing_is_refused(tmp_path, damaged):
    stored = StoredData.store(write(tmp_path / "data", {"train.npy": b"pixels"}), str(tmp_path / "remote"))
    for name, content in read(tmp_path / "remote").items():
        write(tmp_path / "remote", {name: content.replace(damaged, damaged.upper())})
    with pytest.raises(HyperinrError, match="does not match its hash"):
        stored.fetch(tmp_path / "copy")


@pytest.mark.parametrize(
    ("remote", "digest"), [("s3://b", "FILL-IN"), ("s3://b", "0" * 32), ("", "0" * 32 + ".dir")]
)
def test_a_mistyped_location_is_refused(remote, digest):
    with pytest.raises(UsageError, match=r"as in dvc\.lock"):
        StoredData(remote, digest)
