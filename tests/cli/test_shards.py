"""`--shard I/N` splits a folder job."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from hyperinr.io import s3
from hyperinr.io.images.folders import IMAGE_SUFFIXES
from hyperinr.io.jobs.naming import png_name
from hyperinr.io.jobs.plans import Shard, plan_outputs
from hyperinr.io.places import S3Path
from tests.cli.folders import contents, shards_at_once
from tests.io.images.files import noise, save


@pytest.fixture
def photos(hyperinr):
    for seed in range(12):
        save(Path("in", ["cat", "dog"][seed % 2], f"{seed}.png"), noise(seed=seed))


@given(st.text(min_size=1), st.integers(1, 20))
def test_each_name_is_in_one_shard(name, total):
    assert sum(Shard(number, total).holds(Path(name)) for number in range(total)) == 1


def test_shards_are_of_like_size():
    names = [Path(f"frame{number:04}.png") for number in range(0, 8000, 4)]
    assert all(430 < sum(map(Shard(number, 4).holds, names)) < 570 for number in range(4))


def test_shards_at_once_equal_the_whole_job(hyperinr, photos, capfd):
    assert shards_at_once("encode in -o out --model .encoder", 3) == [0] * 3
    capfd.readouterr()
    hyperinr("encode in -o whole")
    assert contents(Path("out")) == contents(Path("whole"))
    assert hyperinr("encode in -o out").out == "Wrote 0 files to out; kept 12 up to date\n"


def test_a_file_that_arrives_between_shards_moves_no_other(hyperinr, photos):
    first = hyperinr("encode in -o out --shard 0/2 --json").json
    save(Path("in/0.png"))
    second = hyperinr("encode in -o out --shard 1/2 --json").json
    written = [path for path in first["written"] + second["written"] if path != "out/0.png.inr"]
    assert (len(written), len(set(written)), second["kept"]) == (12, 12, [])


def test_two_inputs_of_one_output_are_refused_whichever_shards_have_them(hyperinr):
    hyperinr(f"encode {save(Path('a.png'))} -o fields/a.inr")
    hyperinr("encode a.png -o fields")
    runs = [hyperinr(f"render fields -o out --shard {number}/5 --json").json for number in range(5)]
    assert [sum(len(run[key]) for run in runs) for key in ("written", "failed")] == [0, 2]


def test_the_files_of_embed_add_up_to_the_whole(hyperinr, photos):
    save(Path("in/CAT/odd.png"))
    hyperinr("embed in -o all.npz")
    assert [hyperinr(f"embed in -o all.npz --shard {number}/3").status for number in range(3)] == [0] * 3
    whole, parts = np.load("all.npz"), [np.load(f"all-0000{number}-of-00003.npz") for number in range(3)]
    paths, labels, features = (
        np.concatenate([part[key] for part in parts]) for key in ("paths", "labels", "features")
    )
    order = paths.argsort()
    assert [*zip(paths[order], labels[order], strict=True)] == [
        *zip(whole["paths"], whole["labels"], strict=True)
    ]
    assert_allclose(features[order], whole["features"], atol=1e-5)
    empty = hyperinr("embed in -o all.npz --shard 0/1000000")
    assert (empty.status, empty.out) == (0, "This shard has no images.\n")


@pytest.mark.parametrize("shard", ["3/3", "1", "0/0", "a/2", "1/2/3", "$(JOB_COMPLETION_INDEX)/2"])
def test_a_shard_that_does_not_exist(hyperinr, shard):
    hyperinr(f"encode in -o out --shard {shard}").assert_refused(2, "I from 0 to N - 1")


def test_one_file_has_no_shards(hyperinr):
    hyperinr(f"encode {save(Path('a.png'))} -o a.inr --shard 0/2").assert_refused(2, "splits a folder")


def test_keys_that_no_disk_could_hold_stay_inside_the_output(monkeypatch, caplog):
    keys = ["/root.png", "a//b.png", "./c.png", "d.png", "/d.png", "../out.png", "e/../../out.png"]
    listing = [s3.S3Object(f"s3://bucket/in/{key}", key, 1, "etag") for key in keys]
    monkeypatch.setattr(s3, "list_objects", lambda uri: iter(listing))
    plan = plan_outputs(S3Path("s3://bucket/in"), Path("out"), IMAGE_SUFFIXES, png_name, overwrite=False)
    assert sorted(map(str, plan.targets.values())) == ["out/a/b.png", "out/c.png", "out/root.png"]
    assert sorted(map(str, plan.refused)) == ["s3://bucket/in//d.png", "s3://bucket/in/d.png"]
    assert caplog.text.count("leads out of the folder") == 2


def test_a_key_in_an_address_is_never_shown(hyperinr):
    finished = hyperinr("encode s3://me:secret@bucket/in -o out")
    finished.assert_refused(2, "AWS_ACCESS_KEY_ID")
    assert "secret" not in finished.err
