"""Starting a run through the Kubeflow Pipelines API."""

import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from datetime import datetime
from pathlib import Path
from urllib.parse import urlsplit

import kfp
from kfp_server_api import ApiException, V2beta1GetHealthzResponse
from urllib3.exceptions import HTTPError

from hyperinr.errors import HyperinrError, UsageError
from hyperinr.settings import Settings

ENDED = ("SUCCEEDED", "FAILED", "CANCELED", "SKIPPED")


class _Client(kfp.Client):
    def get_kfp_healthz(self, sleep_duration: int = 0) -> V2beta1GetHealthzResponse:
        """Ask once. kfp's own turns a refused token into five tracebacks and a timeout."""
        return self._healthz_api.healthz_service_get_healthz(_request_timeout=60)


class Server:
    def __init__(self, host: str, namespace: str | None, token: str | None) -> None:
        address = urlsplit(host)
        if address.scheme not in ("http", "https") or not address.netloc or "@" in address.netloc:
            raise UsageError("--host takes http(s)://HOST[:PORT][/PATH], with no login in it.")
        self.host, self.namespace = host.rstrip("/"), namespace
        with self._request(), warnings.catch_warnings(action="ignore", category=FutureWarning):
            self.client = _Client(host=self.host, existing_token=token and token.strip())

    def start(
        self, package: Path, arguments: dict[str, str], settings: Settings, experiment: str | None
    ) -> str:
        """Return the run's ID."""
        with self._request():
            return self.client.create_run_from_pipeline_package(
                str(package),
                arguments,
                run_name=f"{settings.project} {datetime.now():%Y-%m-%d %H:%M:%S}",
                experiment_name=experiment or settings.project,
                namespace=self.namespace,
                service_account=settings.cluster.service_account,
            ).run_id

    def url(self, run_id: str) -> str:
        return f"{self.host}/#/runs/details/{run_id}"

    def wait(self, run_id: str) -> None:
        with self._request():  # not kfp's own wait, which never ends for a cancelled run
            while (state := self.client.get_run(run_id).state) not in ENDED:
                time.sleep(5)
        if state != "SUCCEEDED":
            raise HyperinrError(f"The run ended as {state}: see {self.url(run_id)}")

    @contextmanager
    def _request(self) -> Iterator[None]:
        try:
            with redirect_stdout(sys.stderr):  # the client prints links
                yield
        except ApiException as error:
            cause = " ".join(f"{error.reason} {error.body or ''}".split())[:300]
            hint = " Check --token and --namespace." if error.status in (401, 403) else ""
            raise HyperinrError(f"{self.host} answered {error.status}: {cause}{hint}") from error
        except HTTPError as error:
            cause = str(getattr(error, "reason", error))
            raise HyperinrError(f"Cannot reach Kubeflow Pipelines at {self.host}: {cause}") from error
