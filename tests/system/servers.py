"""PostgreSQL, and the MLflow server as the Kubernetes manifest starts it."""

import os
import re
import signal
import tempfile
from contextlib import contextmanager, nullcontext
from pathlib import Path

from ruamel.yaml import YAML

from tests.system import processes

MANIFEST = Path(__file__).parents[2] / "k8s" / "base" / "mlflow.yaml"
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


@contextmanager
def mlflow_from_manifest(folder, s3_server, inside=lambda env: nullcontext([])):
    """Yield the server's port. Only the addresses differ from the manifest: they are all on loopback.

    `inside(env)` yields the words that put the command in a container.
    """
    deployment = next(item for item in YAML(typ="safe").load_all(MANIFEST) if item["kind"] == "Deployment")
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    env = YAML(typ="safe").load(MANIFEST.with_name("config.yaml"))["data"]
    env |= {variable["name"]: variable.get("value", "") for variable in container["env"]}
    env |= {**s3_server.env, "BUCKET": s3_server.bucket, "NAMESPACE": NAMESPACE, "PGPASSWORD": "for tests"}
    port = processes.free_port()
    with postgres(env["PGPASSWORD"]) as postgres_port, inside(env) as prefix:
        line = " ".join(container["command"] + container["args"])
        for pattern, local in {
            r"--host=\S+": "--host=127.0.0.1",
            r"--port=\d+": f"--port={port}",
            r"@[\w.-]+:5432/": f"@127.0.0.1:{postgres_port}/",
        }.items():
            line, count = re.subn(pattern, local, line)
            assert count == 1, f"{pattern} is not in the manifest"
        command = re.sub(r"\$\((\w+)\)", lambda match: env[match[1]], line).split()
        with processes.running(
            [*prefix, *command],
            folder / "log",
            ready=lambda: processes.answers(f"http://127.0.0.1:{port}/health"),
            cwd=folder,
            env=env,
        ):
            yield port
