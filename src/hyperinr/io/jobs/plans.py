"""Which file a job writes for which input, decided before anything is computed."""

import logging
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from hyperinr.errors import HyperinrError, UsageError
from hyperinr.io.images.folders import IMAGE_SUFFIXES, visible_files
from hyperinr.io.jobs.naming import FIELD_SUFFIX, Naming

logger = logging.getLogger(__name__)

UNREADABLE_SUFFIXES = frozenset({".jxl", ".jp2", ".exr", ".dng", ".cr2", ".nef", ".arw"})


@dataclass
class Plan:
    is_folder: bool
    is_named: bool
    """Whether the user named the output file itself, rather than a folder for it."""
    overwrite: bool
    targets: dict[Path, Path] = field(default_factory=dict)
    """The output of each input that is still to do."""
    replacing: set[Path] = field(default_factory=set)
    """Those of these inputs that have an earlier output."""
    kept: list[Path] = field(default_factory=list)
    """Outputs that the same job has made from the same inputs."""
    refused: dict[Path, str] = field(default_factory=dict)
    """Why an input has no place to go."""


def find_inputs(
    folder: Path, suffixes: Collection[str] = IMAGE_SUFFIXES, without: Path | None = None
) -> list[Path]:
    """A job's files, leaving out the subfolder `without`. There must be at least one."""
    files = list(visible_files(folder))
    if without and folder.resolve() in without.resolve().parents:
        inner = folder / without.resolve().relative_to(folder.resolve())
        files = [path for path in files if not path.is_relative_to(inner)]
    kinds = Counter(path.suffix.lower() for path in files)
    if suffixes == IMAGE_SUFFIXES:
        for suffix in sorted(UNREADABLE_SUFFIXES & kinds.keys()):
            logger.info("Leaving out %d %s file(s): hyperinr does not read them.", kinds[suffix], suffix)
    if kinds.keys().isdisjoint(suffixes):
        what = "images" if suffixes == IMAGE_SUFFIXES else f"{', '.join(suffixes)} files"
        raise HyperinrError(f"There are no {what} in {folder}.")
    return [path for path in files if path.suffix.lower() in suffixes]


def plan_outputs(
    source: Path, output: Path, suffixes: Collection[str], naming: Naming, *, overwrite: bool
) -> Plan:
    """Send a file to a file or into a folder; or mirror the files of a folder that have one of `suffixes`."""
    if not source.exists():
        raise HyperinrError(f"There is no file or folder at {source}.")
    if source.is_dir():
        return _plan_folder(source, output, suffixes, naming, overwrite)
    target = output / naming(Path(source.name)) if output.is_dir() else output
    if target.exists() and target.samefile(source):
        raise UsageError(f"{target} is the input, which is never overwritten. Choose another output.")
    if target.exists() and not overwrite:
        raise HyperinrError(f"{target} exists. Add --overwrite to replace it.")
    return Plan(is_folder=False, is_named=target == output, overwrite=overwrite, targets={source: target})


def _plan_folder(
    source: Path, output: Path, suffixes: Collection[str], naming: Naming, overwrite: bool
) -> Plan:
    if not output.is_dir() and (output.exists() or output.suffix.lower() in {*IMAGE_SUFFIXES, FIELD_SUFFIX}):
        raise UsageError(f"{source} is a folder, so the output must be a folder too, not the file {output}.")
    targets = {
        path: output / naming(path.relative_to(source)) for path in find_inputs(source, suffixes, output)
    }
    results_look_like_inputs = next(iter(targets.values())).suffix.lower() in suffixes
    if results_look_like_inputs and output.exists() and output.samefile(source):
        raise UsageError(f"The results would mix with the inputs in {source}. Choose another output folder.")
    inputs = {_identity(path) for path in targets}
    claims = Counter(targets.values())
    plan = Plan(is_folder=True, is_named=False, overwrite=overwrite)
    for path, target in targets.items():
        existing = _identity(target)
        if claims[target] > 1:
            plan.refused[path] = f"{path}: another file would also be written to {target}. Rename one."
        elif existing and existing in inputs:
            plan.refused[path] = f"{path}: its output {target} is an input, which is never overwritten."
        else:
            plan.targets[path] = target
    return plan


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for all links to one file, and None if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
