"""Which file a job writes for which input, decided before anything is computed."""

import hashlib
import logging
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from hyperinr.errors import HyperinrError, UsageError
from hyperinr.io import s3
from hyperinr.io.images.folders import IMAGE_SUFFIXES, is_hidden, visible_files
from hyperinr.io.jobs.naming import FIELD_SUFFIX, Naming
from hyperinr.io.places import Place, S3Path, identity, name_within

logger = logging.getLogger(__name__)

UNREADABLE_SUFFIXES = frozenset({".jxl", ".jp2", ".exr", ".dng", ".cr2", ".nef", ".arw"})


class Shard(NamedTuple):
    """Part `number` of `total`, from 0."""

    number: int = 0
    total: int = 1

    def holds(self, name: Path) -> bool:
        """By the relative name alone, so that shards agree even if they list the folder at other times."""
        if self.total == 1:
            return True
        spelled = unicodedata.normalize("NFC", name.as_posix()).encode(errors="surrogateescape")
        return int.from_bytes(hashlib.sha256(spelled).digest()[:8]) % self.total == self.number


WHOLE = Shard()


@dataclass
class Plan:
    output: Place
    is_folder: bool
    is_named: bool
    """Whether the user named the output file itself, rather than a folder for it."""
    overwrite: bool
    targets: dict[Place, Place] = field(default_factory=dict)
    """The output of each input that is still to do."""
    replacing: set[Place] = field(default_factory=set)
    """Those of these inputs that have an earlier output."""
    kept: list[Place] = field(default_factory=list)
    """Outputs that the same job has made from the same inputs."""
    refused: dict[Place, str] = field(default_factory=dict)
    """Why an input has no place to go."""


def list_files(folder: Place, without: Place | None = None) -> dict[Place, Path]:
    """Each file that is not hidden or in the subfolder `without`, with its relative name, sorted by that."""
    files: dict[Place, Path] = {}
    if isinstance(folder, Path):
        files = {path: path.relative_to(folder) for path in visible_files(folder)}
    else:
        for entry in sorted(s3.list_objects(folder.uri), key=lambda entry: entry.key.split("/")):
            name = Path(entry.key.lstrip("/"))
            if ".." in name.parts:
                logger.warning("Leaving out %s: its name leads out of the folder.", entry.uri)
            elif not any(map(is_hidden, name.parts)):
                files[S3Path(entry.uri, entry.etag)] = name
    inner = without and name_within(without, folder)
    return {path: name for path, name in files.items() if not (inner and name.is_relative_to(inner))}


def inputs_among(
    files: Mapping[Place, Path], folder: Place, suffixes: Collection[str] = IMAGE_SUFFIXES
) -> dict[Place, Path]:
    """Those of a folder's files that a job takes. There must be at least one."""
    kinds = Counter(name.suffix.lower() for name in files.values())
    if suffixes == IMAGE_SUFFIXES:
        for suffix in sorted(UNREADABLE_SUFFIXES & kinds.keys()):
            logger.info("Leaving out %d %s file(s): hyperinr does not read them.", kinds[suffix], suffix)
    if kinds.keys().isdisjoint(suffixes):
        what = "images" if suffixes == IMAGE_SUFFIXES else f"{', '.join(suffixes)} files"
        raise HyperinrError(f"There are no {what} in {folder}.")
    return {path: name for path, name in files.items() if name.suffix.lower() in suffixes}


def find_inputs(folder: Path, without: Path | None = None) -> list[Path]:
    """The images of a local folder."""
    return [folder / name for name in inputs_among(list_files(folder, without), folder).values()]


def plan_outputs(
    source: Place,
    output: Place,
    suffixes: Collection[str],
    naming: Naming,
    *,
    overwrite: bool,
    shard: Shard = WHOLE,
) -> Plan:
    """Send a file to a file or into a folder; or mirror the files of a folder that have one of `suffixes`."""
    if source.is_dir():
        return _plan_folder(source, output, suffixes, naming, overwrite, shard)
    if not source.exists():
        raise HyperinrError(f"There is no file or folder at {source}.")
    if shard != WHOLE:
        raise UsageError(f"--shard splits a folder, and {source} is one file.")
    target = output / naming(Path(source.name)) if output.is_dir() else output
    if identity(target) == identity(source):
        raise UsageError(f"{target} is the input, which is never overwritten. Choose another output.")
    if target.exists() and not overwrite:
        raise HyperinrError(f"{target} exists. Add --overwrite to replace it.")
    return Plan(output, False, is_named=target == output, overwrite=overwrite, targets={source: target})


def _plan_folder(
    source: Place, output: Place, suffixes: Collection[str], naming: Naming, overwrite: bool, shard: Shard
) -> Plan:
    is_taken = isinstance(output, Path) and output.exists()  # on S3, a file and a folder can share a name
    if (is_taken or output.suffix.lower() in {*IMAGE_SUFFIXES, FIELD_SUFFIX}) and not output.is_dir():
        raise UsageError(f"{source} is a folder, so the output must be a folder too, not the file {output}.")
    inputs = inputs_among(list_files(source, output), source, suffixes)
    names = {path: naming(name) for path, name in inputs.items()}
    results_look_like_inputs = next(iter(names.values())).suffix.lower() in suffixes
    if results_look_like_inputs and identity(output) == identity(source):
        raise UsageError(f"The results would mix with the inputs in {source}. Choose another output folder.")
    # All inputs count here, whichever shard has them.
    originals, claims = set(map(identity, inputs)) - {None}, Counter(names.values())
    plan = Plan(output, True, is_named=False, overwrite=overwrite)
    for path, name in names.items():
        if not shard.holds(inputs[path]):
            continue
        target = output / name
        if claims[name] > 1:
            plan.refused[path] = f"{path}: another file would also be written to {target}. Rename one."
        elif identity(target) in originals:
            plan.refused[path] = f"{path}: its output {target} is an input, which is never overwritten."
        else:
            plan.targets[path] = target
    return plan
