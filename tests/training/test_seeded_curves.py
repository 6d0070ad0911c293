"""Seeded runs in float32, against the curves that they have always given."""

import pytest

from hyperinr.data.prepared import PreparedData
from hyperinr.settings.model import ModelSettings
from hyperinr.training import hardware, loop


def test_a_seeded_run_gives_its_known_curve(smoke_data, monkeypatch):
    monkeypatch.setattr(hardware, "has_bfloat16", lambda _: False)
    settings = ModelSettings(width=8, blocks=1, encoder_blocks=1, train={"steps": 24, "batch_size": 4})

    _, record = loop.train(
        "a", settings, PreparedData.open(smoke_data), code_hash="", checkpoints=None, device="cpu"
    )

    # CPUs round differently, and the optimiser magnifies that.
    assert [point.loss for point in record.history] == pytest.approx([-8.2182, -7.4256, -8.3212], abs=0.01)
    psnr = [point.validation_psnr for point in record.history]
    assert psnr == pytest.approx([30.7456, 30.7714, 30.7790], abs=0.02)
