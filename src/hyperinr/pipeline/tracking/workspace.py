"""Where a step runs: in which project, at which commit, and whether for a DVC experiment."""

import hashlib
import os
import subprocess
from pathlib import Path

DIRTY = "-dirty"  # as `git describe` marks it


def project_folder() -> Path:
    """The working folder, or the project's own if this is the copy of `dvc exp run --temp` or `--queue`."""
    folder = Path.cwd()
    if not (copies := _copies_folder()):
        return folder
    root = copies.parents[2]
    # The copy holds the whole git repository, and the pipeline may lie below DVC's root.
    copied_root = next((path for path in (folder, *folder.parents) if (path / ".dvc").is_dir()), root)
    return root if copied_root == root else root / folder.relative_to(copied_root)


def experiment_name() -> str | None:
    """Set under `dvc exp run`. DVC's names are unique only within the commit that they start from."""
    name = os.environ.get("DVC_EXP_NAME")
    return f"{name}@{os.environ.get('DVC_EXP_BASELINE_REV', '')[:7]}" if name else None


def is_queued() -> bool:
    copies = _copies_folder()
    return copies is not None and not Path.cwd().is_relative_to(copies / "standalone")


def git_commit() -> str | None:
    """The commit, marked if it lacks the present settings, stages or images."""
    if commit := os.environ.get("HYPERINR_GIT_COMMIT"):
        return commit
    commit = _git("rev-parse", "HEAD")
    is_edited = _git("status", "--porcelain", "--", "params.yaml", "dvc.yaml")
    return commit and commit + DIRTY * bool(is_edited or _lacks_the_images())


def is_detached() -> bool:
    """Whether the commit was checked out by itself, and not as the end of a branch."""
    return "own" not in _branches()


def is_old_commit() -> bool:
    """Whether it is detached, or a branch has gone on from it."""
    return _branches() != {"own"}


def _branches() -> set[str]:
    """Which kinds of branch hold the commit: its `own`, which end there, and `later` ones."""
    project = str(project_folder())
    baseline = os.environ.get("DVC_EXP_BASELINE_REV")  # DVC detaches HEAD for each experiment
    if not (commit := baseline or _git("-C", project, "rev-parse", "HEAD")):
        return {"own"}
    if not baseline and not _git("-C", project, "symbolic-ref", "HEAD"):
        return set()
    tips = _git("-C", project, "for-each-ref", "--format=%(objectname)", "--contains", commit, "refs/heads")
    return {"own" if tip == commit else "later" for tip in (tips or "").split()}


def _lacks_the_images() -> bool:
    """Whether the commit's dvc.lock names another copy of the images than the workspace has."""
    source = Path("outputs", "source")
    if not ((source / "files" / "images").is_dir() and (source / "fingerprint.txt").is_file()):
        return False
    digest = hashlib.md5((source / "fingerprint.txt").read_bytes(), usedforsecurity=False).hexdigest()
    return digest not in (_git("show", "HEAD:./dvc.lock") or "")


def _copies_folder() -> Path | None:
    return next((path for path in Path.cwd().parents if path.match(".dvc/tmp/exps")), None)


def _git(*arguments: str) -> str | None:
    try:
        return subprocess.check_output(["git", *arguments], stderr=subprocess.DEVNULL, text=True).strip()
    except (OSError, subprocess.CalledProcessError):  # no git, no repository or no commit
        return None
