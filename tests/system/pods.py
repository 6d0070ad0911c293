"""Runs a compiled pipeline in an image, standing in for Kubeflow and the kubelet."""

import json
import os
import shutil
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from pathlib import Path

from tests.system import processes

METER = """import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdin=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print("", usage.ru_maxrss, usage.ru_utime + usage.ru_stime)
sys.exit(status)"""
USER = 1000
STORE = "minio://"  # the launcher shows these addresses to a step under /minio


@contextmanager
def container(image, env, volumes=()):
    """Yield the words that run a command in a new container, as the image's user."""
    name = processes.run(["buildah", "from", "--pull-never", image]).stdout.strip()
    options = [*(f"--env={key}={value}" for key, value in env.items()), *(f"--volume={v}" for v in volumes)]
    try:
        yield ["buildah", "run", "--isolation=chroot", "--cap-drop=all", *options, name, "--"]
    finally:
        processes.run(["buildah", "rm", name])


@dataclass(frozen=True)
class Pod:
    step: str
    resources: dict
    peak_bytes: int
    cpu_seconds: float
    owners: set
    """The users whose files it left."""


@dataclass
class Cluster:
    image: str
    folder: Path
    config_maps: dict
    secrets: dict
    pods: list = field(default_factory=list)

    def run(self, spec, platform):
        self.spec, self.platform = spec, platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
        parameters = spec["root"]["inputDefinitions"]["parameters"]
        return self._dag(spec["root"], {name: entry["defaultValue"] for name, entry in parameters.items()})

    def _dag(self, component, given):
        tasks, made = component["dag"]["tasks"], {}
        order = TopologicalSorter({name: task.get("dependentTasks", []) for name, task in tasks.items()})
        for name in order.static_order():
            task = tasks[name]
            inner = self.spec["components"][task["componentRef"]["name"]]
            parameters, artifacts = (
                {key: _resolve(source, given, made) for key, source in task["inputs"].get(kind, {}).items()}
                for kind in ("parameters", "artifacts")
            )
            if loop := task.get("parameterIterator"):
                items = json.loads(loop["items"]["raw"])
                rounds = [
                    self._dag(inner, parameters | artifacts | {loop["itemInput"]: item}) for item in items
                ]
                made[name] = {key: [entry for one in rounds for entry in one[key]] for key in rounds[0]}
            else:
                made[name] = self._pod(name, inner, parameters, artifacts)
        outputs = component["dag"]["outputs"]["artifacts"]
        return {
            key: made[selector["producerSubtask"]][selector["outputArtifactKey"]]
            for key, output in outputs.items()
            for selector in output["artifactSelectors"]
        }

    def _pod(self, step, component, parameters, artifacts):
        spec = self.spec["deploymentSpec"]["executors"][component["executorLabel"]]["container"]
        kubernetes = self.platform[component["executorLabel"]]
        disk = Path(tempfile.mkdtemp(dir=self.folder, prefix=f"{step}-"))
        mounts = [
            "/minio",
            "/tmp/kfp_outputs",
            *(entry["mountPath"] for entry in kubernetes["emptyDirMounts"]),
        ]
        for mount in mounts:
            _make_open(disk / mount[1:])
        for entry in (entry for entries in artifacts.values() for entry in entries):
            name = entry["uri"].removeprefix(STORE)
            shutil.copytree(self.folder / "store" / name, disk / "minio" / name, dirs_exist_ok=True)
        (disk / "minio" / disk.name).mkdir()
        for path in (disk / "minio").rglob("*"):  # the launcher makes these, as the container's user
            os.chown(path, USER, USER)

        declared = component["outputDefinitions"]
        outputs = {
            key: [
                {
                    "name": key,
                    "uri": f"{STORE}{disk.name}/{key}",
                    "type": entry["artifactType"],
                    "metadata": {},
                }
            ]
            for key, entry in declared.get("artifacts", {}).items()
        }
        files = {key: {"outputFile": f"/tmp/kfp_outputs/{key}"} for key in declared.get("parameters", {})}
        request = {
            "inputs": {"parameterValues": parameters, "artifacts": _listed(artifacts)},
            "outputs": {
                "artifacts": _listed(outputs),
                "parameters": files,
                "outputFile": "/tmp/kfp_outputs/reply",
            },
        }
        command = [word.replace("{{$}}", json.dumps(request)) for word in spec["command"] + spec["args"]]
        volumes = [f"{disk}{mount}:{mount}" for mount in mounts]
        with container(self.image, self._environment(spec, kubernetes), volumes) as run:
            peak, seconds = _measure([*run, *command])

        written = [disk / "tmp/kfp_outputs/reply", *(disk / "minio" / disk.name).rglob("*")]
        owners = {path.stat().st_uid for path in written}
        self.pods.append(Pod(step, spec["resources"], peak, seconds, owners))
        shutil.copytree(disk / "minio" / disk.name, self.folder / "store" / disk.name)
        reply = json.loads(written[0].read_text())
        for key, entry in reply.get("artifacts", {}).items():
            outputs[key][0]["metadata"] = entry["artifacts"][0].get("metadata", {})
        return outputs | reply.get("parameterValues", {})

    def _environment(self, spec, kubernetes):
        env = {entry["name"]: entry["value"] for entry in spec["env"]}
        for kind, objects in (("configMap", self.config_maps), ("secret", self.secrets)):
            for source in kubernetes[f"{kind}AsEnv"]:
                values = objects[source[f"{kind}Name"]]
                env |= {key["envVar"]: values[key[f"{kind}Key"]] for key in source["keyToEnv"]}
        return env


def _resolve(source, given, made):
    if "runtimeValue" in source:
        value = source["runtimeValue"]["constant"]
        return int(value) if isinstance(value, float) and value.is_integer() else value  # as Go writes it
    if output := source.get("taskOutputParameter") or source.get("taskOutputArtifact"):
        return made[output["producerTask"]][output.get("outputParameterKey") or output["outputArtifactKey"]]
    value = given[source.get("componentInputParameter") or source["componentInputArtifact"]]
    selector = source.get("parameterExpressionSelector")  # parseJson(string_value)["KEY"]
    return value[selector.split('"')[1]] if selector else value


def _listed(artifacts):
    return {key: {"artifacts": entries} for key, entries in artifacts.items()}


def _make_open(folder):
    """Root's, and writable by all, like an emptyDir."""
    folder.mkdir(parents=True)
    folder.chmod(0o777)


def _measure(command):
    """Run it, and return its peak memory in bytes and its seconds of CPU."""
    # From a small process of its own, since Linux starts a child's peak at its parent's size.
    kilobytes, seconds = processes.run([sys.executable, "-c", METER, *command]).stdout.split()[-2:]
    return int(kilobytes) * 1024, float(seconds)
