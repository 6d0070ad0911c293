"""A local store follows its project when that is renamed or copied. MLflow keeps absolute paths."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

ARTIFACTS = "mlruns"
KIND_TAG = "mlflow.experimentKind"
TRAINING_KIND = "custom_model_development"  # the UI's other view is for LLM traces
PATH_COLUMNS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "model_versions": ["source", "storage_location"],
}


def artifact_folder(file: Path, project: str) -> Path:
    return file.parent / ARTIFACTS / project


def relocate(file: Path) -> None:
    """Point the experiments that hyperinr made at the artifacts beside `file`. The old place is only read."""
    with closing(sqlite3.connect(file, timeout=60)) as database:
        experiments = database.execute(
            "SELECT experiment_id, name, artifact_location FROM experiments JOIN experiment_tags "
            "USING (experiment_id) WHERE key = ? AND value = ? AND artifact_location LIKE 'file:%'",
            (KIND_TAG, TRAINING_KIND),
        ).fetchall()
        for identity, name, location in experiments:
            old = Path(url2pathname(urlparse(location).path))
            new = artifact_folder(file, old.name)
            is_ours = old.parent.name == ARTIFACTS and (old.name == name or new.is_dir())
            if is_ours and old.resolve() != new.resolve():
                runs = database.execute("SELECT run_uuid FROM runs WHERE experiment_id = ?", (identity,))
                for (run,) in runs.fetchall():
                    _copy_missing(old / run, new / run)
                _rewrite(database, location, new.as_uri())


def _copy_missing(old: Path, new: Path) -> None:
    """For files that stayed behind, as when the database alone was copied."""
    for path in old.rglob("*"):
        target = new / path.relative_to(old)
        if path.is_file() and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, draft := target.with_name(f".partial-{target.name}"))
            draft.replace(target)


def _rewrite(database: sqlite3.Connection, old: str, new: str) -> None:
    with database:  # one transaction
        for table, columns in PATH_COLUMNS.items():
            for column in columns:
                database.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                    {"old": old, "new": new},
                )
