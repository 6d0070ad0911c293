"""TIFF as scanners, microscopes and GIS tools write it."""

import io

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms

from hyperinr.errors import HyperinrError
from hyperinr.io.images.reading import as_picture, decode_picture, read_picture
from tests.io.images.files import WIDE, all_samples, grey_press_profile, noise, save, smooth


def tiff(samples, **options):
    file = io.BytesIO()
    tifffile.imwrite(file, samples, **options)
    return file.getvalue()


def pages(*parts):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for samples, options in parts:
            writer.write(samples, metadata=None, **options)
    return file.getvalue()


def with_tag(data, name, value):
    file = io.BytesIO(data)
    with tifffile.TiffFile(file) as opened:
        opened.pages[0].tags[name].overwrite(value)
    return file.getvalue()


def samples_of(data):
    return all_samples(decode_picture(data))


@pytest.fixture
def notes(caplog):
    caplog.set_level("INFO", "hyperinr")
    return caplog


@pytest.mark.parametrize(
    ("stored", "options", "expected"),
    [
        (np.uint16([300]), {}, [300]),
        (np.uint16([300]), {"byteorder": ">"}, [300]),
        (np.uint8([10]), {"photometric": "miniswhite"}, [245]),
        (np.uint16([10]), {"photometric": "miniswhite"}, [65525]),
        (np.float32([0.25]), {}, [16384]),
        (np.uint8([40, 20, 0, 51]), {"extrasamples": ["assocalpha"]}, [200, 100, 0, 51]),
        (np.uint8([40, 20, 0, 51]), {"extrasamples": ["unassalpha"]}, [40, 20, 0, 51]),
        (np.uint8([40, 20, 0, 51]), {"extrasamples": ["unspecified"]}, [40, 20, 0]),
        (np.uint16([65535, 0, 0, 535]), {"photometric": "separated"}, [0, 65000, 65000]),
        (np.uint8([255, 0, 0, 0, 9]), {"photometric": "separated", "extrasamples": [2]}, [0, 255, 255, 9]),
    ],
)
def test_kinds_of_tiff(tmp_path, stored, options, expected):
    options = {"photometric": "rgb" if len(stored) > 1 else "minisblack", **options}
    tifffile.imwrite(tmp_path / "a.tif", np.tile(stored, (6, 7, 1)).squeeze(), **options)
    assert all_samples(read_picture(tmp_path / "a.tif"))[0, 0].tolist() == expected


@pytest.mark.parametrize("value", [np.float32(300), np.float32("nan"), np.int16(-5), np.uint32(7)])
def test_a_range_is_never_guessed(tmp_path, value):
    tifffile.imwrite(tmp_path / "a.tif", np.full((6, 7), value))
    with pytest.raises(HyperinrError, match=f"samples are {value.dtype}"):
        read_picture(tmp_path / "a.tif")


@settings(max_examples=80)
@given(
    st.tuples(
        st.integers(1, 40), st.integers(1, 40), st.integers(1, 4), st.sampled_from(["uint8", "uint16"])
    ),
    st.sampled_from([None, "lzw", "zlib", "zstd", "lzma", "packbits", "lerc", "png"]),
    st.fixed_dictionaries(
        {
            "tile": st.sampled_from([None, (16, 32)]),
            "bigtiff": st.booleans(),
            "byteorder": st.sampled_from("<>"),
        }
    ),
    st.booleans(),
)
def test_every_lossless_layout_is_exact(shape, compression, options, is_planar):
    samples = stored = noise(*shape)
    channels = samples.shape[2]
    if compression in ("lerc", "png"):
        options["byteorder"] = "<"
    if channels == 1:
        stored = samples[..., 0]
    else:
        stored = samples.transpose(2, 0, 1) if is_planar else samples
        options["planarconfig"] = "separate" if is_planar else "contig"
    data = tiff(
        stored,
        photometric="rgb" if channels > 2 else "minisblack",
        extrasamples=["unassalpha"] * (1 - channels % 2),
        compression=compression,
        predictor=compression in ("lzw", "zstd"),
        **options,
    )
    assert_array_equal(samples_of(data), samples, strict=True)


@pytest.mark.parametrize("compression", ["jpeg", "webp", "jpeg2000", "jpegxl"])
def test_picture_codecs(compression):
    data = tiff(smooth(), photometric="rgb", compression=compression, tile=(16, 16))
    assert abs(samples_of(data) - smooth().astype(int)).mean() < 2


