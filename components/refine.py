from kfp.dsl import Artifact, Dataset, Input, Metrics, Model, Output

from components import component


@component
def refine(
    settings: str,
    gpus: int,
    data: Input[Dataset],
    models: Input[list[Model]],
    results: Output[Artifact],
    metrics: Output[Metrics],
):
    """Measure how fields improve with a few steps of refinement."""
    from hyperinr.pipeline.kubeflow import tasks

    tasks.study("refine", settings, gpus, data, models, results, metrics)
