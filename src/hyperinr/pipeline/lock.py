"""What dvc.lock says that a stage last read and wrote."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from hyperinr.errors import HyperinrError


def locked_stages() -> dict[str, Any]:
    try:
        return (YAML(typ="safe", pure=True).load(Path("dvc.lock")) or {}).get("stages", {})
    except FileNotFoundError:
        return {}
    except YAMLError as error:
        raise HyperinrError("dvc.lock is not valid YAML; does it hold a merge conflict?") from error


def locked_hash(stage: dict[str, Any], file_name: str) -> str | None:
    entries = [*stage.get("deps", ()), *stage.get("outs", ())]
    return next((entry["md5"] for entry in entries if Path(entry["path"]).name == file_name), None)


def locked_data(stage: dict[str, Any]) -> dict[str, Any]:
    """The `data` section that the stage ran with."""
    return stage.get("params", {}).get("params.yaml", {}).get("data", {})


def hash_of(text: str) -> str:
    """As dvc.lock would give it for a file with this text."""
    return hashlib.md5(text.encode(), usedforsecurity=False).hexdigest()


def check_out(output: Path) -> bool:
    """Restore the running stage's own output from DVC's cache. `dvc checkout` would find it locked."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo

    with suppress(DvcException, OSError), Repo() as repository:
        (locked,) = repository.find_outs_by_path(str(output))
        if locked.hash_info:
            locked.checkout(force=True)
            return True
    return False
