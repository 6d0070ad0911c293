from kfp.dsl import Artifact, Metrics, Output

from components import component


@component
def fit(settings: str, gpus: int, results: Output[Artifact], metrics: Output[Metrics]):
    """Fit one image with each backbone and no hypernetwork."""
    from hyperinr.pipeline.kubeflow import tasks

    tasks.study("fit", settings, gpus, None, [], results, metrics)
