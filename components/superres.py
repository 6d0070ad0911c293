from kfp.dsl import Artifact, Dataset, Input, Metrics, Model, Output

from components import component


@component
def superres(
    settings: str,
    gpus: int,
    data: Input[Dataset],
    models: Input[list[Model]],
    results: Output[Artifact],
    metrics: Output[Metrics],
):
    """Score super-resolution against bicubic."""
    from hyperinr.pipeline.kubeflow import tasks

    tasks.study("superres", settings, gpus, data, models, results, metrics)
