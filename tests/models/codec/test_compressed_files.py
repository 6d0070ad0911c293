import pickle
import weakref
import zlib
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import hyperinr
from hyperinr.io.compressed_files import CHECKSUM, pack, unpack
from hyperinr.models.codec import streams
from hyperinr.models.codec.files import field_of, file_of


@pytest.fixture(scope="module")
def file(codec, photo):
    pixels = (255 * photo[0, :, :20, :27]).byte().permute(1, 2, 0).numpy()
    picture = hyperinr.Picture(pixels, pixels[..., 0], b"a profile", (72.0, 72.0), datetime(2020, 1, 2))
    return file_of(hyperinr.compress(picture, model=codec))


def sealed(content):
    return content + CHECKSUM.pack(zlib.crc32(content))


@given(
    st.integers(1, 70), st.integers(1, 70), st.sampled_from([1, 3]), st.sampled_from([8, 16]), st.booleans()
)
def test_any_kind_of_picture_comes_back_as_the_encoder_saw_it(
    codec, height, width, channels, depth, has_alpha
):
    random = np.random.default_rng([height, width])
    samples = random.integers(2**depth, size=(height, width, channels + 1)).astype(f"uint{depth}")
    picture = hyperinr.Picture(
        samples[..., 1:], samples[..., 0] if has_alpha else None, b"icc", (300.0, 150.0), datetime(2020, 1, 2)
    )

    field = hyperinr.compress(picture, quality=100, model=codec)
    back = field_of(file_of(field), "a", codec).picture()

    assert np.array_equal(back.pixels, field.picture().pixels)
    assert np.array_equal(back.alpha, picture.alpha)
    assert (back.channels, back.depth, back.profile, back.captured) == (
        channels,
        depth,
        b"icc",
        picture.captured,
    )
    assert back.resolution == pytest.approx((300, 150), abs=1e-9)


def test_narrow_levels_and_hot_pixels_are_kept(codec, photo):
    pixels = (1000 + 2000 * photo[0, :1]).permute(1, 2, 0).numpy().astype(np.uint16)
    pixels[50, 60] = 65535

    back = field_of(file_of(hyperinr.compress(pixels, quality=100, model=codec)), "a", codec).picture()

    assert np.abs(back.pixels.astype(int) - pixels).max() < 200


def test_a_black_border_around_narrow_levels_takes_few_bytes(codec, photo):
    pixels = (20_000 + 2000 * photo[0, :1]).permute(1, 2, 0).numpy().astype(np.uint16)
    pixels[:15] = pixels[:, -15:] = 0

    field = hyperinr.compress(pixels, model=codec)
    file = file_of(field)

    assert len(unpack(file, "a").outliers) == (pixels == 0).sum()
    assert len(file) - field.weights.codes[0].byte_count < 300
    assert torch.equal(field_of(file, "a", codec).render(), field.render())


def test_a_loaded_field_pickles_and_frees_its_tiles_at_once(codec, file):
    field = field_of(file, "a", codec)

    assert torch.equal(pickle.loads(pickle.dumps(field)).render(), field.render())
    latent = weakref.ref(field.weights.latent)
    del field
    assert latent() is None


def test_the_default_dtype_changes_neither_identity_nor_pixels(codec, file, tmp_path):
    codec.save(tmp_path)

    torch.set_default_dtype(torch.float64)
    try:
        loaded = hyperinr.load(tmp_path)
        picture = field_of(file, "a", loaded).picture((31, 41))
        again = file_of(hyperinr.compress(picture, model=loaded))
    finally:
        torch.set_default_dtype(torch.float32)

    assert np.array_equal(picture.pixels, field_of(file, "a", codec).picture((31, 41)).pixels)
    assert again == file_of(hyperinr.compress(picture, model=codec))


def test_a_size_that_the_profile_exceeds_blames_it(codec):
    picture = hyperinr.Picture(np.zeros((8, 8, 3), np.uint8), profile=np.random.default_rng(0).bytes(2000))

    with pytest.raises(hyperinr.HyperinrError, match=r"2,0\d\d of them are its profile"):
        hyperinr.compress(picture, size=1000, model=codec)


