"""Settle which images a run uses, so that a commit or an experiment gets its own.

A local folder is copied into the stage's output, which DVC versions. Any other source can only be checked.
"""

import logging
import os
from pathlib import Path
from typing import NoReturn

from hyperinr.data import snapshot
from hyperinr.data.fingerprint import source_fingerprint
from hyperinr.errors import HyperinrError, UsageError
from hyperinr.io.paths import user_path
from hyperinr.io.s3 import is_s3
from hyperinr.pipeline.lock import check_out, hash_of, locked_data, locked_hash, locked_stages
from hyperinr.pipeline.marker import MARKER, write_note
from hyperinr.pipeline.tracking.workspace import is_detached, is_old_commit, is_queued, project_folder
from hyperinr.settings.data import DataSettings

logger = logging.getLogger(__name__)

STAGE = "source"
OUTPUT = Path("outputs", STAGE)
FILES, FINGERPRINT = "files", "fingerprint.txt"  # the stage's two outputs
# Beside them, and not versioned: what the folder held when this workspace last took it, and files' hashes.
TAKEN, ORIGINALS_MEMO, COPY_MEMO = ".taken", ".originals.json", ".copy.json"
DECLINED = ".declined"  # the folder and dvc.lock when the user last chose DVC's copy
OVERRIDE = "HYPERINR_TAKE_IMAGES"
TAKE_THEM = f"To take them as they are now, run `{OVERRIDE}=1 dvc repro`."


def run(settings: DataSettings, output: Path, *, in_place: bool = False) -> None:
    copy = output / FILES
    if any(copy.glob("*")) and not (copy / MARKER).is_file():
        raise UsageError(f"{copy} holds something other than this step's output, so it is not replaced.")
    write_note(copy / MARKER, STAGE)
    if snapshot.can_copy(settings) and not in_place:
        fingerprint = _settle_copy(settings, output)
    else:
        fingerprint = source_fingerprint(located(settings))
        if _keeps_locked(settings, output, fingerprint):
            _refuse(settings)
        snapshot.update_copy(copy, snapshot.copied_files(copy, output / COPY_MEMO), snapshot.Files({}, {}))
        write_note(output / TAKEN, hash_of(fingerprint))
    write_note(output / FINGERPRINT, fingerprint)


def located(settings: DataSettings) -> DataSettings:
    """An experiment's copy of the project lacks what git ignores, so its paths lead to the project itself."""
    if (project := project_folder()) == Path.cwd():
        return settings
    places = {"path": settings.path, "labels": settings.labels}
    return settings.model_copy(
        update={key: str(project / user_path(at)) for key, at in places.items() if at and not is_s3(at)}
    )


def fingerprint_in_use(settings: DataSettings) -> str:
    """Stands for the images that `prepare` would read after this stage."""
    is_copied = STAGE in locked_stages() and (OUTPUT / FILES / snapshot.IMAGES).is_dir()
    if not (is_copied and snapshot.can_copy(settings)):
        return source_fingerprint(located(settings))
    originals = _originals(settings, OUTPUT)
    if originals and not _keeps_locked(settings, OUTPUT, originals.fingerprint):
        return originals.fingerprint
    return snapshot.copied_files(OUTPUT / FILES, OUTPUT / COPY_MEMO).fingerprint


def check_prepared(settings: DataSettings, prepare_hash: str | None) -> None:
    """Without this stage, dvc.lock has one hash for the images and the preparing code together."""
    if _is_told_to_take() or not settings.path:
        return
    prepared = locked_stages().get("prepare", {})
    is_same_place = locked_data(prepared).get("path") == settings.path
    if is_same_place and locked_hash(prepared, "prepare.txt") != prepare_hash and is_old_commit():
        raise HyperinrError(
            f"This commit has no copy of the images in {settings.path}, and they or the code that prepares "
            f"them have changed since. `dvc checkout` restores its results. {TAKE_THEM}"
        )


def _settle_copy(settings: DataSettings, output: Path) -> str:
    if output.resolve().is_relative_to(user_path(str(settings.path)).resolve()):
        raise UsageError(
            "data.path holds the project, whose own pictures would join the data: name a subfolder."
        )
    copy, originals = output / FILES, _originals(settings, output)
    if originals and not _keeps_locked(settings, output, originals.fingerprint):
        snapshot.update_copy(copy, snapshot.copied_files(copy, output / COPY_MEMO), originals)
        write_note(output / TAKEN, hash_of(originals.fingerprint))
        return originals.fingerprint
    stage = locked_stages()[STAGE]
    if originals and locked_data(stage).get("labels") != settings.labels:
        _refuse(settings)
    for attempt in ("as it is", "restored"):
        if attempt == "restored":
            check_out(copy)
        fingerprint = snapshot.copied_files(copy, output / COPY_MEMO).fingerprint
        if hash_of(fingerprint) == locked_hash(stage, FINGERPRINT):
            others = f", not those now in {settings.path}. {TAKE_THEM}" if originals else "."
            logger.warning(f"Using DVC's copy of the images that dvc.lock names{others}")
            return fingerprint
    raise HyperinrError(
        f"The images that dvc.lock names are neither in {settings.path} nor in DVC's cache: run `dvc pull`."
        + (f" {TAKE_THEM}" if originals else "")
    )


def _originals(settings: DataSettings, output: Path) -> snapshot.Files | None:
    """None where they cannot be read and dvc.lock has a copy to use instead, as in a clone."""
    try:
        return snapshot.original_files(located(settings), output / ORIGINALS_MEMO)
    except HyperinrError as error:
        locked = locked_data(locked_stages().get(STAGE, {}))
        is_locked = (locked.get("path"), locked.get("labels")) == (settings.path, settings.labels)
        if is_locked and not _is_told_to_take():
            logger.warning(error)
            return None
        raise


def _keeps_locked(settings: DataSettings, output: Path, fingerprint: str) -> bool:
    """Whether to use what dvc.lock names, and not the folder. Where that is in doubt, the user decides."""
    stage = locked_stages().get(STAGE)
    if stage is None:
        check_prepared(settings, None)
        return False
    locked = locked_hash(stage, FINGERPRINT)
    is_same_place = settings.path and locked_data(stage).get("path") == settings.path
    present, choice = hash_of(fingerprint), os.environ.get(OVERRIDE)
    if present == locked or not is_same_place or _is_told_to_take():
        return False
    if choice == "0":
        write_note(output / DECLINED, f"{present} {locked}")
    taken, declined = (_read(project_folder() / output / name) for name in (TAKEN, DECLINED))
    if choice == "0" or declined == f"{present} {locked}" or is_queued() or is_detached():
        return True
    if taken == locked:  # only the folder has changed
        return False
    if taken == present and is_old_commit():  # only the commit has
        return True
    raise HyperinrError(
        f"{settings.path} holds other images or labels than dvc.lock names, and either may be the newer. "
        f"{TAKE_THEM} To use DVC's copy of those in dvc.lock, run `{OVERRIDE}=0 dvc repro`."
    )


def _is_told_to_take() -> bool:
    return os.environ.get(OVERRIDE, "") not in ("", "0")


def _read(path: Path) -> str | None:
    return path.read_text() if path.is_file() else None


def _refuse(settings: DataSettings) -> NoReturn:
    raise HyperinrError(
        f"The images or labels for {settings.path} are not those that dvc.lock names, and DVC has no copy "
        f"of those. `dvc checkout` restores their results. {TAKE_THEM}"
    )
