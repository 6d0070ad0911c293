import pytest

from hyperinr.data.layout import read_layout

CASES = {
    "classes": {"cat/1": ("train", "cat"), "dog/old/1": ("train", "dog"), "cover": ("train", None)},
    "wrapped": {"all/pets/cat/1": ("train", "cat"), "all/pets/dog/1": ("train", "dog")},
    "flat": {"photos/1": ("train", None), "photos/2": ("train", None)},
    "train is a vehicle": {"bus/1": ("train", "bus"), "train/1": ("train", "train")},
    "so is a test tube": {
        "train/1": ("train", "train"),
        "test tube/1": ("train", "test tube"),
        "ox/1": ("train", "ox"),
    },
    "splits": {
        "set/TRAIN/a/1": ("train", "a"),
        "set/val/b/1": ("validation", "b"),
        "set/x/c/1": (None, None),
    },
    "decorated": {"train2017/1": ("train", None), "val2017/1": ("validation", None)},
    "repeated": {"s_train/s_train/a/1": ("train", "a"), "s_test/s_test/b/1": ("test", "b")},
    "vehicles in splits": {
        "train/train/1": ("train", "train"),
        "train/bus/1": ("train", "bus"),
        "test/train/1": ("test", "train"),
    },
    "accents from macOS": {"e\u0301/1": ("train", "é"), "x/1": ("train", "x")},
}


@pytest.mark.parametrize("places", CASES.values(), ids=CASES)
def test_folders_give_splits_and_classes(places):
    assert read_layout(list(places)) == places
