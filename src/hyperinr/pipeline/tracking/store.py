"""Which MLflow store is meant, and a quiet connection to it."""

import logging
import os
import re
import sqlite3
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from hyperinr.errors import HyperinrError, require_extra
from hyperinr.pipeline.tracking.relocation import relocate
from hyperinr.pipeline.tracking.workspace import project_folder
from hyperinr.settings.tracking import uri_secrets

if TYPE_CHECKING:
    from mlflow import MlflowClient


# These hold while a connection is open, unless the user has set them.
DEFAULTS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # the URL would show the password
    "MLFLOW_ENABLE_PROXY_MULTIPART_DOWNLOAD": "false",  # presigned S3 links do not pass a port-forward
    "MLFLOW_ENABLE_PROXY_MULTIPART_UPLOAD": "false",
    "MLFLOW_UV_AUTO_DETECT": "false",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",  # MLflow's own seven take four minutes to fail
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "60",
}
HURRIED_SECONDS = 15
HURRIED = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": str(HURRIED_SECONDS)}


def store_uri(setting: str | None = None) -> str:
    require_extra("mlflow", "mlflow")
    uri = (setting or os.environ.get("MLFLOW_TRACKING_URI", "")).strip()
    if uri and not uri.startswith("sqlite:///"):
        return uri
    return _sqlite_uri(project_folder() / (sqlite_file(uri) or "mlflow.db"))


def _sqlite_uri(file: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(file)).render_as_string()


def sqlite_file(uri: str) -> Path | None:
    from sqlalchemy import make_url

    return Path(make_url(uri).database or "") if uri.startswith("sqlite:///") else None


def without_secrets(text: str, uri: str) -> str:
    """`text` with the credentials of `uri` masked, however a library has quoted or split them."""
    for secret in uri_secrets(uri):
        for form in (secret, unquote(secret), quote(secret, safe=""), *re.split(r"[@/:?#]", secret)):
            if form:
                text = re.sub(rf"(?<![^\W_]){re.escape(form)}(?![^\W_])", "***", text, flags=re.IGNORECASE)
    return text


@contextmanager
def connect(setting: str | None, *, writing: bool = True, hurried: bool = False) -> Iterator["MlflowClient"]:
    """Yield a client. Whatever fails in the block becomes a one-line HyperinrError without credentials.

    Writers to a SQLite store take turns, so that what one looks for and then creates exists once.
    `hurried` gives up early on a store that does not answer.
    """
    uri = setting or os.environ.get("MLFLOW_TRACKING_URI", "")
    try:
        with ExitStack() as stack:
            uri = store_uri(setting)
            stack.enter_context(_defaults(DEFAULTS | (HURRIED if hurried else {})))
            from filelock import FileLock
            from mlflow import MlflowClient

            stack.enter_context(_silence())
            if file := sqlite_file(uri):
                if writing:
                    file.parent.mkdir(parents=True, exist_ok=True)
                    stack.enter_context(FileLock(f"{file}.lock", timeout=HURRIED_SECONDS if hurried else -1))
                    _create_sqlite(file)
                    relocate(file)
                elif not file.exists():
                    raise HyperinrError(
                        f"There is no MLflow store at {file}. Set MLFLOW_TRACKING_URI to yours."
                    )
                else:
                    with suppress(OSError, sqlite3.Error):  # a store that is read-only is read as it is
                        relocate(file)
            yield MlflowClient(uri)
    except HyperinrError:
        raise
    except Exception as error:  # MLflow passes on the errors of requests, SQLAlchemy and boto3
        message = without_secrets(f"MLflow at {uri} failed: {_cause(error)}", uri)
        raise HyperinrError(" ".join(message.split())[:600]) from None


def describe_store(client: "MlflowClient") -> str:
    return without_secrets(client.tracking_uri, client.tracking_uri)


def unless_missing[Found](get: Callable[..., Found], *keys: str) -> Found | None:
    from mlflow.exceptions import MlflowException

    try:
        return get(*keys)
    except MlflowException as error:
        if error.error_code == "RESOURCE_DOES_NOT_EXIST":
            return None
        raise


def _cause(error: BaseException) -> str:
    """The system's own reason, such as 'Connection refused', where there is one under the wrappers."""
    inner: BaseException | None = error
    while inner:
        if isinstance(inner, OSError) and inner.strerror:
            return inner.strerror + (f": {inner.filename}" if inner.filename else "")
        inner = inner.__cause__ or inner.__context__
    return str(error).partition("[SQL:")[0].strip() or type(error).__name__


def _create_sqlite(file: Path) -> None:
    """Build the tables aside: a store whose creation was cut short could never be opened again."""
    from mlflow import MlflowClient

    if not file.exists():
        with tempfile.TemporaryDirectory(dir=file.parent, prefix=f"{file.name}.") as folder:
            draft = Path(folder, "draft.db")
            # A pool would keep the file open, and Windows cannot rename an open file.
            with _defaults({"MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool"}):
                MlflowClient(_sqlite_uri(draft))
            draft.rename(file)


@contextmanager
def _defaults(variables: Mapping[str, str]) -> Iterator[None]:
    added = {name: value for name, value in variables.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            os.environ.pop(name, None)


@contextmanager
def _silence() -> Iterator[None]:
    logger = logging.getLogger("mlflow")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
