import pytest
import torch

from hyperinr.errors import HyperinrError, UsageError
from hyperinr.models.devices import pick_device


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine on which CUDA does not work")
def test_a_gpu_that_is_present_but_unusable_is_an_error_unless_the_cpu_is_asked_for(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr("hyperinr.models.devices._has_gpu", lambda: True)

    with pytest.raises(HyperinrError, match="GPU cannot be used"):
        pick_device("auto")
    assert pick_device("cpu").type == "cpu"


def test_hiding_the_gpus_asks_for_the_cpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")

    assert pick_device("auto").type == "cpu"


def test_an_unknown_device_is_wrong_usage():
    with pytest.raises(UsageError, match="not 'gpu'"):
        pick_device("gpu")
