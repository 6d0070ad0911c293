"""Train one model across nodes. Each node runs this; torchrun finds the others from PET_* variables."""

import os
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

from hyperinr.errors import UsageError
from hyperinr.io import s3
from hyperinr.pipeline.kubeflow.datasets import StoredData
from hyperinr.pipeline.kubeflow.encoding import decode, encode
from hyperinr.pipeline.kubeflow.tasks import launch, promised_device, workspace
from hyperinr.pipeline.params import load_settings
from hyperinr.training.record import TrainingRecord


def main(argv: Sequence[str] | None = None) -> None:
    parser = ArgumentParser(prog="python -m hyperinr.pipeline.kubeflow.multinode", description=__doc__)
    parser.add_argument("--params", type=Path, required=True)
    parser.add_argument("--model", required=True, help="a name in the models section")
    parser.add_argument("--data-remote", required=True, metavar="s3://…")
    parser.add_argument("--data-hash", required=True, help="the prepare stage's output in dvc.lock")
    parser.add_argument("--gpus", type=int, required=True, help="GPUs on this node")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    args = parser.parse_args(argv)

    with workspace() as scratch:
        settings = load_settings(args.params, args.set)
        if args.model not in settings.models:
            raise UsageError(f"--model must be one of {', '.join(settings.models)}.")
        decode(encode({"plugins": settings.plugins}), scratch)  # torchrun's processes look for them there
        storage, data, model = settings.cluster.storage.rstrip("/"), scratch / "data", scratch / "model"
        device = promised_device(args.gpus)
        StoredData(args.data_remote, args.data_hash).fetch(data)
        options = {
            "model": args.model,
            "data": data,
            "checkpoints": f"{storage}/checkpoints",
            "device": device,
        }
        launch("train", settings, scratch, model, options, [f"--nproc-per-node={max(1, args.gpus)}"])
        if os.environ.get("PET_NODE_RANK", "0") == "0":
            uri = f"{storage}/models/{args.model}/{TrainingRecord.read(model).fingerprint}"
            for file in filter(Path.is_file, model.iterdir()):
                s3.upload_file(file, f"{uri}/{file.name}")
            print(uri)


if __name__ == "__main__":
    main()
