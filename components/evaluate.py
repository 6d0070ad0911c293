from kfp.dsl import Artifact, Dataset, Input, Metrics, Model, Output

from components import component


@component
def evaluate(
    settings: str,
    gpus: int,
    data: Input[Dataset],
    models: Input[list[Model]],
    results: Output[Artifact],
    metrics: Output[Metrics],
):
    """Score one-pass reconstruction beside the baselines."""
    from hyperinr.pipeline.kubeflow import tasks

    tasks.study("evaluate", settings, gpus, data, models, results, metrics)
