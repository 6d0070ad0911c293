"""The file in each output that names its step and lists what that wrote. Nothing else is ever deleted."""

from pathlib import Path

from hyperinr.io.atomic import whole_file

MARKER = ".step"


def mark(folder: Path, step: str) -> None:
    (folder / MARKER).write_text("\n".join([step, *_contents(folder)]), encoding="utf-8")


def write_note(path: Path, text: str) -> None:
    """For the small files of a stage that always runs, and so need not outlast a power cut."""
    with whole_file(path, durable=False) as draft:
        draft.write_bytes(text.encode())


def foreign_file(folder: Path, step: str) -> Path | None:
    """A file there that this step did not write."""
    if folder.is_file():
        return folder
    marker = folder / MARKER
    writer, *written = marker.read_text(encoding="utf-8").split("\n") if marker.is_file() else [""]
    own = {MARKER, *written} if writer == step else set()
    return next((folder / name for name in _contents(folder) if name not in own), None)


def _contents(folder: Path) -> list[str]:
    files = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in files)
