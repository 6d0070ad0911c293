"""The `refine` section."""

from pydantic import Field

from hyperinr.settings.section import Section


class RefineSettings(Section):
    steps: int = Field(50, ge=1, le=100_000)
    images: int = Field(8, ge=1)
    """Test images to refine."""
    compared_images: int = Field(2, ge=1)
    """How many of them are also refined with Adam and from other starts, at about 15 times the cost."""
