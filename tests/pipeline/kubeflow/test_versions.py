"""The compiled pipeline against the definitions of each version of Kubeflow Pipelines."""

from pathlib import Path

import pytest
import yaml
from google.protobuf.json_format import ParseError

import pipeline
from hyperinr.pipeline.kubeflow.commands import main
from hyperinr.pipeline.kubeflow.versions import Version
from hyperinr.pipeline.params import preset_names, preset_path
from tests.pipeline.kubeflow.definitions import VERSIONS, parser

PARAMS = {"params.yaml": Path(__file__).parents[3] / "params.yaml"} | {
    name: preset_path(name) for name in preset_names()
}
EVERY_CHOICE = (
    "--set=cluster={image: 'a/b@sha256:" + "0" * 64 + "', pull_secrets: [key], storage_class: fast, "
    "mounts: {photos: /photos}, train: {gpus: 2, cpus: 4, memory: 9Gi, node_selector: {pool: big}, "
    "tolerations: [{key: gpu, operator: Exists, effect: NoSchedule}]}}"
)


@pytest.fixture
def compiled(tmp_path):
    def compile_with(params, *options):
        file = tmp_path / "pipeline.yaml"
        assert main(pipeline.build, ["compile", f"--output={file}", f"--params={params}", *options]) == 0
        return list(yaml.load_all(file.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader)))

    return compile_with


@pytest.mark.parametrize("name", PARAMS)
def test_every_server_takes_the_default_pipeline(compiled, name):
    documents = compiled(PARAMS[name])
    for version in VERSIONS:
        parser(version)(*documents)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_server_takes_every_choice_compiled_for_it(compiled, version):
    parser(version)(*compiled(PARAMS["smoke"], f"--server-version={version}", EVERY_CHOICE))


@pytest.mark.parametrize(
    ("newer", "older", "field"), [("2.16", "2.15", "securityContext"), ("2.18", "2.17", "policy")]
)
def test_a_newer_field_is_used_from_the_first_version_that_has_it(compiled, newer, older, field):
    documents = compiled(PARAMS["smoke"], f"--server-version={newer}")
    with pytest.raises(ParseError, match=f'no field named "{field}"'):
        parser(older)(*documents)


@pytest.mark.parametrize(
    ("tag", "expected"),
    [("2.16.1", (2, 16)), ("v2.9", (2, 9)), ("unknown", None), ("2.18.0-rc.1", None), ("master", None)],
)
def test_only_a_release_counts_as_a_version(tag, expected):
    assert Version.parse(tag) == expected
