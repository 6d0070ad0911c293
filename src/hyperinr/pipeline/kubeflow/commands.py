"""The commands of pipeline.py: compile the Kubeflow DAG, run it on this machine, or submit it."""

import gc
import os
import sys
import tempfile
import warnings
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

from kfp import compiler, local

from hyperinr.errors import HyperinrError, UsageError
from hyperinr.io.atomic import whole_file
from hyperinr.io.s3 import is_s3
from hyperinr.pipeline.kubeflow.feasibility import check_feasible
from hyperinr.pipeline.kubeflow.plan import Plan
from hyperinr.pipeline.kubeflow.schedule import check_can_recur, kubeflow_cron
from hyperinr.pipeline.kubeflow.sizing import describe_pods
from hyperinr.pipeline.kubeflow.sources import check_pods_can_prepare, pushed_data, with_pinned_starts
from hyperinr.pipeline.kubeflow.submission import LostRunError, RequestError, Server
from hyperinr.pipeline.kubeflow.versions import OLDEST, Version
from hyperinr.pipeline.params import Settings, load_settings
from hyperinr.pipeline.tracking.workspace import DIRTY, git_commit

Build = Callable[[Plan], Any]


def main(build: Build, argv: Sequence[str] | None = None) -> int:
    """Run one command on the DAG that `build` makes, and return its exit status."""
    gc.freeze()  # or a tenth of the time goes to searching what kfp imported for garbage
    args = _parser().parse_args(argv)
    try:
        args.command(build, args)
    except (HyperinrError, OSError) as error:
        print(f"pipeline.py: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 3 if isinstance(error, LostRunError) else 1
    except KeyboardInterrupt:
        print("pipeline.py: Interrupted. A run that was submitted goes on.", file=sys.stderr)
        return 130
    return 0


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="pipeline.py", description=__doc__)
    commands = parser.add_subparsers(required=True)

    def add(name: str, run: Callable[[Build, Namespace], None]) -> ArgumentParser:
        command = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        command.add_argument("--params", type=Path, default=Path("params.yaml"), metavar="FILE")
        command.add_argument(
            "--set", action="append", default=[], metavar="KEY=VALUE", help="change a setting for this once"
        )
        command.set_defaults(command=run)
        return command

    compiling = add("compile", _compile)
    compiling.add_argument("-o", "--output", type=Path, required=True, metavar="FILE", help="a .yaml file")

    here = add("local", _local)
    here.add_argument("-o", "--output", type=Path, default=Path("local_outputs"), metavar="FOLDER")
    here.add_argument("--gpus", type=int, default=0, help="GPUs to train on (default: 0)")
    here.add_argument("--data", choices=("dvc", "prepare"), default="prepare", help="as for submit")

    submit = add("submit", _submit)
    waiting = commands.add_parser("wait", help=_wait.__doc__, description=_wait.__doc__)
    waiting.add_argument("run", metavar="RUN", help="the ID at the end of the run's URL")
    waiting.set_defaults(command=_wait)
    for command in (submit, waiting):
        command.add_argument("--host", required=True, metavar="URL", help="the Kubeflow Pipelines API")
        command.add_argument(
            "--token", help="a bearer token (default: KFP_TOKEN, which keeps it out of `ps`)"
        )
    for command, default in ((compiling, OLDEST), (submit, "the one that it reports")):
        command.add_argument(
            "--no-cache", action="store_true", help="run every step, whatever Kubeflow has cached"
        )
        command.add_argument(
            "--server-version",
            type=_version,
            metavar="X.Y",
            help=f"the server's version (default: {default})",
        )
    submit.add_argument("--namespace", help="your profile's namespace, on a multi-user server")
    submit.add_argument("--experiment", help="Kubeflow's experiment (default: the project's name)")
    submit.add_argument("--wait", action="store_true", help="wait for the run, and fail if it does")
    submit.add_argument(
        "--schedule", metavar="CRON", help="recur, as with '0 3 * * *', and train when data.path has changed"
    )
    submit.add_argument(
        "--data",
        choices=("dvc", "prepare"),
        help="use what DVC pushed, or prepare the data in the run (default: dvc, unless data.path is s3://)",
    )
    return parser


def _version(text: str) -> Version:
    version = Version.parse(text)
    if version is None or version < OLDEST:
        raise ArgumentTypeError(f"expected a version of Kubeflow Pipelines from {OLDEST} on")
    return version


