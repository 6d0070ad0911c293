"""safetensors files with a JSON header that says what they are."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from hyperinr.errors import HyperinrError
from hyperinr.io.atomic import whole_file
from hyperinr.io.paths import utf8_name

HEADER_KEY = "hyperinr"  # a single key, because safetensors writes several in a random order


def _checksum(tensors: Mapping[str, Tensor], header: Mapping[str, Any]) -> int:
    """CRC-32 of the header as sorted JSON, then of each tensor's bytes in the order of their names."""
    checksum = zlib.crc32(json.dumps(header, sort_keys=True).encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, checksum)
    return checksum


@dataclass(frozen=True)
class TensorFormat:
    """One kind of file, and the newest version of it that this code reads and writes."""

    kind: str
    version: int

    def write(self, path: Path, tensors: Mapping[str, Tensor], header: Mapping[str, Any]) -> None:
        flat = {
            name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
            for name, tensor in tensors.items()
        }
        header = {"format": self.kind, "version": self.version, **header}
        text = json.dumps({**header, "checksum": _checksum(flat, header)}, sort_keys=True)
        with whole_file(path) as draft:
            draft.write_bytes(save(flat, {HEADER_KEY: text}))

    @contextmanager
    def read(self, path: Path) -> Iterator[tuple[dict[str, Tensor], dict[str, Any]]]:
        """Yield the tensors and the header. A block that finds them inconsistent reports a damaged file."""
        if not path.is_file():
            raise HyperinrError(f"There is no {self.kind} file at {path}.")
        try:
            with utf8_name(path) as readable, safe_open(readable, "pt") as file:
                header = json.loads((file.metadata() or {}).get(HEADER_KEY, "{}"))
                self._check(path, header)
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if header.pop("checksum") != _checksum(tensors, header):
                raise ValueError("its checksum does not match")
            yield tensors, header
        except (SafetensorError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            cause = " ".join(str(error).split())[:200]
            raise HyperinrError(f"{path} is damaged or is not a hyperinr {self.kind} ({cause}).") from error

    def _check(self, path: Path, header: dict[str, Any]) -> None:
        if header.get("format") != self.kind:
            raise HyperinrError(f"{path} is not a hyperinr {self.kind}.")
        if header["version"] > self.version:
            raise HyperinrError(
                f"{path} has {self.kind} format {header['version']}, and this hyperinr reads up to "
                f"{self.version}: upgrade hyperinr."
            )
