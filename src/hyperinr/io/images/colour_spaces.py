"""Colours that a file defines by numbers instead of a profile: gamma and primaries, H.273's codes, CIELAB.

The first two become an ICC profile, which a field and every format for photos can carry.
"""

import struct
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from hyperinr.io.images.picture import BAND_PIXELS

Curve = Callable[[np.ndarray], np.ndarray]
"""From stored values to linear light, both from 0 to 1."""

SRGB_CODES = bytes([1, 13, 0, 1])
_D65, _D50 = (0.3127, 0.3290), np.array([0.9642, 1.0, 0.8249])
_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
_UNSPECIFIED = 2
# By H.273's code: x and y of white, red, green and blue, in the order of PNG's cHRM.
_PRIMARIES = {
    1: (*_D65, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06),  # sRGB
    4: (0.310, 0.316, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),
    5: (*_D65, 0.64, 0.33, 0.29, 0.60, 0.15, 0.06),
    6: (*_D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),
    7: (*_D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),
    8: (0.310, 0.316, 0.681, 0.319, 0.243, 0.692, 0.145, 0.049),
    9: (*_D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),  # BT.2020
    11: (0.314, 0.351, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
    12: (*_D65, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),  # Display P3
    22: (*_D65, 0.630, 0.340, 0.295, 0.605, 0.155, 0.077),
}


def _srgb(values: np.ndarray) -> np.ndarray:
    return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def _pq(values: np.ndarray) -> np.ndarray:
    power = values ** (32 / 2523)
    nits = 10_000 * (np.maximum(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power)) ** (8192 / 1305)
    return _fit_highlights(nits / 203)


def _hlg(values: np.ndarray) -> np.ndarray:
    scene = np.where(values <= 0.5, values**2 / 3, (np.exp((values - 0.55991) / 0.17883) + 0.28467) / 12)
    return _fit_highlights(1000 * scene**1.2 / 203)


def _fit_highlights(light: np.ndarray) -> np.ndarray:
    """For viewers without HDR, which use the curve and not the codes. 1 is paper white, at 203 nits."""
    return np.where(light <= 0.5, light, 1 - 0.25 / np.maximum(light, 0.5))


# By H.273's code. Video's curves (1, 6, 7, 14, 15) are shown as sRGB's, as browsers show them.
_CURVES: dict[int, Curve] = {
    4: lambda values: values**2.2,
    5: lambda values: values**2.8,
    8: lambda values: values,
    16: _pq,
    18: _hlg,
} | dict.fromkeys((1, 6, 7, 13, 14, 15), _srgb)


@lru_cache
def from_codes(primaries: int, transfer: int, channels: int, *, full_range: bool = True) -> bytes | None:
    """For PNG's cICP and HEIF's nclx. None for sRGB, and for codes that viewers do not know either."""
    primaries = 1 if primaries == _UNSPECIFIED else primaries
    transfer = 13 if transfer == _UNSPECIFIED else transfer
    codes = bytes([primaries % 256, transfer % 256, 0, full_range])
    if codes == SRGB_CODES or primaries not in _PRIMARIES or transfer not in _CURVES:
        return None
    black, white = (0, 1) if full_range else (16 / 255, 235 / 255)
    values = ((np.linspace(0, 1, 1024) - black) / (white - black)).clip(0, 1)
    name = f"Primaries {primaries}, transfer {transfer} (H.273)"
    return _profile(name, _table(_CURVES[transfer](values)), _PRIMARIES[primaries], channels, codes)


def from_gamma(gamma: float | None, points: Sequence[float] | None, channels: int) -> bytes | None:
    """For PNG's gAMA and cHRM. None where they only restate sRGB, as many writers' do."""
    exponent = 1 / gamma if gamma and 0.01 < gamma < 100 else None
    if not (points and channels == 3 and _is_gamut(points)) or np.allclose(points, _PRIMARIES[1], atol=0.002):
        points = None
    if points is None and (exponent is None or abs(exponent - 2.2) < 0.025):
        return None
    if exponent:
        name, curve = f"Gamma {exponent:.2f}", b"para" + bytes(8) + _fixed(exponent)
    else:
        name, curve = "Custom primaries", _table(_srgb(np.linspace(0, 1, 1024)))
    return _profile(name, curve, points or _PRIMARIES[1], channels)


def codes_in(profile: bytes) -> bytes | None:
    """The four H.273 codes that a profile carries, if it does."""
    entries = profile[132 : 132 + 12 * int.from_bytes(profile[128:132])]
    for start in range(0, len(entries), 12):
        if entries[start : start + 4] == b"cicp":
            offset = int.from_bytes(entries[start + 4 : start + 8])
            codes = profile[offset + 8 : offset + 12]
            return codes if len(codes) == 4 and codes[2] == 0 else None
    return None


def lab_to_srgb(lab: np.ndarray, *, signed: bool) -> np.ndarray:
    """(H, W, 3) of 8 or 16 bits to the same type. The colour axes are signed, or else offset by half."""
    peak = np.iinfo(lab.dtype).max
    half = (peak + 1) // 2
    to_rgb = (np.linalg.inv(_to_xyz(_PRIMARIES[1])) * _D50).T.astype(np.float32)
    result = np.empty(lab.shape, lab.dtype)
    rows = max(1, BAND_PIXELS // lab.shape[1])
    for top in range(0, len(lab), rows):
        band = lab[top : top + rows]
        a, b = (((band[..., i] ^ (half * signed)).astype(np.float32) - half) * 128 / half for i in (1, 2))
        y = (band[..., 0].astype(np.float32) * 100 / peak + 16) / 116
        roots = np.dstack([y + a / 500, y, y - b / 200])
        light = (np.where(roots > 6 / 29, roots**3, (roots - 4 / 29) * 108 / 841) @ to_rgb).clip(0, 1)
        values = np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
        result[top : top + rows] = np.rint(values * peak)
    return result


def _is_gamut(points: Sequence[float]) -> bool:
    """Whether white lies inside the triangle of the primaries."""
    white, *primaries = _xyz(points)
    if len(primaries) != 3 or white[1] < 0.01 or abs(np.linalg.det(primaries)) < 1e-4:
        return False
    return bool(max(points) <= 1 and (np.linalg.solve(np.transpose(primaries), white) > 0).all())


def _xyz(points: Sequence[float]) -> np.ndarray:
    x, y = np.reshape(points, (-1, 2)).T
    return np.stack([x, y, 1 - x - y], axis=1)


def _adaptation(points: Sequence[float]) -> np.ndarray:
    """From the file's white to D50, under which profiles give their colours."""
    white = _xyz(points)[0] / points[1]
    return np.linalg.inv(_BRADFORD) @ np.diag(_BRADFORD @ _D50 / (_BRADFORD @ white)) @ _BRADFORD


def _to_xyz(points: Sequence[float]) -> np.ndarray:
    white, primaries = _xyz(points)[0] / points[1], _xyz(points)[1:].T
    return _adaptation(points) @ (primaries * np.linalg.solve(primaries, white))


def _fixed(values: np.ndarray | float) -> bytes:
    return np.rint(np.ravel(values) * 65536).astype(">i4").tobytes()


def _table(light: np.ndarray) -> bytes:
    return struct.pack(">4s4xI", b"curv", len(light)) + np.rint(light * 65535).astype(">u2").tobytes()


def _text(text: str) -> bytes:
    return struct.pack(">4s4xII4sII", b"mluc", 1, 12, b"enUS", 2 * len(text), 28) + text.encode("utf-16-be")


def _profile(name: str, curve: bytes, points: Sequence[float], channels: int, codes: bytes = b"") -> bytes:
    """A display profile of ICC 4.4. Little CMS would stamp it with the time, and leave out the codes."""
    tags = {
        b"desc": _text(name),
        b"cprt": _text("No copyright"),
        b"wtpt": b"XYZ \0\0\0\0" + _fixed(_D50),
        b"chad": b"sf32\0\0\0\0" + _fixed(_adaptation(points)),
    }
    if channels == 1:
        tags[b"kTRC"] = curve
    else:
        for letter, column in zip((b"r", b"g", b"b"), _to_xyz(points).T, strict=True):
            tags |= {letter + b"XYZ": b"XYZ \0\0\0\0" + _fixed(column), letter + b"TRC": curve}
    if codes:
        tags[b"cicp"] = b"cicp\0\0\0\0" + codes
    index, body, start = struct.pack(">I", len(tags)), b"", 132 + 12 * len(tags)
    for signature, value in tags.items():
        index += struct.pack(">4sII", signature, start + len(body), len(value))
        body += value + bytes(-len(value) % 4)
    kinds = b"mntr" + (b"GRAY" if channels == 1 else b"RGB ") + b"XYZ "
    header = struct.pack(">I4xI12s3H6x4s28x", start + len(body), 0x04400000, kinds, 2000, 1, 1, b"acsp")
    return (header + _fixed(_D50)).ljust(128, b"\0") + index + body
