"""A loopback stand-in for the Kubeflow Pipelines API.

Where the API's specification lies beside the checkout, it also holds both sides to that.
"""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import jsonschema
from google.protobuf.json_format import ParseError

from tests.pipeline.kubeflow.definitions import VERSIONS, parser

RUN_ID = "run-1"
SPECIFICATION = Path(__file__).parents[4] / "shared" / "specs" / "kfp-v2beta1.swagger.json"


class RefusalError(Exception):
    """Its arguments are the status and the message."""


class KubeflowApi(HTTPServer):
    def __init__(self, specification):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.specification = specification
        for definition in specification["definitions"].values() if specification else ():
            if "properties" in definition:
                definition.setdefault("additionalProperties", False)
        self.parsers = {version: parser(version) for version in VERSIONS}
        self.version = VERSIONS[-1]
        self.tag = None  # what it reports instead of its version
        self.is_multi_user = self.is_behind_ui = False
        self.allowed_accounts = set()
        self.token = None
        self.faults = {}  # for the end of a path, the (status, text) of its next replies; 0 hangs up
        self.final_state = "SUCCEEDED"
        self.experiments, self.runs, self.recurring_runs = [], [], []

    def answer(self, method, target, body):
        address = urlsplit(target)
        if address.path == "/apis/v2beta1/healthz":  # real servers say more than the specification does
            return self._health()
        route = address.path.removeprefix("/apis/v2beta1/")
        if not self.specification:
            return self._reply(method, route, body)
        (operation,) = [
            operations[method]
            for path, operations in self.specification["paths"].items()
            if method in operations and re.fullmatch(re.sub(r"\{\w+\}", "[^/:]+", path), address.path)
        ]
        parameters = operation.get("parameters", [])
        assert set(parse_qs(address.query)) <= {
            entry["name"] for entry in parameters if entry["in"] == "query"
        }
        for entry in parameters:
            if entry["in"] == "body":
                self._validate(body, entry["schema"])
        reply = self._reply(method, route, body)
        self._validate(reply, operation["responses"]["200"]["schema"])
        return reply

    def _health(self):
        tag = self.tag or ("unknown" if self.version == "2.15" else f"{self.version}.0")
        return {
            "apiServerTagName" if self.is_behind_ui else "tag_name": tag,
            "multi_user": self.is_multi_user,
        }

    def _validate(self, document, schema):
        jsonschema.Draft4Validator({**schema, "definitions": self.specification["definitions"]}).validate(
            document
        )

    def _reply(self, method, path, body):
        if (method, path) == ("post", "experiments"):
            self.experiments.append({**body, "experiment_id": "experiment-1"})
            return self.experiments[-1]
        if (method, path) == ("post", "runs"):
            self._check_run(body)
            self.runs.append(body)
            return {"run_id": RUN_ID, "state": "PENDING"}
        if (method, path) == ("post", "recurringruns"):
            self._check_run(body)
            made = {"recurring_run_id": str(len(self.recurring_runs)), "status": "ENABLED"}
            self.recurring_runs.append(body | made)
            return self.recurring_runs[-1]
        if disabled := re.fullmatch(r"recurringruns/(\d+):disable", path):
            self.recurring_runs[int(disabled[1])]["status"] = "DISABLED"
            return {}
        return {
            "experiments": {"experiments": self.experiments},
            "recurringruns": {"recurringRuns": self.recurring_runs},
            f"runs/{RUN_ID}": {"run_id": RUN_ID, "state": self.final_state},
        }[path]

    def _check_run(self, run):
        """The specification leaves the pipeline an open object, which the server parses strictly."""
        spec, platform = (run["pipeline_spec"][part] for part in ("pipeline_spec", "platform_spec"))
        try:
            self.parsers[self.version](spec, platform)
        except ParseError as error:
            raise RefusalError(400, "Failed to create a new run: unknown template format") from error
        assert set(run["runtime_config"]["parameters"]) <= set(spec["root"]["inputDefinitions"]["parameters"])
        account = run.get("service_account")
        if self.version == "2.18" and account not in {None, "pipeline-runner", *self.allowed_accounts}:
            raise RefusalError(400, f"Failed to create a new run: service account {account!r} is not allowed")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        status, text = self._reply(body)
        if status:
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(text.encode())

    def _reply(self, body):
        if faults := self.server.faults.get(self.path.rpartition("/")[2]):
            return faults.pop(0)
        try:
            if self.server.token and self.headers["Authorization"] != f"Bearer {self.server.token}":
                raise RefusalError(401, "unknown token")
            return 200, json.dumps(self.server.answer(self.command.lower(), self.path, body))
        except Exception as error:
            status, message = error.args if isinstance(error, RefusalError) else (400, repr(error))
            return status, json.dumps({"message": message})

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def kubeflow_api():
    specification = json.loads(SPECIFICATION.read_bytes()) if SPECIFICATION.is_file() else None
    with KubeflowApi(specification) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
