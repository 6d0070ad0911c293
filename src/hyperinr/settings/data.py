"""The `data` section."""

from typing import Literal, Self

from pydantic import Field, model_validator

from hyperinr.settings.section import Section


class DataSettings(Section):
    source: Literal["demo", "cifar10", "celeba", "folder"] = "demo"
    path: str | None = Field(None, min_length=1)
    """The image folder, local or s3://. For cifar10 and celeba, a local copy that replaces the download."""
    size: int = Field(32, ge=8, le=1024)
    """Side of the square prepared images, in pixels."""
    limit: int | None = Field(None, ge=1)
    """Most images in a split."""
    mode: Literal["patches", "resize"] = "patches"
    """Cut a folder's images into patches at their own resolution, or resize each one's central square."""
    patches: int = Field(16, ge=1, le=4096)
    """Patches from each image of a folder; a small image gives fewer."""
    validation_share: float = Field(0.1, gt=0, le=0.45)
    """Part of a folder's images held out for validation, unless it has a validation subfolder."""
    test_share: float = Field(0.1, gt=0, le=0.45)
    """Part of a folder's images held out for testing, unless it has a test subfolder."""
    splits: dict[str, Literal["train", "validation", "test", "skip", "ordinary"]] = Field(
        default_factory=dict
    )
    """What subfolders are, by their paths, where their names leave a doubt or mislead."""
    whole_images: int = Field(4, ge=0, le=1000)
    """Test images of a folder that are also kept uncut, when the rest are patches."""
    labels: str | None = Field(None, min_length=1)
    """A table of classes or attributes. By default the folder's labels.csv, or CelebA's own table."""
    label_column: str | None = None
    """Heading of the table's column to use, when several could be meant."""

    @model_validator(mode="after")
    def _fits_the_source(self) -> Self:
        if self.source == "folder" and self.path is None:
            raise ValueError("the folder source needs data.path, the folder of images")
        if self.source == "demo" and self.path is not None:
            raise ValueError(
                "the demo source reads no data.path; for your own images, set data.source to folder"
            )
        if self.source == "demo" and self.size > 128:
            raise ValueError("the demo photos are too small for a data.size above 128")
        if self.source == "cifar10" and self.size != 32:
            raise ValueError("data.size must be 32 for cifar10")
        if self.source != "folder" and self.splits:
            raise ValueError("data.splits applies only to the folder source")
        if self.source not in ("folder", "celeba") and (self.labels or self.label_column):
            raise ValueError("data.labels and data.label_column apply only to the folder and celeba sources")
        return self