def _compile(build: Build, args: Namespace) -> None:
    """Write the pipeline as YAML."""
    if args.output.suffix != ".yaml":
        raise UsageError(f"The compiled pipeline's name must end in .yaml, not {args.output.name!r}.")
    if args.output.name in (args.params.name, "dvc.yaml"):
        raise UsageError(f"That would replace your {args.output.name}; choose another name.")
    settings = with_pinned_starts(load_settings(args.params, args.set, check_models=False))
    _write(
        build, Plan(settings, server=args.server_version or OLDEST, use_cache=not args.no_cache), args.output
    )
    print(args.output)


def _local(build: Build, args: Namespace) -> None:
    """Run the pipeline on this machine, with no cluster and no containers."""
    gpus = [f"cluster.train.gpus={args.gpus}", "cluster.analysis.gpus=0", "cluster.other.gpus=0"]
    settings = with_pinned_starts(load_settings(args.params, [*args.set, *gpus]), in_pods=False)
    arguments = _data_arguments(settings) if args.data == "dvc" else {}
    folder = args.output.resolve()
    pipeline = _built(build, Plan(settings, folder))
    with redirect_stdout(sys.stderr), warnings.catch_warnings(), tempfile.TemporaryDirectory() as workspace:
        warnings.filterwarnings("ignore", "You may be attemping to run a task that uses custom")
        local.init(local.SubprocessRunner(use_venv=False), str(folder), workspace)
        try:
            report = pipeline(**arguments).output
        except RuntimeError as error:
            raise HyperinrError(f"{error} Its log is above.") from error
    print(Path(report.path, "index.html"))


def _submit(build: Build, args: Namespace) -> None:
    """Start a run on a cluster, or a recurring one, and print its URL."""
    settings = load_settings(args.params, args.set, check_models=False)
    if cron := args.schedule is not None and kubeflow_cron(args.schedule):
        if args.wait or args.no_cache or args.data == "dvc":
            raise UsageError("--schedule goes with none of --wait, --no-cache and --data dvc.")
        check_can_recur(Plan(settings))
    plan = Plan(with_pinned_starts(settings, upload=True), use_cache=not args.no_cache)
    check_feasible(plan.checked)
    server = Server(args.host, args.namespace, _token(args))
    plan = replace(plan, server=server.check(settings.cluster, args.server_version))
    commit, is_changed = git_commit() or "", args.set or args.params != Path("params.yaml")
    arguments = {"git_commit": commit.removesuffix(DIRTY) + DIRTY if commit and is_changed else commit}
    if args.data == "dvc" or not (args.data or cron or is_s3(settings.data.path)):
        arguments |= _data_arguments(settings)
    else:
        check_pods_can_prepare(settings)
    with tempfile.TemporaryDirectory() as scratch:
        _write(build, plan, package := Path(scratch, "pipeline.yaml"))
        if cron:
            print(server.schedule(package, arguments, settings, args.experiment, cron))
            return
        run_id = server.start(package, arguments, settings, args.experiment)
    print(server.url(run_id), flush=True)
    if args.wait:
        server.wait(run_id)


def _wait(build: Build, args: Namespace) -> None:
    """Wait for a run, and fail if it does."""
    try:
        server = Server(args.host, None, _token(args))
    except RequestError as error:
        raise LostRunError(str(error)) from error
    server.wait(args.run)


def _token(args: Namespace) -> str | None:
    return args.token or os.environ.get("KFP_TOKEN")


def _data_arguments(settings: Settings) -> dict[str, str]:
    data = pushed_data(settings)
    return {"data_remote": data.remote, "data_hash": data.hash}


def _built(build: Build, plan: Plan) -> Any:
    """In a thread, whose stack is short: kfp inspects all of the stack for each setting of each task."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(build, plan).result()


def _write(build: Build, plan: Plan, path: Path) -> None:
    print(describe_pods(plan.settings, plan.survey.pods), file=sys.stderr)
    if plan.is_on_nodes:
        image = plan.settings.cluster.image
        print(f"cluster.image names no registry, so {image} must already be on the nodes.", file=sys.stderr)
    if not plan.is_pinned:
        print("Caching is off, since cluster.image is not named by its digest.", file=sys.stderr)
    with whole_file(path) as draft:
        compiler.Compiler().compile(_built(build, plan), str(draft))
