from components import component


@component
def fingerprint(settings: str, data_hash: str) -> str:
    """Look at the source as it is now, so that the cache notices new images."""
    from hyperinr.pipeline.kubeflow import tasks

    return tasks.fingerprint(settings, data_hash)
