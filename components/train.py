from kfp.dsl import Dataset, Input, Metrics, Model, Output

from components import component


@component
def train(
    name: str,
    settings: str,
    gpus: int,
    storage: str,
    data: Input[Dataset],
    model: Output[Model],
    metrics: Output[Metrics],
):
    """Train one model, from its checkpoint if an earlier attempt left one."""
    from hyperinr.pipeline.kubeflow import tasks

    tasks.train(name, settings, gpus, storage, data, model, metrics)
