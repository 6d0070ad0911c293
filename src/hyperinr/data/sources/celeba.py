"""CelebA: downloaded by torchvision, or read from a local copy."""

import re
from pathlib import Path

from pydantic import Field

from hyperinr.data.cutting import Cutting, cut_files
from hyperinr.data.downloads import DOWNLOADS, torchvision_set
from hyperinr.data.label_table import read_label_table
from hyperinr.data.labels import attach_labels
from hyperinr.data.listing import list_images, local_folder
from hyperinr.data.packing import Collection
from hyperinr.data.prepared import SPLITS
from hyperinr.data.sources.source import Source
from hyperinr.errors import HyperinrError
from hyperinr.registry import register

FACES = 202_599
LAST_TRAIN, LAST_VALIDATION = 162_770, 182_637
TABLES = "list_attr_celeba.txt", "list_attr_celeba.csv", "Anno/list_attr_celeba.txt"


@register("celeba")
class Celeba(Source):
    """The aligned faces of CelebA (Liu et al., 2015), each one's central square resized to `size`."""

    path: str | None = Field(None, min_length=1)
    """A copy or a sample, local or s3://, that replaces the download."""
    labels: str | None = Field(None, min_length=1)
    """A table of classes or attributes. By default CelebA's own, if `path` holds it."""
    label_column: str | None = None
    """Heading of the one column to take as the class."""

    def collect(self, scratch: Path) -> Collection:
        if self.path:
            root = local_folder(self.path, scratch)
        else:
            root = DOWNLOADS
            torchvision_set("CelebA", None, split="all")
        if (root / "celeba" / "img_align_celeba").is_dir():  # torchvision's root may hold other data sets too
            tables, root = root / "celeba", root / "celeba" / "img_align_celeba"
        else:
            tables = root
        listing = list_images(root, self.path or str(root), self.labels)
        table = listing.table or next((tables / name for name in TABLES if (tables / name).is_file()), None)
        numbers = {name: _number(name) for name in listing.images}
        listed = {name: f"{number:06}.jpg" for name, number in numbers.items()}  # as the table calls them
        labels = table and read_label_table(table, sorted(set(listed.values())), self.label_column).labels

        files = cut_files(listing, listing.images, Cutting(self.size), scratch)
        amount = "all" if len(files.cuts) == FACES else f"a sample of {len(files.cuts):,} of the"
        credit = (
            f"The images are {amount} {FACES:,} aligned faces of CelebA (Liu et al., 2015), in its "
            f"official splits. The central square of each was resized to {self.size} px."
        )
        collection = files.collection([_split(numbers[cut.name]) for cut in files.cuts], [credit])
        if table and labels:
            attach_labels(
                collection, [listed[cut.name] for cut in files.cuts], labels, f"the table {table.name}"
            )
        else:
            collection.notes.append("There are no labels: name CelebA's list_attr_celeba.txt in data.labels.")
        return collection


def _number(name: str) -> int:
    digits = re.search(r"(?<!\d)(\d{6})\.\w+$", name)
    if not digits or not 1 <= (number := int(digits[1])) <= FACES:
        raise HyperinrError(
            f"{name} does not end in a CelebA image number, as 000001.jpg does. For other faces, set "
            "data.source to folder."
        )
    return number


def _split(number: int) -> str:
    return SPLITS[(number > LAST_TRAIN) + (number > LAST_VALIDATION)]
