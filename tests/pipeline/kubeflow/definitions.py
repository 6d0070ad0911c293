"""Parsing a pipeline as each version of the server does: strictly, by its published definitions."""

import ast
import os
from functools import cache
from pathlib import Path

import pytest
from google.protobuf import any_pb2, descriptor_pool, duration_pb2, message_factory, struct_pb2
from google.protobuf.json_format import ParseDict
from google.rpc import status_pb2

FOLDER = Path(__file__).parents[3] / "build" / "kfp-definitions"
VERSIONS = ("2.15", "2.16", "2.17", "2.18")


@cache
def _pool(version):
    """The modules are read and not imported, since every version has the same names."""
    pool = descriptor_pool.DescriptorPool()
    for module in (any_pb2, duration_pb2, struct_pb2, status_pb2):
        pool.AddSerializedFile(module.DESCRIPTOR.serialized_pb)
    for name in ("pipeline_spec/pipeline_spec", "kubernetes/kubernetes_executor_config"):
        file = next(FOLDER.glob(f"{version}.*/kfp/{name}_pb2.py"), None)
        if file is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("run `make kfp-definitions` first")
        calls = [node for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, ast.Call)]
        (adding,) = [call for call in calls if getattr(call.func, "attr", "") == "AddSerializedFile"]
        pool.AddSerializedFile(ast.literal_eval(adding.args[0]))
    return pool


def parser(version):
    """A function of a pipeline and its platform part. It raises ParseError where that server refuses."""
    pool = _pool(version)

    def parse_as(name, document):
        ParseDict(document, message_factory.GetMessageClass(pool.FindMessageTypeByName(name))())

    def parse(spec, platform):
        parse_as("ml_pipelines.PipelineSpec", spec)
        parse_as("ml_pipelines.PlatformSpec", platform)
        # Those two leave the containers and the pods as open objects, which the server parses later.
        parse_as("ml_pipelines.PipelineDeploymentConfig", spec["deploymentSpec"])
        for pod in platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"].values():
            parse_as("kfp_kubernetes.KubernetesExecutorConfig", pod)

    return parse
