from kfp.dsl import Artifact, Input, Output

from components import component


@component
def gather(first: Input[Artifact], second: Input[Artifact], results: Output[Artifact]):
    """Join further studies' results into one input, since a component takes a fixed number."""
    from hyperinr.pipeline.kubeflow import tasks

    tasks.gather([first, second], results)
