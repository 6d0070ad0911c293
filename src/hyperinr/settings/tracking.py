"""The `tracking` section."""

import re
from typing import Self

from pydantic import model_validator

from hyperinr.settings.section import Section


def uri_secrets(uri: str) -> list[str]:
    """The credentials in an address. Not by a URL parser, since people leave `@` and `/` unescaped."""
    if uri.startswith("sqlite:"):
        return []
    login = uri.split("://", 1)[-1].rpartition("@")[0]
    user, colon, password = login.partition(":")
    in_query = re.findall(r"[?&;][\w-]*(?:password|pwd|token|secret)[\w-]*=([^&;]+)", uri, re.IGNORECASE)
    token = user if uri.startswith("http") else ""  # a database's user name alone is no secret
    return [secret for secret in (password if colon else token, *in_query) if secret]


class TrackingSettings(Section):
    uri: str | None = None
    """The MLflow server or database. Without it: MLFLOW_TRACKING_URI, else mlflow.db in the project."""

    @model_validator(mode="after")  # not a field's validator, whose error would quote the value
    def _holds_no_secret(self) -> Self:
        if self.uri and uri_secrets(self.uri):
            raise ValueError(
                "uri holds credentials, which would be copied to dvc.lock and to compiled pipelines; "
                "leave it null and set MLFLOW_TRACKING_URI instead"
            )
        return self
