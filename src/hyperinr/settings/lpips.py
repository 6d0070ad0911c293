"""The `lpips` section."""

from typing import Literal

from hyperinr.settings.section import Section


class LpipsSettings(Section):
    backbone: Literal["vgg", "alex", "none"] = "vgg"
    """The network whose features are compared; `none` measures no LPIPS."""
    weights: str | None = None
    """The backbone's ImageNet weights as a .safetensors or .pth file, local or s3://; null downloads them."""
