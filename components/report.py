from kfp.dsl import HTML, Artifact, Dataset, Input, Metrics, Model, Output

from components import component


@component
def report(
    settings: str,
    git_commit: str,
    data: Input[Dataset],
    models: Input[list[Model]],
    results: Output[Artifact],
    metrics: Output[Metrics],
    page: Output[HTML],
    evaluate: Input[Artifact] = None,
    refine: Input[Artifact] = None,
    probe: Input[Artifact] = None,
    superres: Input[Artifact] = None,
    fit: Input[Artifact] = None,
    studies: Input[Artifact] = None,
):
    """Write the report, and publish it and the models to MLflow."""
    from hyperinr.pipeline.kubeflow import tasks

    tasks.name_commit(git_commit)
    standard = {"evaluate": evaluate, "refine": refine, "probe": probe, "superres": superres, "fit": fit}
    tasks.study("report", settings, 0, data, models, results, metrics, studies=studies, **standard)
    tasks.show_page(results, page)
