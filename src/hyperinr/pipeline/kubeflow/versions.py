"""Versions of Kubeflow Pipelines. A server refuses a whole pipeline for one field that it does not know."""

import re
from typing import NamedTuple, Self


class Version(NamedTuple):
    major: int
    minor: int

    @classmethod
    def parse(cls, text: str) -> Self | None:
        """None for anything but a release: 2.15's images say "unknown", and a candidate may lack fields."""
        match = re.fullmatch(r"v?(\d+)\.(\d+)(\.\d+)?", text)
        return cls(int(match[1]), int(match[2])) if match else None

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}"


OLDEST = Version(2, 15)
WITH_SECURITY_CONTEXT = Version(2, 16)
WITH_RETRY_POLICY = Version(2, 18)
