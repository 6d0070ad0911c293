import pytest
import torch

from hyperinr.errors import HyperinrError, UsageError
from hyperinr.models.devices import gpu_needs, pick_device


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine on which CUDA does not work")
def test_a_gpu_that_is_present_but_unusable_is_an_error_unless_the_cpu_is_asked_for(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr("hyperinr.models.devices._has_gpu", lambda: True)

    with pytest.raises(HyperinrError, match=r"GPU cannot be used.*--device cpu.*CUDA_VISIBLE_DEVICES=-1"):
        pick_device("auto")
    assert pick_device("cpu").type == "cpu"


@pytest.mark.parametrize("hidden", ["", "-1"])
def test_hiding_the_gpus_asks_for_the_cpu(monkeypatch, hidden):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", hidden)

    assert pick_device("auto").type == "cpu"


def test_an_unknown_device_is_wrong_usage():
    with pytest.raises(UsageError, match="not 'gpu'"):
        pick_device("gpu")


@pytest.mark.parametrize(
    ("name", "rank", "gpus", "expected"),
    [
        ("cuda", "", 4, "cuda"),
        ("cuda", "3", 4, "cuda:3"),
        ("auto", "2", 4, "cuda:2"),
        ("cuda", "3", 1, "cuda:0"),  # a scheduler that shows each process only its own
        ("cuda:1", "3", 4, "cuda:1"),
    ],
)
def test_a_process_touches_only_its_own_gpu(monkeypatch, name, rank, gpus, expected):
    touched = []
    monkeypatch.setenv("LOCAL_RANK", rank)
    monkeypatch.setattr("hyperinr.models.devices._has_gpu", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch, "ones", lambda size, device: touched.append(device) or torch.zeros(size))

    assert [pick_device(name)] == touched == [torch.device(expected)]


@pytest.mark.parametrize(("cuda", "need"), [(None, "no CUDA"), ("13.0", "driver 580"), ("12.6", "CUDA 12.6")])
def test_the_error_says_what_this_build_of_torch_needs(monkeypatch, cuda, need):
    monkeypatch.setattr(torch.version, "cuda", cuda)

    assert need in gpu_needs()
