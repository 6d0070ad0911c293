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
from components.gather import gather
from components.prepare import prepare
from components.probe import probe
from components.refine import refine
from components.register import register
from components.report import report
from components.study import study
from components.superres import superres
from components.train import train
from hyperinr.pipeline.kubeflow.commands import main
from hyperinr.pipeline.kubeflow.plan import Plan

NAMED = {component.name: component for component in (evaluate, refine, probe, superres, fit)}


def build(plan: Plan):
    def add(step, component, /, **inputs):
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

        def trained():  # the compiler lets only one task use each Collected
            return {"data": data, "models": dsl.Collected(training.outputs["model"])}

        results, further = {}, []
        for name, chosen in plan.studies.items():
            if name in NAMED:
                inputs = trained() if chosen.needs_models else {}
                results[name] = add(name, NAMED[name], gpus=plan.gpus(name), **inputs).outputs["results"]
            else:
                task = add(name, study, name=name, gpus=plan.gpus(name), **trained()).set_display_name(name)
                further.append(task.outputs["results"])
        while len(further) > 1:
            further.append(plan.place(gather(first=further.pop(), second=further.pop()), "gather").output)
        results |= {"studies": further[0]} if further else {}

        written = add("report", report, git_commit=git_commit, **trained(), **results).outputs["results"]
        inputs = {"git_commit": git_commit, "report": written, **trained()}
        add("register", register, gpus=plan.gpus("register"), **inputs)
        return written

    return pipeline


if __name__ == "__main__":
    sys.exit(main(build))
