from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hyperinr.io.jobs.naming import field_name, pair_up, png_name, rendered_name
from hyperinr.io.jobs.plans import find_inputs

suffixes = st.lists(st.sampled_from([".png", ".jpg", ".PNG", ".tif"]), min_size=1, max_size=3)
names = st.builds(
    lambda stem, ends: Path(stem + "".join(ends)), st.sampled_from(["a", "b/a", "v1.2"]), suffixes
)


@settings(max_examples=200)
@given(st.sets(names, min_size=1, max_size=12))
def test_outputs_never_collide_and_lead_back_to_their_inputs(inputs):
    assert pair_up(map(png_name, inputs), inputs) == {png_name(name): name for name in inputs}
    assert len(set(map(png_name, inputs))) == len(inputs)
    assert pair_up(inputs, inputs) == {name: name for name in inputs}
    assert all(rendered_name(field_name(name)) == png_name(name) for name in inputs)


@pytest.mark.parametrize(
    ("results", "references", "pairs"),
    [
        ("a.png", "a.bmp", {"a.png": "a.bmp"}),
        ("a.jpg.png", "a.png", {"a.jpg.png": "a.png"}),
        ("a.png", "a.jpg a.png", {"a.png": "a.png"}),
        ("a.png", "a.jpg a.tif", {}),
        ("x/a.png v1.2.png", "y/a.png v1.3.png", {}),
    ],
)
def test_pairing_other_peoples_names(results, references, pairs):
    found = pair_up(map(Path, results.split()), map(Path, references.split()))
    assert {str(result): str(reference) for result, reference in found.items()} == pairs


def test_finding_images(tmp_path):
    wanted = ["A.JPG", "deep/er/写真 1.png", "z.png/inside.tif"]
    for name in [*wanted, ".DS_Store", "Thumbs.db", "notes.txt", "._A.JPG", ".git/a.png", "__MACOSX/a.png"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "deep/circle").symlink_to(tmp_path)
    assert find_inputs(tmp_path) == [tmp_path / name for name in wanted]