@pytest.mark.parametrize("compression", ["raw", "tiff_lzw", "jpeg"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_ycbcr_becomes_rgb(tmp_path, compression, orientation):
    options = {"compression": compression, "tiffinfo": {274: orientation}}
    Image.fromarray(smooth()).convert("YCbCr").save(tmp_path / "a.tif", **options)
    expected = samples_of(tiff(smooth(), extratags=[(274, "H", 1, orientation)]))
    assert_allclose(all_samples(read_picture(tmp_path / "a.tif")), expected.astype(int), atol=5)


@pytest.mark.parametrize("compression", ["group3", "group4", "tiff_ccitt", "packbits", "tiff_lzw"])
@pytest.mark.parametrize("tags", [{}, {262: 0}, {266: 2}], ids=["plain", "zero is white", "reversed bits"])
def test_faxes(tmp_path, compression, tags):
    bits = noise(21, 37, 1) > 100
    path = save(tmp_path / "a.tif", bits, compression=compression, tiffinfo=tags)
    assert_array_equal(read_picture(path).pixels, bits * np.uint8(255), strict=True)


@pytest.mark.parametrize("bits", [2, 4, 10, 12, 14])
def test_the_largest_value_of_any_depth_is_white(bits):
    peak, white = 2**bits - 1, 255 if bits < 8 else 65535
    packed = int(f"{0:0{bits}b}{1:0{bits}b}{peak:0{bits}b}{0:0{bits}b}", 2).to_bytes(bits // 2)
    data = tiff(np.frombuffer(packed, np.uint8)[None], metadata=None)
    data = with_tag(with_tag(data, "BitsPerSample", bits), "ImageWidth", 4)
    assert samples_of(data).ravel().tolist() == [0, round(white / peak), white, 0]


@pytest.mark.parametrize("factor", [1, 256, 257])
def test_a_palette_of_8_bit_colours(factor):
    palette, indices = noise(1, 256)[0], noise(channels=1)[..., 0]
    data = tiff(indices, photometric="palette", colormap=palette.T.astype(np.uint16) * factor)
    assert_array_equal(samples_of(data), palette[indices], strict=True)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_a_palette_of_16_bit_colours(dtype):
    palette, indices = noise(1, np.iinfo(dtype).max + 1, dtype="uint16")[0], noise(9, 9, 1, dtype)[..., 0]
    data = tiff(indices, photometric="palette", colormap=palette.T)
    assert_array_equal(samples_of(data), palette[indices], strict=True)


def test_cielab_as_little_cms_makes_it(tmp_path):
    spaces = ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB")
    lab = ImageCms.profileToProfile(Image.fromarray(smooth()), *spaces, outputMode="LAB")
    lab.save(tmp_path / "a.tif")
    for picture in read_picture(tmp_path / "a.tif"), as_picture(lab):
        assert abs(picture.pixels - smooth().astype(int)).mean() < 1
        assert picture.profile is None


@pytest.mark.parametrize(("photometric", "offset"), [("cielab", 0), ("icclab", 32768)])
def test_lab_of_16_bits(photometric, offset):
    blue = np.array([29.57 * 655.35, 68.3 * 256 + offset, -112.03 * 256 + offset]).astype(int).astype("u2")
    data = with_tag(
        tiff(np.tile(blue, (5, 6, 1))), "PhotometricInterpretation", 8 + (photometric == "icclab")
    )
    assert_allclose(samples_of(data)[0, 0], (0, 0, 65535), atol=200)


def test_cmyk_keeps_16_bits_through_its_profile():
    inks = np.uint16([[[1000, 0, 0, 0], [1020, 0, 0, 0]]])
    first, second = samples_of(tiff(inks, photometric="separated", iccprofile=grey_press_profile()))[0, :, 0]
    assert 0 < first - second < 100


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_floats_a_rounding_step_outside_their_range(dtype):
    step = np.finfo(dtype).eps
    assert samples_of(tiff(np.array([[-step, 1 + step]], dtype))).ravel().tolist() == [0, 65535]


@pytest.mark.parametrize("bands", [2, 3, 4, 13])
def test_of_unnamed_bands_the_first_is_used(notes, bands):
    stored = noise(channels=bands)
    data = tiff(stored, photometric="minisblack", planarconfig="contig", extrasamples=[0] * (bands - 1))
    assert_array_equal(samples_of(data), stored[..., :1])
    assert f"has {bands} bands: using the first band." in notes.text


def test_alpha_after_another_band():
    stored = noise(channels=5)
    data = tiff(stored, photometric="rgb", extrasamples=["unspecified", "unassalpha"])
    assert_array_equal(samples_of(data), stored[..., [0, 1, 2, 4]])


def test_bands_that_gdal_names_red_green_and_blue():
    items = "".join(
        f'<Item name="COLORINTERP" sample="{index}" role="colorinterp">{name}</Item>'
        for index, name in enumerate(["Red", "Green", "Blue"])
    )
    stored, tag = noise(dtype="uint16"), (42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>")
    data = tiff(stored, photometric="minisblack", planarconfig="contig", extratags=[tag])
    assert_array_equal(samples_of(data), stored)


@pytest.mark.parametrize("preview", [{}, {"subifds": 1}], ids=["next page", "below it"])
def test_a_preview_before_the_picture(notes, preview):
    data = pages((noise(6, 10), {"subfiletype": 1, **preview}), (noise(), {}))
    assert_array_equal(samples_of(data), noise())
    assert not notes.text


def test_a_preview_does_not_stand_in_for_a_picture_that_was_cut_off():
    preview = noise(6, 10), {"subfiletype": 1}
    assert_array_equal(samples_of(pages(preview)), preview[0])
    with pytest.raises(HyperinrError, match="truncated"):
        decode_picture(pages(preview, (noise(), {}))[: len(pages(preview))])


def test_overviews_and_a_mask_after_the_picture(notes):
    mask = noise(channels=1)[..., 0] > 99
    data = pages(
        (noise(), {}), (mask, {"subfiletype": 4, "photometric": "mask"}), (noise(6, 10), {"subfiletype": 1})
    )
    assert_array_equal(samples_of(data), np.dstack([noise(), mask * 255]))
    assert not notes.text


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"imagej": True, "metadata": {"axes": "ZYX"}},
        {"imagej": True, "metadata": {"axes": "TYX"}, "truncate": True},
        {"imagej": True, "metadata": {"axes": "CYX", "mode": "grayscale"}},
        {"ome": True, "metadata": {"axes": "CYX"}},
        {"volumetric": True, "tile": (16, 16)},
    ],
)
def test_of_a_stack_the_first_page_is_used(notes, options):
    stack = noise(dtype="uint16").transpose(2, 0, 1)
    assert_array_equal(samples_of(tiff(stack, photometric="minisblack", **options))[..., 0], stack[0])
    assert "using the first" in notes.text


def test_an_imagej_composite_is_in_colour():
    colour = noise(dtype="uint16")
    data = tiff(colour.transpose(2, 0, 1), imagej=True, metadata={"axes": "CYX", "mode": "composite"})
    assert_array_equal(samples_of(data), colour, strict=True)


@pytest.mark.parametrize("axes", ["imagej", "ZCYX", "CZYX"])
def test_channels_are_added_up_in_their_own_colours(notes, axes):
    stack = noise(4, 12, 20).reshape(2, 2, 12, 20)
    if axes == "imagej":
        tables = [np.outer(colour, np.arange(256)).astype(np.uint8) for colour in [(0, 1, 0), (1, 0, 1)]]
        data = tiff(stack, imagej=True, metadata={"axes": "ZCYX", "mode": "composite", "LUTs": tables})
    else:
        metadata = {"axes": axes, "Channel": {"Color": [0x00FF00FF, 0xFF00FFFF - 2**32]}}
        data = tiff(stack.swapaxes(0, 1) if axes == "CZYX" else stack, ome=True, metadata=metadata)
    green, magenta = stack[0]
    assert_array_equal(samples_of(data), np.dstack([magenta, green, magenta]))
    assert "has 2 channels" in notes.text and "using the first" in notes.text


@pytest.mark.parametrize(
    "options",
    [
        {"resolution": (20_000, 40_000), "resolutionunit": "centimeter"},
        {"imagej": True, "resolution": (2, 4), "metadata": {"unit": "um"}},
        {"ome": True, "metadata": {"PhysicalSizeX": 0.5, "PhysicalSizeY": 250, "PhysicalSizeYUnit": "nm"}},
    ],
)
def test_a_microscopes_pixel_size(options):
    assert decode_picture(tiff(noise()[..., 0], **options)).resolution == pytest.approx((50_800, 101_600))


@pytest.mark.parametrize(
    ("tag", "value", "name"),
    [
        ("Compression", 34661, "compression JBIG"),
        ("Compression", 4321, "compression number 4321"),
        ("PhotometricInterpretation", 32803, "camera raw"),
        ("PhotometricInterpretation", 10, "colour space ITULAB"),
        ("PhotometricInterpretation", 5, "other inks"),
    ],
)
def test_an_unsupported_tiff_is_not_called_damaged(tag, value, name):
    with pytest.raises(HyperinrError, match=f"{name}.*which hyperinr does not read"):
        decode_picture(with_tag(tiff(noise()), tag, value))


def test_a_profile_that_was_cut_off():
    data = with_tag(
        tiff(noise(), iccprofile=WIDE), "InterColorProfile", WIDE + bytes(4)
    )  # moves it to the end
    assert decode_picture(data).profile == WIDE
    with pytest.raises(HyperinrError, match="truncated"):
        decode_picture(data[:-100])


def test_many_bands_count_towards_the_limit():
    with pytest.raises(HyperinrError, match="past the limit"):
        decode_picture(tiff(noise(channels=40), photometric="minisblack", planarconfig="contig"), 12 * 20)
