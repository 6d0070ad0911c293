"""Starting a run through the Kubeflow Pipelines API, and following it."""

import json
import re
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import kfp
from kfp_server_api import ApiException, V2beta1GetHealthzResponse
from urllib3.exceptions import HTTPError

from hyperinr.errors import HyperinrError, UsageError
from hyperinr.pipeline.kubeflow.versions import OLDEST, WITH_RETRY_POLICY, Version
from hyperinr.pipeline.params import Settings
from hyperinr.settings.cluster import ClusterSettings

ENDED = ("SUCCEEDED", "FAILED", "CANCELED", "SKIPPED")
TIMEOUT = 60  # seconds for an answer
PAUSE = 5  # seconds between two looks at a run
MOST_FAILURES = 360  # in a row: half an hour at least


class RequestError(HyperinrError):
    """The server refused a request, or gave no answer."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.may_pass = status is None or status in (408, 429) or status >= 500


class LostRunError(HyperinrError):
    """How a run ends is unknown, which is not to say that it failed."""


class _Client(kfp.Client):
    def health(self) -> dict[str, Any]:
        """The reply as it came, since kfp's class for it drops the version."""
        reply = self._healthz_api.healthz_service_get_healthz(
            _preload_content=False, _request_timeout=TIMEOUT
        )
        return _json_object(reply.data)

    def get_kfp_healthz(self, sleep_duration: int = 0) -> V2beta1GetHealthzResponse:
        """Ask once. kfp's own turns a refused token into five tracebacks and a timeout."""
        return V2beta1GetHealthzResponse(multi_user=self.health().get("multi_user"))

    def state(self, run_id: str) -> str | None:
        reply = self._run_api.run_service_get_run(run_id, _preload_content=False, _request_timeout=TIMEOUT)
        return _json_object(reply.data).get("state")


class Server:
    def __init__(self, host: str, namespace: str | None, token: str | None) -> None:
        address = urlsplit(host)
        if address.scheme not in ("http", "https") or not address.netloc or "@" in address.netloc:
            raise UsageError("--host takes http(s)://HOST[:PORT][/PATH], with no login in it.")
        self.host, self.namespace = host.rstrip("/"), namespace
        with self._request(), warnings.catch_warnings(action="ignore", category=FutureWarning):
            self.client = _Client(host=self.host, existing_token=token and token.strip())
            health = self.client.health()
        self.is_multi_user = bool(health.get("multi_user"))
        # The API server reports the first, and the UI in front of it the second.
        self.version = Version.parse(str(health.get("tag_name") or health.get("apiServerTagName")))

    def check(self, cluster: ClusterSettings, stated: Version | None) -> Version:
        """Refuse what the server is known to refuse, and return the version to compile for."""
        if self.is_multi_user and not (self.namespace or self.client.get_user_namespace()):
            raise UsageError(f"{self.host} is a multi-user server: give your profile's --namespace.")
        version = stated or self.version
        if version is None:
            return OLDEST
        if version < OLDEST:
            raise HyperinrError(
                f"{self.host} is Kubeflow Pipelines {version}, and this pipeline needs {OLDEST} or later. "
                "If your distribution has numbers of its own, give --server-version."
            )
        if version < WITH_RETRY_POLICY and _names_a_policy(cluster):
            raise UsageError(
                f"cluster.retry_policy needs Kubeflow Pipelines {WITH_RETRY_POLICY}, and {self.host} is "
                f"{version}: set it to auto."
            )
        return version

    def start(
        self, package: Path, arguments: dict[str, str], settings: Settings, experiment: str | None
    ) -> str:
        """Return the run's ID."""
        with self._request(settings.cluster):
            return self.client.create_run_from_pipeline_package(
                str(package),
                arguments,
                run_name=f"{settings.project} {datetime.now():%Y-%m-%d %H:%M:%S}",
                experiment_name=experiment or settings.project,
                namespace=self.namespace,
                service_account=settings.cluster.service_account,
            ).run_id

    def schedule(
        self, package: Path, arguments: dict[str, str], settings: Settings, experiment: str | None, cron: str
    ) -> str:
        """Make a recurring run in place of the project's earlier one, and return its URL."""
        name = f"{settings.project} on a schedule"
        with self._request(settings.cluster):
            parent = self.client.create_experiment(experiment or settings.project, namespace=self.namespace)
            earlier = self.client.list_recurring_runs(experiment_id=parent.experiment_id, page_size=200)
            made = self.client.create_recurring_run(
                parent.experiment_id,
                name,
                cron_expression=cron,
                max_concurrency="1",  # the API writes 64-bit integers as text
                no_catchup=True,
                params=arguments,
                pipeline_package_path=str(package),
                service_account=settings.cluster.service_account,
            )
            for one in earlier.recurring_runs or ():
                if one.display_name == name and one.status == "ENABLED":
                    self.client.disable_recurring_run(one.recurring_run_id)
                    print(f"Disabled the earlier recurring run, {one.recurring_run_id}.")
        return f"{self.host}/#/recurringrun/details/{made.recurring_run_id}"

    def url(self, run_id: str) -> str:
        return f"{self.host}/#/runs/details/{run_id}"

    def wait(self, run_id: str) -> None:
        """Not kfp's own wait, which never ends for a cancelled run and ends at the first 502."""
        while (state := self._state(run_id)) not in ENDED:
            time.sleep(PAUSE)
        if state != "SUCCEEDED":
            raise HyperinrError(f"The run ended as {state}: see {self.url(run_id)}")

    def _state(self, run_id: str) -> str | None:
        failures = 0
        while True:
            try:
                with self._request():
                    return self.client.state(run_id)
            except RequestError as error:
                failures += 1
                if not error.may_pass or failures == MOST_FAILURES:
                    raise LostRunError(
                        f"{error} The run may still be going; "
                        f"`pipeline.py wait {run_id} --host {self.host}` follows it again."
                    ) from error
                if failures == 1:
                    print(f"{error} Still waiting.", file=sys.stderr)
            time.sleep(PAUSE)

    @contextmanager
    def _request(self, cluster: ClusterSettings | None = None) -> Iterator[None]:
        try:
            with redirect_stdout(sys.stderr):  # the client prints links
                yield
        except ApiException as error:
            cause = _cause(error)
            message = f"{self.host} answered {error.status}: {cause}. {_remedy(error.status, cause, cluster)}"
            raise RequestError(message.strip(), error.status) from error
        except HTTPError as error:
            cause = str(getattr(error, "reason", error))
            raise RequestError(f"Cannot reach Kubeflow Pipelines at {self.host}: {cause}.") from error


