import pytest
import torch

import hyperinr
from hyperinr import memory
from hyperinr.errors import HyperinrError
from hyperinr.settings.model import ModelSettings
from hyperinr.training import loop
from hyperinr.training.footprint import step_bytes
from hyperinr.training.losses.log_mse import LogMse
from hyperinr.training.objective import Objective
from tests.data.folders import fill, numbered, prepare_folder


def test_a_containers_limit_counts(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "LIMIT_FILES", [tmp_path / "memory.max", tmp_path / "absent"])
    (tmp_path / "memory.max").write_text("max\n")
    assert memory.free_memory() > 0

    (tmp_path / "memory.max").write_text("1000000\n")
    assert memory.free_memory() < 0  # this process alone holds more


def test_refinement_that_cannot_fit_is_refused_before_its_first_step(make_model, monkeypatch):
    image, steps = torch.rand(1, 3, 256, 256), []
    monkeypatch.setattr(memory, "free_memory", lambda: 10**7)

    with pytest.raises(HyperinrError, match=r"Refining 0\.1 megapixels needs about .* GB"):
        hyperinr.refine(make_model()(image), image, on_step=lambda step, _: steps.append(step))

    assert not steps


def test_training_that_cannot_fit_is_refused_at_once_and_its_remedy_works(tmp_path, monkeypatch):
    fill(tmp_path / "images", numbered(3), height=256, width=256)
    data = prepare_folder(tmp_path / "images", size=256)
    monkeypatch.setattr(memory, "free_memory", lambda: 10**9)

    def run(**train):
        settings = ModelSettings(train={"steps": 1, "batch_size": 32, **train})
        return loop.train("a", settings, data, code_hash="", checkpoints=None, device="cpu")[1]

    with (
        monkeypatch.context() as patch,
        pytest.raises(HyperinrError, match=r"32 images of 256 px.*train\.crop"),
    ):
        patch.setattr(loop, "initialise", pytest.fail)
        run()
    assert run(crop=32).finished


@pytest.mark.parametrize("fields", [{}, {"task": "super_resolution"}])
def test_a_steps_need_grows_with_its_pixels(make_model, fields):
    objective = Objective(make_model(**fields).requires_grad_(True), {"log_mse": LogMse()})

    need = step_bytes(objective, 512, 4)

    assert step_bytes(objective, 1024, 8) == pytest.approx(8 * need, rel=0.02)
    assert 100 < need / (4 * 512**2) < 5000  # bytes a pixel
