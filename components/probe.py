from kfp.dsl import Artifact, Dataset, Input, Metrics, Model, Output

from components import component


@component
def probe(
    settings: str,
    gpus: int,
    data: Input[Dataset],
    models: Input[list[Model]],
    results: Output[Artifact],
    metrics: Output[Metrics],
):
    """Classify images from their pixels, latents and generated weights."""
    from hyperinr.pipeline.kubeflow import tasks

    tasks.study("probe", settings, gpus, data, models, results, metrics)
