"""Show this project's runs and registered models in MLflow's UI.

It prints the address of the table of runs, and serves it to this machine alone until Ctrl-C.
For a store that is a server already, it only prints the address.
"""

import os
import socket
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from hyperinr.cli.options import whole_number
from hyperinr.errors import HyperinrError

HOST = "127.0.0.1"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=whole_number, default=5000, help="(default: 5000)")


def run(args: Namespace) -> None:
    from hyperinr.pipeline.params import load_settings
    from hyperinr.pipeline.tracking.descriptions import VIEW
    from hyperinr.pipeline.tracking.store import DEFAULTS, connect, describe_store

    settings = load_settings(Path("params.yaml"), check_models=False)
    with connect(settings.tracking.uri, writing=False) as client:
        experiment = client.get_experiment_by_name(settings.project)
        uri, store = client.tracking_uri, describe_store(client)
    if not experiment:
        raise HyperinrError(f"{store} has no runs of {settings.project} yet: run `dvc repro`.")
    # Without workflowType, the UI opens its view for language models, which shows no runs.
    query = f"workflowType=machine_learning&viewStateShareKey={VIEW}"
    page = f"/#/experiments/{experiment.experiment_id}/runs?{query}"
    if uri.startswith(("http://", "https://")):
        scheme, _, rest = uri.partition("://")
        print(f"{scheme}://{rest.rpartition('@')[2].partition('?')[0].rstrip('/')}{page}")
        return
    try:
        with socket.create_server((HOST, args.port)) as trial:
            port = trial.getsockname()[1]
    except (OSError, OverflowError) as error:
        raise HyperinrError(f"Port {args.port} is not free: choose another with --port.") from error
    print(f"http://{HOST}:{port}{page}", flush=True)
    variables = {
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # its workers take 2 GB
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
        **DEFAULTS,
        **os.environ,
        "MLFLOW_BACKEND_STORE_URI": uri,  # a command line would show its password
    }
    options = [f"--host={HOST}", f"--port={port}", "--workers=1", "--uvicorn-opts=--log-level=warning"]
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", "server", *options], variables)
