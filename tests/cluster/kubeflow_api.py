"""A loopback stand-in for the Kubeflow Pipelines API, which holds both sides to its specification."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import jsonschema
from google.protobuf.json_format import ParseDict
from kfp.kubernetes.kubernetes_executor_config_pb2 import KubernetesExecutorConfig
from kfp.pipeline_spec.pipeline_spec_pb2 import PipelineSpec, PlatformSpec

RUN_ID = "run-1"


class KubeflowApi(HTTPServer):
    def __init__(self, specification):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.specification = specification
        for definition in specification["definitions"].values():
            if "properties" in definition:
                definition.setdefault("additionalProperties", False)
        self.token = None
        self.final_state = "SUCCEEDED"
        self.experiments, self.runs = [], []

    def answer(self, method, target, body):
        address = urlsplit(target)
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
        reply = self._reply(method, address.path.removeprefix("/apis/v2beta1/"), body)
        self._validate(reply, operation["responses"]["200"]["schema"])
        return reply

    def _validate(self, document, schema):
        jsonschema.Draft4Validator({**schema, "definitions": self.specification["definitions"]}).validate(
            document
        )

    def _reply(self, method, path, body):
        if (method, path) == ("post", "experiments"):
            self.experiments.append({**body, "experiment_id": "experiment-1"})
            return self.experiments[-1]
        if (method, path) == ("post", "runs"):
            _check_pipeline(body)
            self.runs.append(body)
            return {"run_id": RUN_ID, "state": "PENDING"}
        return {
            "healthz": {"multi_user": False},
            "experiments": {"experiments": self.experiments},
            f"runs/{RUN_ID}": {"run_id": RUN_ID, "state": self.final_state},
        }[path]


def _check_pipeline(run):
    """The specification leaves the pipeline an open object; the server parses it strictly, like this."""
    pipeline = ParseDict(run["pipeline_spec"]["pipeline_spec"], PipelineSpec())
    ParseDict(run["pipeline_spec"]["platform_spec"], PlatformSpec())
    for pod in run["pipeline_spec"]["platform_spec"]["platforms"]["kubernetes"]["deploymentSpec"][
        "executors"
    ].values():
        ParseDict(pod, KubernetesExecutorConfig())
    assert set(run["runtime_config"]["parameters"]) <= set(pipeline.root.input_definitions.parameters)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        status, reply = 401, {"message": "unknown token"}
        if self.server.token is None or self.headers["Authorization"] == f"Bearer {self.server.token}":
            try:
                status, reply = 200, self.server.answer(self.command.lower(), self.path, body)
            except Exception as error:
                status, reply = 400, {"message": repr(error)}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def kubeflow_api(shared_data):
    specification = json.loads((shared_data.parent / "specs" / "kfp-v2beta1.swagger.json").read_bytes())
    with KubeflowApi(specification) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
