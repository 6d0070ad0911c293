from kfp.dsl import Dataset, Output

from components import component


@component
def prepare(
    settings: str, fingerprint: str, data_remote: str, data_hash: str, storage: str, data: Output[Dataset]
):
    """Find the data that DVC pushed, or prepare them. `fingerprint` is there for the cache key."""
    from hyperinr.pipeline.kubeflow import tasks

    tasks.prepare(settings, data_remote, data_hash, storage, data)
