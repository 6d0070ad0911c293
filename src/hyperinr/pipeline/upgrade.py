"""Renewing the files that `hyperinr init` wrote, with the user's edits merged in or kept beside them."""

import hashlib
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from hyperinr.errors import UsageError
from hyperinr.io.atomic import whole_file
from hyperinr.pipeline.scaffold import extend_ignore_files, pipeline_files

# Git's ids of the files as earlier releases wrote them, the newest first. The project's history has the text.
EARLIER = {
    "dvc.yaml": ["4888a30489ec"],
    "pipeline.py": ["58a4cda94048"],
    "components/evaluate.py": ["a3e4c891f79e"],
    "components/fingerprint.py": ["e3e20b9150d7"],
    "components/fit.py": ["f084e11a3815"],
    "components/prepare.py": ["47866998f430"],
    "components/probe.py": ["cc543f5f428e"],
    "components/refine.py": ["f55275b3b8ba"],
    "components/register.py": ["9e82af266e3b"],
    "components/report.py": ["396d46f249b8"],
    "components/superres.py": ["13770679dd94"],
    "components/train.py": ["28220e978e8b"],
}


def upgrade_project(folder: Path) -> Iterator[str]:
    """Yields a line for each file that changes."""
    if not ((folder / "params.yaml").is_file() and (folder / "dvc.yaml").is_file()):
        raise UsageError(f"{folder} has no params.yaml and dvc.yaml, so it is not a project to upgrade.")
    for name, new in pipeline_files().items():
        path, written = folder / name, [_git_id(new), *EARLIER.get(name, ())]
        own = path.read_bytes().replace(b"\r\n", b"\n") if path.exists() else None
        if own is None or _git_id(own) in written:
            content, outcome = new, "written"
        elif merged := _merged(folder, own, written, new):
            content, outcome = merged, "renewed, with your edits merged in"
        else:
            copies = (path.with_name(f"{path.name}.edited{number or ''}") for number in count())
            path.rename(kept := next(copy for copy in copies if not copy.exists()))
            content, outcome = new, f"replaced. Your edits could not be merged: copy them from {kept.name}"
        if content != own:
            with whole_file(path) as draft:
                draft.write_bytes(content)
            yield f"{name}: {outcome}"
    extend_ignore_files(folder)


def _git_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()[:12]


def _merged(folder: Path, own: bytes, written: list[str], new: bytes) -> bytes | None:
    """None if the edits clash with ours, or git never held the file as it was written."""
    base = next(filter(None, (_git(folder, "cat-file", "blob", known) for known in written)), None)
    if base is None:
        return None
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in {"own": own, "base": base, "new": new}.items():
            Path(scratch, name).write_bytes(content)
        return _git(Path(scratch), "merge-file", "--stdout", "own", "base", "new")


def _git(folder: Path, *arguments: str) -> bytes | None:
    try:
        return subprocess.check_output(["git", *arguments], cwd=folder, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return None
