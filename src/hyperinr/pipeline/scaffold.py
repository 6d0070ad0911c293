"""A new pipeline project: the checkout's own pipeline files, a preset's settings, git and DVC."""

import io
import logging
import re
import shutil
import subprocess
from pathlib import Path

from ruamel.yaml import YAML

from hyperinr.errors import HyperinrError, UsageError, require_extra
from hyperinr.io import s3
from hyperinr.io.atomic import whole_file
from hyperinr.io.paths import user_path
from hyperinr.pipeline.params import load_settings, preset_path

logger = logging.getLogger(__name__)

IGNORE_HEADING = "# Written by the pipeline"


def create_project(folder: Path, preset: str, data: str | None = None) -> None:
    """Nothing is written if a file of another content is in the way."""
    files = {**pipeline_files(), "params.yaml": _params(folder, preset, data)}
    require_extra("pipeline", "dvc")
    if not shutil.which("git"):
        raise HyperinrError("git is not installed, and a project needs it.")
    taken = [name for name, content in files.items() if _is_in_the_way(folder, name, content)]
    if not (folder / "dvc.yaml").exists():  # DVC empties a stage's output before it runs
        taken += [
            name
            for name in ("outputs", "reports")
            if (folder / name).is_file() or any(folder.glob(f"{name}/*"))
        ]
    if taken:
        hint = " To renew a project's files, give --upgrade." * ("dvc.yaml" in taken)
        raise HyperinrError(f"{folder} already has its own {', '.join(taken)}; nothing was written.{hint}")
    for name, content in files.items():
        if not (folder / name).exists():
            with whole_file(folder / name) as draft:
                draft.write_bytes(content)
    extend_ignore_files(folder)
    _start_repositories(folder.resolve())


def pipeline_files() -> dict[str, bytes]:
    root = _template()
    paths = [root / "dvc.yaml", root / "pipeline.py", *sorted(root.glob("components/**/*.py"))]
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


def extend_ignore_files(folder: Path) -> None:
    for name in (".gitignore", ".dvcignore"):
        _extend_ignore_file(folder / name)


def source_for_folder(preset: str) -> str:
    """The `data.source` under which a preset reads a folder: for cifar10 and celeba, as a local copy."""
    source = load_settings(preset_path(preset), check_models=False).data.source
    return "folder" if source == "demo" else source


def _template() -> Path:
    """A wheel carries the checkout's files (see pyproject.toml); an editable install reads them in place."""
    packaged = Path(__file__).parent / "template"
    return packaged if packaged.is_dir() else Path(__file__).parents[3]


def _params(folder: Path, preset: str, data: str | None) -> bytes:
    yaml = YAML()  # keeps the preset's comments
    yaml.width, yaml.preserve_quotes = 4096, True
    yaml.representer.add_representer(
        type(None), lambda it, _: it.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    tree = yaml.load(preset_path(preset))
    tree["project"] = "-".join(re.findall(r"[A-Za-z0-9]+", folder.resolve().name))[:63] or "hyperinr"
    if data is not None:
        tree["data"].update(source=source_for_folder(preset), path=_data_path(folder.resolve(), data))
    elif tree["data"].get("source") == "folder":
        raise UsageError(f"The preset {preset} needs --data, the folder of images.")
    text = io.BytesIO()
    yaml.dump(tree, text)
    return text.getvalue()


def _data_path(project: Path, data: str) -> str:
    """As the pipeline will need it, running in `project`."""
    if s3.is_s3(data):
        return data
    path = user_path(data).resolve()
    if not path.is_dir():
        raise HyperinrError(f"There is no folder at {data}.")
    if project.is_relative_to(path):
        raise UsageError("Put the project outside the image folder, or its own pictures would join the data.")
    return path.relative_to(project).as_posix() if path.is_relative_to(project) else str(path)


def _is_in_the_way(folder: Path, name: str, content: bytes) -> bool:
    path = folder / name
    if path.is_file():
        return path.read_bytes() != content
    return path.is_symlink() or path.exists() or path.parent.is_file()


def _extend_ignore_file(path: Path) -> None:
    entries = (_template() / path.name).read_bytes().partition(IGNORE_HEADING.encode())[2].split()
    present = path.read_bytes() if path.exists() else b""
    if missing := [entry for entry in entries if entry not in present.splitlines()]:
        with path.open("ab") as file:
            file.write(b"\n" * bool(present) + b"\n".join([IGNORE_HEADING.encode(), *missing, b""]))


def _start_repositories(folder: Path) -> None:
    """A git or DVC repository that already holds the folder is used as it is."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    # Exit status 1 means inside a repository, and not ignored by it.
    if _git(folder, "check-ignore", "--quiet", "dvc.yaml").returncode != 1:
        _git(folder, "init", "--quiet")
    top = _git(folder, "rev-parse", "--show-toplevel")
    if top.returncode:
        raise HyperinrError(f"git cannot use {folder}: {' '.join(top.stderr.split())}")
    root = Path(top.stdout.rstrip("\n"))
    for parent in (folder, *folder.parents):
        if parent.is_relative_to(root) and (parent / ".dvc").is_dir():
            logger.info(f"Using the DVC repository in {parent}, with its own settings.")
            return
    try:
        with Repo.init(str(folder), subdir=folder != root) as repository, repository.config.edit() as config:
            config["core"].update(analytics=False, check_update=False)
    except DvcException as error:
        raise HyperinrError(f"Cannot set up DVC in {folder}: {' '.join(str(error).split())}") from error
    _git(folder, "add", ".dvc/config")  # DVC staged it before those two settings were in it


def _git(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True, check=False)
