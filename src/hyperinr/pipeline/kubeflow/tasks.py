"""What runs inside the components: artifacts in, one step, artifacts out."""

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hyperinr.cli.main import main
from hyperinr.data.fingerprint import source_fingerprint
from hyperinr.data.prepared import MANIFEST, Manifest
from hyperinr.errors import HyperinrError
from hyperinr.pipeline.kubeflow import receipts
from hyperinr.pipeline.kubeflow.datasets import StoredData
from hyperinr.pipeline.kubeflow.encoding import decode
from hyperinr.pipeline.kubeflow.environment import is_in_cluster, restore_names
from hyperinr.pipeline.kubeflow.sources import check_pods_can_prepare
from hyperinr.pipeline.params import Settings
from hyperinr.training.record import TrainingRecord

if TYPE_CHECKING:
    from kfp.dsl import HTML, Artifact, Dataset, Metrics, Model

LOCATION = "location.json"


def fingerprint(settings: str, data_hash: str) -> str:
    """Changes whenever the data do, and when data that the cluster prepared are lost."""
    if data_hash:
        return data_hash
    with workspace() as scratch:
        parsed = decode(settings, scratch)
        if not is_in_cluster():  # there is no cache either
            return source_fingerprint(parsed.data)
        check_pods_can_prepare(parsed)
        stamp = receipts.current_stamp(_data_remote(parsed.cluster.storage), parsed.data)
        return f"{source_fingerprint(parsed.data)}-{stamp}"


def prepare(settings: str, data_remote: str, data_hash: str, storage: str, data: "Dataset") -> None:
    """Describe the data that DVC pushed or, with no hash, prepare and store them. Arrays stay in storage."""
    with workspace() as scratch:
        if data_hash:
            stored = StoredData(data_remote, data_hash)
        else:
            parsed = decode(settings, scratch)
            launch("prepare", parsed, scratch, scratch / "data", {})
            stored = StoredData.store(scratch / "data", _data_remote(storage))
            if is_in_cluster():
                receipts.record(stored, parsed.data)
        folder = Path(data.path)
        stored.fetch(folder, only=MANIFEST)
        (folder / LOCATION).write_text(json.dumps(asdict(stored)))
        manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
        # Metadata travels on later pods' command lines, so the lists of classes and notes stay in the file.
        summary = manifest.model_dump(include={"source", "counts", "content_hash", "size", "channels"})
        data.metadata.update(summary, **asdict(stored))


def train(
    name: str, settings: str, gpus: int, storage: str, data: "Dataset", model: "Model", metrics: "Metrics"
) -> None:
    with workspace() as scratch:
        device = promised_device(gpus)
        options = {"model": name, "checkpoints": f"{storage.rstrip('/')}/checkpoints", "device": device}
        torchrun = ["--standalone", f"--nproc-per-node={gpus}"] if gpus > 1 else None
        launch(
            "train",
            decode(settings, scratch),
            scratch,
            Path(model.path),
            options | _fetch(data, scratch),
            torchrun,
        )
        record = TrainingRecord.read(Path(model.path))
        model.metadata.update(record.model_dump(include={"name", "fingerprint", "data_hash", "device"}))
        _log(metrics, record.model_dump(include={"best_psnr", "best_step", "steps", "seconds", "parameters"}))


def study(
    step: str,
    settings: str,
    gpus: int,
    data: "Dataset | None",
    models: Sequence["Model"],
    output: "Artifact",
    metrics: "Metrics | None" = None,
    *,
    subfolder: str = "",
    **inputs: "Artifact | None",
) -> None:
    """Run a study, or a step that follows the studies."""
    with workspace() as scratch:
        options: dict[str, Any] = {"device": promised_device(gpus)}
        for model in models:
            shutil.copytree(model.path, scratch / "models" / TrainingRecord.read(Path(model.path)).name)
        if data:
            options |= _fetch(data, scratch) | {"models": scratch / "models"}
        options |= {name: artifact.path for name, artifact in inputs.items() if artifact}
        launch(step, decode(settings, scratch), scratch, folder := Path(output.path, subfolder), options)
        if metrics:
            _log(metrics, json.loads((folder / "metrics.json").read_bytes()))


def gather(folders: Sequence["Artifact"], output: "Artifact") -> None:
    for folder in folders:
        shutil.copytree(folder.path, output.path, dirs_exist_ok=True)


def name_commit(commit: str) -> None:
    """Pods have no git, so MLflow is told the commit."""
    os.environ["HYPERINR_GIT_COMMIT"] = commit


def show_page(report: "Artifact", page: "HTML") -> None:
    shutil.copyfile(Path(report.path, "index.html"), page.path)


@contextmanager
def workspace() -> Iterator[Path]:
    """A folder on the pod's volume, with the step's variables set. A failure ends the pod with one line."""
    restore_names()
    try:
        with tempfile.TemporaryDirectory(prefix="hyperinr-") as folder:
            yield Path(folder)
    except (HyperinrError, OSError) as error:
        sys.exit(f"hyperinr: {error}")


def promised_device(gpus: int) -> str:
    """Fail before anything is fetched, rather than train for days on the CPU."""
    if not gpus:
        return "cpu"
    import torch

    from hyperinr.models.devices import gpu_needs

    if (found := torch.cuda.device_count()) < gpus:
        raise HyperinrError(
            f"This step was promised {gpus} GPU(s), and torch finds {found}. {gpu_needs()} "
            "To use the CPU, set the step's gpus to 0 under cluster."
        )
    return "cuda"


def launch(
    step: str,
    settings: Settings,
    scratch: Path,
    output: Path,
    options: Mapping[str, object],
    torchrun: Sequence[str] | None = None,
) -> None:
    """Run `hyperinr step`, as DVC does; with `torchrun` (its arguments), in several processes."""
    params = scratch / "params.yaml"
    params.write_text(json.dumps(settings.tree()))  # JSON is YAML
    command = ["step", step, f"--params={params}", "-o", str(output)]
    command += [f"--{name}={value}" for name, value in options.items()]
    if torchrun is None:
        status = main(command)
    else:
        launcher = [sys.executable, "-m", "torch.distributed.run", *torchrun]
        status = subprocess.call([*launcher, "-m", "hyperinr.cli.main", *command])
    if status:
        sys.exit(status)


def _data_remote(storage: str) -> str:
    return f"{storage.rstrip('/')}/data"


def _fetch(data: "Dataset", scratch: Path) -> dict[str, Any]:
    StoredData(**json.loads(Path(data.path, LOCATION).read_bytes())).fetch(scratch / "data")
    return {"data": scratch / "data"}


def _log(metrics: "Metrics", tree: Mapping[str, Any], prefix: str = "") -> None:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            _log(metrics, value, f"{prefix}{name}/")
        elif isinstance(value, int | float) and math.isfinite(value):
            metrics.log_metric(prefix + name, value)
