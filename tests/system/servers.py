"""PostgreSQL, and the commands of the Kubernetes manifests, run on loopback."""

import os
import re
import signal
import tempfile
from contextlib import contextmanager, nullcontext
from pathlib import Path

from ruamel.yaml import YAML

from tests.system import processes

K8S = Path(__file__).parents[2] / "k8s"
NAMESPACE = "team"
NOBODY = 65534


@contextmanager
def postgres(password):
    """Yield the port of a server with the user and database `mlflow`."""
    port = processes.free_port()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "password").write_text(password)
        options = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root, so all users must be able to reach it
            options["user"] = NOBODY
            for path in (folder, folder / "password"):
                os.chown(path, NOBODY, -1)
        initdb = (
            "initdb -D data -U mlflow --pwfile=password --auth=scram-sha-256 --no-sync -E UTF8 --no-locale"
        )
        processes.run(initdb.split(), **options)
        server = ["postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", port, "-k", ""]
        createdb = ["createdb", "-h", "127.0.0.1", "-p", port, "-U", "mlflow", "mlflow"]

        def has_database():
            return processes.run(createdb, env={"PGPASSWORD": password}, check=False).returncode == 0

        with processes.running(server, folder / "log", ready=has_database, stop=signal.SIGQUIT, **options):
            yield port


def container_of(manifest, **given):
    """The command of a manifest's one container, and its variables. `given` are those that a cluster sets."""
    yaml, path = YAML(typ="safe"), K8S / manifest
    (container,) = next(iter(yaml.load_all(path)))["spec"]["template"]["spec"]["containers"]
    maps = {"hyperinr": yaml.load(K8S / "base" / "config.yaml")["data"]}
    for made in yaml.load(path.with_name("kustomization.yaml")).get("configMapGenerator", []):
        maps[made["name"]] = dict(literal.split("=", 1) for literal in made["literals"])
    env = {}
    for source in container["envFrom"]:
        env |= maps[source["configMapRef"]["name"]] if "configMapRef" in source else {}
    env |= {variable["name"]: variable["value"] for variable in container["env"] if "value" in variable}
    env |= {name: str(value) for name, value in given.items()}
    line = " ".join(container["command"] + container["args"])
    return re.sub(r"\$\((\w+)\)", lambda match: env[match[1]], line), env


def on_loopback(line, port):
    line, count = re.subn(r"--host=\S+ --port=\d+", f"--host=127.0.0.1 --port={port}", line)
    assert count == 1
    return line.split()


@contextmanager
def mlflow_from_manifest(folder, s3_server, inside=lambda env: nullcontext([])):
    """Yield the server's port. Only the addresses differ from the manifest: they are all on loopback.

    `inside(env)` yields the words that put the command in a container.
    """
    given = {**s3_server.env, "BUCKET": s3_server.bucket, "NAMESPACE": NAMESPACE, "PGPASSWORD": "for tests"}
    (line, env), port = container_of("base/mlflow.yaml", **given), processes.free_port()
    with postgres(env["PGPASSWORD"]) as postgres_port, inside(env) as prefix:
        line, count = re.subn(r"@[\w.-]+:5432/", f"@127.0.0.1:{postgres_port}/", line)
        assert count == 1
        with processes.running(
            [*prefix, *on_loopback(line, port)],
            folder / "log",
            ready=lambda: processes.answers(f"http://127.0.0.1:{port}/health"),
            cwd=folder,
            env=env,
        ):
            yield port


@contextmanager
def serving_from_manifest(folder, mlflow_port, **given):
    """Yield the port of the `serving` overlay's endpoint. Like its pod, it has no key to S3."""
    given |= {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{mlflow_port}", "HYPERINR_DEVICE": "cpu"}
    (line, env), port = container_of("overlays/serving/server.yaml", **given), processes.free_port()
    env |= {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "TMPDIR": str(folder)}
    with processes.running(
        on_loopback(line, port),
        folder / "log",
        ready=lambda: processes.answers(f"http://127.0.0.1:{port}/ping"),
        cwd=folder,
        env=env,
    ):
        yield port
