from kfp.dsl import Artifact, Dataset, Input, Model, Output

from components import component


@component
def register(
    settings: str,
    gpus: int,
    git_commit: str,
    data: Input[Dataset],
    models: Input[list[Model]],
    report: Input[Artifact],
    results: Output[Artifact],
):
    """Register each model in MLflow, and make it the champion if it scores best."""
    from hyperinr.pipeline.kubeflow import tasks

    tasks.name_commit(git_commit)
    tasks.study("register", settings, gpus, data, models, results, report=report)
