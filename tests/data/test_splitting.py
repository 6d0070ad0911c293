import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperinr.data.prepared import SPLITS
from hyperinr.data.splitting import assign_splits

SETTINGS = {"validation_share": 0.1, "test_share": 0.2, "place": "images"}
seeded = settings(derandomize=True, deadline=None, max_examples=60)
any_digest = st.integers(0, 2**64 - 1)


def split(digests):
    return dict(zip(digests, assign_splits(digests, ["train"] * len(digests), **SETTINGS), strict=True))


def test_the_shares_hold_for_a_large_folder():
    generator = random.Random(0)
    counts = Counter(split([generator.getrandbits(64) for _ in range(20_000)]).values())
    assert counts == pytest.approx({"train": 14_000, "validation": 2000, "test": 4000}, rel=0.05)


@seeded
@given(st.lists(any_digest, min_size=3, max_size=12, unique=True))
def test_every_split_gets_an_image_whatever_the_order(digests):
    assert set(split(digests).values()) == set(SPLITS)
    assert split(digests) == split(digests[::-1] * 2)


@seeded
@given(st.lists(any_digest, min_size=2, max_size=12, unique=True), st.lists(any_digest, max_size=12))
def test_an_image_that_was_trained_on_is_not_held_out_later(old, new):
    old = [*old, 2**63 + 12, 2**63 + 34]  # so that the training share is not empty
    before, after = split(old), split(old + new)
    assert all(after[digest] == "train" for digest in old if before[digest] == "train")


def test_a_copy_stays_only_in_the_latest_split():
    digests, folders = [1, 2, 3, 2, 3, 3], ["train", "train", "train", "validation", "validation", "test"]
    assert assign_splits(digests, folders, **SETTINGS) == ["train", None, None, "validation", None, "test"]
