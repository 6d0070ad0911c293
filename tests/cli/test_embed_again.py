"""Whatever its output held before, `embed` leaves what a first run would."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from hyperinr.api import embedding
from hyperinr.io.images.levels import Levels
from hyperinr.models.folder import save_model
from tests.io.images.files import noise, save

NAMES = ["cat/1.png", "cat/2.png", "dog/3.png"]


@pytest.fixture(autouse=True)
def embedded(hyperinr):
    for seed, name in enumerate(NAMES):
        save(Path("in", name), noise(seed=seed))
    assert hyperinr("embed in -o all.npz").status == 0


def arrays(path="all.npz"):
    with np.load(path) as file:
        return {name: file[name].tolist() for name in file}


CHANGES = {
    "others of the same names": (
        lambda: [save(Path("in", n), noise(seed=len(n) + int(n[4]))) for n in NAMES],
        3,
    ),
    "edited": (lambda: save(Path("in/cat/2.png"), noise(seed=9)), 1),
    "added": (lambda: save(Path("in/ant/0.png"), noise(seed=9)), 1),
    "renamed": (lambda: Path("in/cat/1.png").rename("in/dog/9.png"), 0),
    "deleted": (lambda: Path("in/cat/1.png").unlink(), 0),
    "damaged": (lambda: Path("in/cat/1.png").write_text("damaged"), 1),
    "labelled": (lambda: Path("in/labels.csv").write_text("1.png,x\n2.png,y\n"), 0),
    "all resized": (lambda: [save(Path("in", n), noise(40, 40, seed=int(n[4]))) for n in NAMES], 3),
}


@pytest.mark.parametrize(("change", "reads"), CHANGES.values(), ids=CHANGES)
def test_a_rerun_equals_a_first_run_and_reads_only_new_pictures(hyperinr, monkeypatch, change, reads):
    change()
    first = hyperinr("embed in -o new.npz")
    read, calls = embedding.read_picture, []
    monkeypatch.setattr(embedding, "read_picture", lambda *it: calls.append(it) or read(*it))
    assert (hyperinr("embed in -o all.npz").status, len(calls)) == (first.status, reads)
    again, new = arrays(), arrays("new.npz")
    assert_allclose(again.pop("features"), new.pop("features"), atol=1e-5)
    assert again == new


def test_a_copy_of_the_folder_changes_nothing(hyperinr):
    shutil.copytree("in", "copy")
    assert hyperinr("embed copy -o all.npz").out.startswith("Kept all.npz: 3 images")


@pytest.mark.parametrize("options", ["", "--max-features 8", "--what weights --max-features 8"])
def test_a_rerun_refuses_what_a_first_run_refuses(hyperinr, monkeypatch, options):
    hyperinr(f"embed in -o a.npz {options}")
    before = arrays("a.npz")
    save(Path("in/dog/4.png"), noise(20, 12))  # as many features, in another order
    hyperinr(f"embed in -o a.npz {options}").assert_refused(1, "Give --size")
    save(Path("in/dog/4.png"), noise(seed=4))
    monkeypatch.setattr(embedding, "MAX_NUMBERS", 3 * len(before["features"][0]))
    hyperinr(f"embed in -o a.npz {options}").assert_refused(1, "past the limit")
    assert arrays("a.npz") == before


def test_rows_that_do_not_say_where_they_came_from_are_redone(hyperinr):
    right = arrays()
    np.savez(
        "all.npz", features=np.zeros((3, 4)), **{key: right[key] for key in ("paths", "labels", "recipe")}
    )
    assert hyperinr("embed in -o all.npz").status == 0
    assert arrays() == right


def test_a_table_overrides_the_folders(hyperinr):
    Path("in/Labels.csv").write_text("file;kind;age\n1;Tabby;old\n2;tabby;young\n")
    hyperinr("embed in -o all.npz").assert_refused(1, "set --label-column")
    hyperinr("embed in -o all.npz --label-column kind")
    assert arrays()["labels"] == ["Tabby", "Tabby", ""]
    Path("other.csv").write_text("file,big,wet\n1.png,yes,no\n3.png,no,yes\n")
    hyperinr("embed in -o all.npz --labels other.csv")
    assert (arrays()["attribute_names"], arrays()["labels"]) == (["big", "wet"], [""] * 3)
    assert arrays()["attributes"] == [[1, 0], [-1, -1], [0, 1]]


def test_split_names_are_no_labels(hyperinr):
    save(Path("in/test/4.png"), noise(seed=4))
    hyperinr("embed in -o all.npz").assert_refused(1, "Give --split=test=test to hold it out")
    hyperinr("embed in -o all.npz --split=test=test")
    assert arrays()["labels"] == ["cat", "cat", "dog", ""]
    shutil.copytree("in/cat", "only/test/cat")
    shutil.copytree("in/dog", "only/test/dog")
    hyperinr("embed only -o all.npz")
    assert arrays()["labels"] == ["cat", "cat", "dog"]


@pytest.mark.parametrize("options", ["", "--max-features 8", "--what weights"])
@pytest.mark.parametrize("stray", ["0.png", "2.png", "4.png"])
def test_an_image_outside_the_model_s_levels_fails_alone(hyperinr, make_model, options, stray):
    model = make_model()
    model.levels = Levels(0, 1 / 16, 16)
    save_model(model, Path("narrow"))
    for seed in (1, 3):
        save(Path(f"scans/{seed}.png"), noise(seed=seed)[..., :1].astype(np.uint16) * 16)
    command = f"embed scans --model narrow --json {options} -o"
    assert hyperinr(f"{command} right.npz").status == 0
    save(Path("scans", stray), noise())
    finished = hyperinr(f"{command} mixed.npz")
    assert (finished.status, [file["path"] for file in finished.json["failed"]]) == (1, [f"scans/{stray}"])
    mixed, right = arrays("mixed.npz"), arrays("right.npz")
    assert_allclose(mixed.pop("features"), right.pop("features"), atol=1e-5)
    assert mixed == right
