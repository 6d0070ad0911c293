"""Keeping Kubeflow's cache from pointing at prepared data that are gone.

A cached `prepare` is only an address in cluster.storage. So a receipt there lists the data stored for some
settings, under a stamp that is part of that step's cache key. If any are lost, the stamp changes.
"""

import hashlib
import secrets

from pydantic import BaseModel, Field

from hyperinr.io import s3
from hyperinr.pipeline.kubeflow.datasets import StoredData
from hyperinr.settings.data import DataSettings


class Receipt(BaseModel):
    stamp: str = Field(default_factory=lambda: secrets.token_hex(8))
    hashes: set[str] = Field(default_factory=set)


def current_stamp(remote: str, settings: DataSettings) -> str:
    """The same for as long as all that was recorded is on `remote`."""
    uri = _address(remote, settings)
    receipt = _read(uri)
    if receipt is None or not all(StoredData(remote, stored).is_whole() for stored in receipt.hashes):
        receipt = Receipt()
        s3.write_bytes(uri, receipt.model_dump_json().encode())
    return receipt.stamp


def record(data: StoredData, settings: DataSettings) -> None:
    uri = _address(data.remote, settings)
    receipt = _read(uri) or Receipt()
    receipt.hashes.add(data.hash)
    s3.write_bytes(uri, receipt.model_dump_json().encode())


def _address(remote: str, settings: DataSettings) -> str:
    return f"{remote}/receipts/{hashlib.sha256(settings.model_dump_json().encode()).hexdigest()}.json"


def _read(uri: str) -> Receipt | None:
    return Receipt.model_validate_json(s3.read_bytes(uri)) if s3.exists(uri) else None
