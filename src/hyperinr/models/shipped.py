"""The models that come with the package."""

from pathlib import Path

SHIPPED = Path(__file__).parent.parent / "pretrained"
DEFAULT_ENCODER = "photos"
DEFAULT_UPSCALER = "photos-sr"


def shipped_names() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob("*/model.safetensors"))