def _json_object(body: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(reply := json.loads(body), dict):
            return reply
    raise ApiException(200, "a page instead of the API")  # such as the login that a gateway redirects to


def _cause(error: ApiException) -> str:
    text = error.body.decode(errors="replace") if isinstance(error.body, bytes) else error.body
    with suppress(ValueError, TypeError, KeyError):
        text = json.loads(text)["message"]
    text = " ".join(str(text or error.reason).split()).rstrip(".")
    return text if len(text) < 600 else f"{text[:150]} … {text[-450:]}"  # Go puts the first cause last


def _names_a_policy(cluster: ClusterSettings) -> bool:
    return bool(cluster.retries) and cluster.retry_policy not in ("auto", None)


def _remedy(status: int, cause: str, cluster: ClusterSettings | None) -> str:
    if cluster and cluster.service_account and status != 401 and _is_about_the_account(cause, cluster):
        return (
            f"Set cluster.service_account to null, or have {cluster.service_account} added to the server's "
            "ALLOWEDSERVICEACCOUNTS; a multi-user server also wants your right to `use` it."
        )
    if cluster and re.search("unknown (template format|field)", cause):
        change = (
            "Set cluster.retry_policy to auto" if _names_a_policy(cluster) else "Give its --server-version"
        )
        return f"The pipeline is too new for the server. {change}; {OLDEST} is the oldest that works."
    if status in (401, 403):
        return "Check --namespace, and --token or KFP_TOKEN, which may have expired."
    if status == 200 or (status == 404 and "<" in cause):
        return "Check --token, and --host, which ends in /pipeline behind Kubeflow's gateway."
    if cluster and status in (502, 504):
        return "The run may have started all the same: look before you submit again."
    return ""


def _is_about_the_account(cause: str, cluster: ClusterSettings) -> bool:
    # Not any "serviceaccount": a refused token's user is system:serviceaccount:NAMESPACE:NAME.
    return str(cluster.service_account) in cause or bool(re.search("service account|serviceaccounts", cause))
