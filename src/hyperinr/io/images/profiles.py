"""ICC colour profiles."""

import io

import imagecodecs
import numpy as np
from PIL import ImageCms

from hyperinr.errors import HyperinrError

_SPACES = {1: b"GRAY", 3: b"RGB ", 4: b"CMYK"}


def matching(profile: bytes | None, channels: int) -> bytes | None:
    """The profile, if it describes pixels of so many channels. Viewers ignore any other."""
    if not profile or profile[36:40] != b"acsp" or profile[16:20] != _SPACES[channels]:
        return None
    length = int.from_bytes(profile[:4])  # some files pad the profile, which PNG does not allow
    return profile[:length] if length <= len(profile) else None


def is_srgb(profile: bytes) -> bool:
    """Whether a file would look the same without this profile."""
    try:
        return ImageCms.getProfileDescription(io.BytesIO(profile)).startswith("sRGB")
    except ImageCms.PyCMSError:
        return False


def cmyk_to_srgb(inks: np.ndarray, profile: bytes | None) -> np.ndarray:
    """(H, W, 4) amounts of ink to (H, W, 3) of the same type, through the press's profile if there is one."""
    peak = np.iinfo(inks.dtype).max
    profile = matching(profile, 4)
    if profile is None:
        white = peak - inks[..., 3].astype(np.uint32)
        planes = [(((peak - inks[..., i]) * white + peak // 2) // peak).astype(inks.dtype) for i in range(3)]
        return np.dstack(planes)
    try:
        return imagecodecs.cms_transform(
            np.ascontiguousarray(inks),
            profile,
            imagecodecs.cms_profile("srgb"),
            colorspace="cmyk",
            outcolorspace="rgb",
            planar=False,
        )
    except imagecodecs.CmsError as error:
        raise HyperinrError("Its CMYK colour profile cannot be applied.") from error
