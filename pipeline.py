"""The Kubeflow pipeline: the steps of dvc.yaml, with the same params.yaml.

python pipeline.py compile -o FILE | local | submit --host URL | wait RUN --host URL
"""

import sys

from hyperinr.errors import HyperinrError, require_extra

try:
    require_extra("kubeflow", "kfp")
except HyperinrError as error:
    sys.exit(f"pipeline.py: {error}")

from kfp import dsl

from components.evaluate import evaluate
from components.fingerprint import fingerprint
from components.fit import fit
from components.prepare import prepare
from components.probe import probe
from components.refine import refine
from components.register import register
from components.report import report
from components.superres import superres
from components.train import train
from hyperinr.pipeline.kubeflow.commands import main
from hyperinr.pipeline.kubeflow.plan import Plan


def build(plan: Plan):
    def add(step, component, **inputs):
        return plan.place(component(settings=plan.settings_for(step), **inputs), step)

    @dsl.pipeline(name=plan.settings.project)
    def pipeline(data_remote: str = "", data_hash: str = "", git_commit: str = "") -> dsl.Artifact:
        """Train, study and register hypernetworks.

        Args:
            data_remote: The DVC remote, as s3://BUCKET/PATH.
            data_hash: The prepare stage's output in dvc.lock. Without it, the run prepares the data itself.
            git_commit: Recorded in MLflow.
        """
        source = add("fingerprint", fingerprint, data_hash=data_hash).output
        stored = {"data_remote": data_remote, "data_hash": data_hash, "storage": plan.storage}
        data = add("prepare", prepare, fingerprint=source, **stored).output

        with dsl.ParallelFor(plan.models(), parallelism=plan.parallel_models) as model:
            training = train(
                name=model.label,
                settings=model.settings,
                gpus=plan.gpus("train"),
                storage=plan.storage,
                data=data,
            )
            plan.place(training, "train")

        def after_training(step, component, **inputs):
            models = dsl.Collected(training.outputs["model"])  # the compiler lets only one task use each
            return add(step, component, data=data, models=models, **inputs).outputs["results"]

        studies = {"evaluate": evaluate, "refine": refine, "probe": probe, "superres": superres}
        results = {step: after_training(step, studies[step], gpus=plan.gpus(step)) for step in studies}
        results["fit"] = add("fit", fit, gpus=plan.gpus("fit")).outputs["results"]
        written = after_training("report", report, git_commit=git_commit, **results)
        after_training(
            "register", register, gpus=plan.gpus("register"), git_commit=git_commit, report=written
        )
        return written

    return pipeline


if __name__ == "__main__":
    sys.exit(main(build))
