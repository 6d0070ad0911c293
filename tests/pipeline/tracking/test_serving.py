import base64
import math

import numpy as np
import pandas
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperinr.errors import HyperinrError
from hyperinr.models.folder import load_model
from hyperinr.tracking.serving import answer, check_body, rows_of
from tests.pipeline.tracking.helpers import from_base64, noise, to_base64

SMALL = to_base64(noise(8, 8))


@pytest.fixture(scope="module")
def model(smoke_models):
    return load_model(smoke_models / "local-siren")


@given(st.integers(1, 30), st.integers(1, 30), st.sampled_from([3, 4]), st.floats(0.01, 4))
def test_any_size_and_scale_gives_the_model_s_own_picture(model, height, width, channels, scale):
    pixels = noise(height, width, channels)
    (reply,) = answer(model, [{"image": to_base64(pixels), "scale": scale}])
    result = from_base64(reply)
    assert result.shape[2] == channels
    assert np.abs(np.subtract(result.shape[:2], [height * scale, width * scale])).max() <= 1
    assert np.array_equal(result[..., :3], model(pixels).picture(result.shape[:2]).pixels)


def test_the_default_scale_is_the_one_that_was_trained(model, smoke_models):
    upscaler = load_model(smoke_models / "super-resolution")
    rows = [{"image": SMALL}, {"image": SMALL, "scale": math.nan}]
    assert [len(from_base64(reply)) for reply in answer(model, rows)] == [8, 8]
    assert len(from_base64(answer(upscaler, rows)[0])) == 8 * upscaler.task.scale


def test_base64_as_shells_and_browsers_write_it(model):
    wrapped = base64.encodebytes(base64.b64decode(SMALL)).decode()
    forms = [SMALL, wrapped, f"data:image/png;base64,{SMALL}"]
    assert len(set(answer(model, [{"image": form} for form in forms]))) == 1


@pytest.mark.parametrize(
    "rows, cause",
    [
        ([{"image": None}], "image must be"),
        ([{"image": "photo.png"}], "not valid base64"),
        ([{"image": base64.b64encode(b"some text").decode()}], "the image"),
        ([{"image": SMALL[:100]}], "the image"),
        ([{"image": SMALL}, {"image": SMALL, "Scale": 4}], "'Scale' is not a key"),
        ([{"image": SMALL, "scale": True}], "must be a number"),
        ([{"image": SMALL, "scale": 0}], "scale must be"),
        ([{"image": SMALL, "scale": math.inf}], "scale must be"),
        ([{"image": SMALL, "scale": 513}], "ask for 16,777,216"),
        ([{"image": SMALL, "scale": 400}] * 2, "ask for 16,777,216"),
        ([{"image": SMALL}] * 257, "256 images"),
        ([{"image": to_base64(np.zeros((2048, 2049), np.uint8))}], "2049x2048"),
    ],
)
def test_bad_requests_name_their_cause(model, rows, cause):
    with pytest.raises(HyperinrError, match=cause):
        answer(model, rows)


def test_every_form_gives_the_same_rows_with_all_their_keys():
    rows = [{"image": "a", "Scale": 4}, {"image": "b", "Scale": 4}]
    arrays = [{key: np.array(value) for key, value in row.items()} for row in rows]
    for form in pandas.DataFrame(rows), arrays, {"image": np.array(["a", "b"]), "Scale": np.array(4)}:
        assert rows_of(form) == rows
    with pytest.raises(HyperinrError, match="every row"):
        rows_of({"image": np.array(["a", "b"]), "scale": np.array([4])})


def test_a_body_past_the_limit_is_refused_unread():
    with pytest.raises(HyperinrError, match="134,217,728 bytes"):
        check_body(bytes(2**27 + 1))


def test_a_key_beside_the_rows_is_refused():
    check_body(b'{"inputs": [], "params": {}}')
    for body in b'{"inputs": [], "scale": 4}', b'{"inputs": [], "params": {"scale": 4}}':
        with pytest.raises(HyperinrError, match="has no place"):
            check_body(body)
