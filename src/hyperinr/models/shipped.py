"""The models that come with the package."""

from pathlib import Path

SHIPPED = Path(__file__).parent.parent / "pretrained"
DEFAULT_ENCODER = "photos"
DEFAULT_UPSCALER = "photos-sr"
DEFAULT_CODEC = "photos-codec"
SHIPPED_CODECS: dict[str, str] = {}
"""By the identity that their files carry. One that was released is never changed or removed."""


def shipped_names() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob("*/model.safetensors"))
