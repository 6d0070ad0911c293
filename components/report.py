from kfp.dsl import HTML, Artifact, Dataset, Input, Metrics, Model, Output

from components import component


@component
def report(
    settings: str,
    git_commit: str,
    data: Input[Dataset],
    models: Input[list[Model]],
    evaluate: Input[Artifact],
    refine: Input[Artifact],
    probe: Input[Artifact],
    superres: Input[Artifact],
    fit: Input[Artifact],
    results: Output[Artifact],
    metrics: Output[Metrics],
    page: Output[HTML],
):
    """Write the report, and publish it and the models to MLflow."""
    from hyperinr.pipeline.kubeflow import tasks

    tasks.name_commit(git_commit)
    studies = {"evaluate": evaluate, "refine": refine, "probe": probe, "superres": superres, "fit": fit}
    tasks.study("report", settings, 0, data, models, results, metrics, **studies)
    tasks.show_page(results, page)
