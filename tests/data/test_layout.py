import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperinr.data.layout import LayoutDoubt, read_layout
from hyperinr.errors import HyperinrError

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
    "a split to predict": {
        "seg_train/seg_train/sea/1": ("train", "sea"),
        "seg_test/seg_test/ice/1": ("test", "ice"),
        "seg_pred/seg_pred/1": (None, None),
    },
    "only that": {"train/a/1": ("train", "a"), "train/b/1": ("train", "b"), "unlabeled/1": (None, None)},
    "a stray picture": {
        "data/train/a/1": ("train", "a"),
        "data/test/b/1": ("test", "b"),
        "docs/logo": (None, None),
        "cover": (None, None),
    },
    "splits in classes": {
        "cat/train/1": ("train", "cat"),
        "cat/test/1": ("test", "cat"),
        "dog/Train/1": ("train", "dog"),
        "owl/test/1": ("test", "owl"),
    },
    "splits in a split": {
        "train/train/a/1": ("train", "a"),
        "train/val/b/1": ("validation", "b"),
        "test/a/1": ("test", "a"),
    },
    "one split repeated": {"train/train/a/1": ("train", "a"), "test/b/1": ("test", "b")},
    "a project named test": {"test/train/1": ("train", None), "test/val/1": ("validation", None)},
    "test alone": {"test/cat/1": ("test", "cat"), "test/dog/1": ("test", "dog")},
    "train alone": {"train/cat/1": ("train", "cat"), "train/dog/1": ("train", "dog")},
    "nothing to train on": {"val/1": ("validation", None), "test/1": ("test", None)},
    "eval beside test": {
        "train/1": ("train", None),
        "eval/1": ("validation", None),
        "test/1": ("test", None),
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
    "Tiny ImageNet": {
        "train/n1/images/1": ("train", "n1"),
        "train/n2/images/1": ("train", "n2"),
        "val/images/1": ("validation", None),
        "test/images/1": ("test", None),
    },
    "accents from macOS": {"e\u0301/1": ("train", "é"), "x/1": ("train", "x")},
}


@pytest.mark.parametrize("places", CASES.values(), ids=CASES)
def test_folders_give_splits_and_classes(places):
    assert read_layout(list(places)) == places


@pytest.mark.parametrize("beside", [[], ["notes/1"]])
@pytest.mark.parametrize(
    ("train", "other", "split"),
    [
        ("Train", "Test", "test"),
        ("training_set", "test_set", "test"),
        ("Training Data", "Validation Data", "validation"),
        ("trainset", "testset", "test"),
        ("TrainImages", "TestImages", "test"),
        ("train2017", "val2017", "validation"),
        ("DIV2K_train_HR", "DIV2K_valid_HR", "validation"),
        ("trainA", "testA", "test"),
        ("Final_Training", "Final_Test", "test"),
        ("train_val", "hold-out", "test"),
        ("train", "eval", "test"),
        ("train", "test1", "test"),
        ("gtsrbtrain", "gtsrbtest", "test"),
        ("trainpics", "valpics", "validation"),
        ("imagesTr", "imagesTs", "test"),
        ("trn", "tst", "test"),
    ],
)
def test_spellings_of_splits(train, other, split, beside):
    places = read_layout([f"x/{train}/cat/1", f"x/{other}/dog/1", *(f"x/{name}" for name in beside)])
    assert list(places.values()) == [("train", "cat"), (split, "dog"), *[(None, None)] * len(beside)]


@pytest.mark.parametrize(
    "classes",
    [
        "bus,car,train,tram",
        "bus_images,train_images",
        "contest,protest,latest,train,trainers,valley,devil",
        "bullet_train,test_tube,train_station",
        "valid,invalid",
        "trainer,tester,trainers,testers,strain,interval,trains",
        "Val Gardena,driving test,beach",
    ],
)
def test_classes_that_only_sound_like_splits(classes):
    names = classes.split(",")
    assert list(read_layout([f"{name}/1" for name in names]).values()) == [("train", name) for name in names]


DOUBTS = [
    "cat/1 dog/1 test/1",
    "cat/1 dog/1 test/cat/1 test/dog/1",
    "1 2 Validation/1",
    "cat/1 cat/test/1 dog/1 dog/test/1",
    "photos/1 photos_test/1",
    "train/1 test_blurry/1 notes/1",
    "train/cat/1 train/val/1 test/cat/1",
    "train/cat/1 train/dog/1 prueba/cat/1",
    "train/cat/1 train/cat/2 train/dog/1 docs/1 logos/1",
    "bus/1 car/1 train/1 test/1",
    "cat/train/1 cat/test/1 dog/1 dog/2",
]


@pytest.mark.parametrize("names", DOUBTS)
def test_a_doubt_is_named_and_each_way_that_it_offers_settles_it(names):
    with pytest.raises(LayoutDoubt, match=r"Set data\.splits to") as doubt:
        read_layout(names.split())
    readings = [tuple(read_layout(names.split(), roles).values()) for roles in doubt.value.choices.values()]
    assert len(set(readings)) == len(readings) > 1


@pytest.mark.parametrize(
    ("roles", "places"),
    [
        ({"test": "test"}, {"cat/1": ("train", "cat"), "dog/1": ("train", "dog"), "test/1": ("test", None)}),
        ({"test/": "ordinary"}, {"cat/1": ("train", "cat"), "test/1": ("train", "test")}),
        ({"test": "ordinary"}, {"test/cat/1": ("train", "cat"), "test/dog/1": ("train", "dog")}),
        ({"*/B": "test"}, {"a/1": ("train", "a"), "a/B/1": ("test", "a"), "b/B/1": ("test", "b")}),
        (
            {"extra": "train"},
            {"train/1": ("train", None), "extra/1": ("train", None), "test/1": ("test", None)},
        ),
        ({"a/old": "skip"}, {"a/1": ("train", "a"), "a/old/1": (None, None), "b/1": ("train", "b")}),
    ],
)
def test_given_roles_override_names_and_leave_the_other_folders_as_they_read(roles, places):
    assert read_layout(list(places), roles) == places


def test_a_role_for_no_folder_is_a_mistake():
    with pytest.raises(HyperinrError, match="names tset, but no such subfolder"):
        read_layout(["cat/1", "dog/1"], {"tset": "test"})


folder_names = st.sampled_from(["train", "test", "val", "cat", "dog", "data"])


@given(
    st.lists(st.lists(st.lists(folder_names, max_size=3), min_size=1, max_size=6), min_size=20, max_size=20)
)
def test_nothing_in_a_test_folder_is_trained_on_unasked(layouts):
    for folders in layouts:
        try:
            places = read_layout(["/".join([*folder, "1"]) for folder in folders])
        except LayoutDoubt:
            continue
        for name, place in places.items():
            # A folder that holds the splits may be called anything.
            inner = name.rpartition("train/")[2].split("/")
            assert place.split != "train" or not {"test", "val"} & set(inner), places
