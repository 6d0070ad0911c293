from kfp.dsl import Artifact, Dataset, Input, Metrics, Model, Output

from components import component


@component
def study(
    name: str,
    settings: str,
    gpus: int,
    data: Input[Dataset],
    models: Input[list[Model]],
    results: Output[Artifact],
    metrics: Output[Metrics],
):
    """Run any registered study. Its results are a folder of its name, so that `gather` can join them."""
    from hyperinr.pipeline.kubeflow import tasks

    tasks.study(name, settings, gpus, data, models, results, metrics, subfolder=name)
