import time
from functools import partial
from pathlib import Path

import pytest

from hyperinr.errors import HyperinrError
from hyperinr.pipeline import workers
from tests.system.processes import PATIENCE


def meet(name, other, device):
    """Succeeds only if the other job runs at the same time."""
    Path(name).touch()
    deadline = time.monotonic() + PATIENCE
    while not Path(other).exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)
    if name == "a":
        raise HyperinrError("It diverged.")


def test_jobs_run_at_once_and_a_failure_is_named(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(workers, "cpu_count", lambda: 2)
    monkeypatch.setattr(workers, "free_memory", lambda: 8e9)

    with pytest.raises(HyperinrError, match=r"^a failed\. It diverged\.$"):
        workers.run_side_by_side({"a": partial(meet, "a", "b"), "b": partial(meet, "b", "a")}, "cpu", [])