def test_a_size_that_only_one_pass_meets_is_met(codec, photo, monkeypatch):
    monkeypatch.setattr("hyperinr.fitting.compression._refined", lambda *given: 100 * given[3])
    image = photo[..., :16, :16]
    size = len(file_of(hyperinr.compress(image, quality=1, model=codec)))

    assert len(file_of(hyperinr.compress(image, size=size, refine=1, model=codec))) <= size


def test_a_name_is_no_model(photo):
    with pytest.raises(hyperinr.HyperinrError, match="loaded model"):
        hyperinr.compress(photo, model="photos-codec")


def test_the_header_takes_under_32_bytes(codec, photo):
    field = codec(photo)

    assert len(file_of(field)) - field.weights.codes[0].byte_count < 32


def test_tiles_join_up_and_a_crop_decodes_only_those_near_it(codec, photo, small_tiles, monkeypatch):
    wide = photo[:, :, :40].repeat(1, 1, 1, 4)
    field, decoded, reader = codec(wide), [], streams.Reader
    monkeypatch.setattr(streams, "Reader", lambda *both: decoded.append(1) or reader(*both))
    loaded = field_of(file_of(field), "a", codec)

    crop = loaded.render(crop=(0, 0, 9, 9))

    assert (len(decoded), len(field.weights.codes[0].streams)) == (6, 34)
    torch.testing.assert_close(crop, field.render()[..., :9, :9], atol=2e-3, rtol=0)
    assert torch.equal(loaded.render(), field.render())


def test_a_file_names_the_model_that_it_needs(codec, make_model, photo, tmp_path):
    codec(photo).save(path := tmp_path / "a.inr")

    for other in None, make_model(task="compression", context_width=16, seed=1), make_model():
        with pytest.raises(hyperinr.HyperinrError, match=f"needs the model .* {codec.identity}"):
            hyperinr.Field.load(path, model=other)
    assert hyperinr.Field.load(path, model=codec).describe()["model"] == codec.identity


def test_a_file_that_is_cut_anywhere_or_has_any_bit_flipped_is_refused(codec, file, tmp_path):
    flipped = (file[:at] + bytes([file[at] ^ 1 << at % 8]) + file[at + 1 :] for at in range(len(file)))

    for damaged in *(file[:end] for end in range(len(file))), *flipped, file + b"\0":
        (path := tmp_path / "a.inr").write_bytes(damaged)
        with pytest.raises(hyperinr.HyperinrError, match="is damaged"):
            hyperinr.Field.load(path, model=codec)


@settings(max_examples=150)
@given(st.data())
def test_edits_under_a_right_checksum_are_refused_or_leave_the_symbols_alone(codec, file, data):
    content = bytearray(file[: -CHECKSUM.size])
    at = data.draw(st.integers(4, 40) | st.integers(4, len(content) - 1))
    content[at : at + data.draw(st.integers(0, 2))] = data.draw(st.binary(max_size=3))

    try:
        field = field_of(sealed(bytes(content)), "a", codec)
        field.picture()
    except hyperinr.HyperinrError:
        return
    whole = np.s_[:, :, :, :]
    torch.testing.assert_close(
        field.weights.latent[whole],
        field_of(file, "a", codec).weights.latent[whole],
        atol=0.05,
        rtol=0.02,
    )


@pytest.mark.parametrize(
    "change",
    [
        {"size": (30_000, 30_000)},
        {"size": (2**31, 2**31)},
        {"size": (0, 5)},
        {"level": 60_000},
        {"streams": []},
        {"streams": [b""]},
        {"streams": [b"\xff" * 64]},
        {"levels": (0.0, 0.0)},
    ],
)
def test_an_absurd_declaration_is_refused(codec, photo, change):
    absurd = pack(replace(unpack(file_of(codec(photo)), "a"), **change))

    with pytest.raises(hyperinr.HyperinrError, match="is damaged"):
        field_of(absurd, "a", codec).render()


def test_a_newer_format_asks_for_an_upgrade(file):
    with pytest.raises(hyperinr.HyperinrError, match="upgrade hyperinr"):
        unpack(sealed(file[:4] + b"\x02" + file[5:-4]), "a")
