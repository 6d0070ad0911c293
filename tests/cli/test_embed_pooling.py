from pathlib import Path

import numpy as np
import torch
from numpy.testing import assert_allclose

from hyperinr import load
from hyperinr.api import embedding
from hyperinr.models.vectors import features
from tests.io.images.files import noise, save


def test_embed_pools_weights_as_the_probe_does_and_so_stays_within_its_limit(hyperinr, monkeypatch):
    for seed in range(3):
        save(Path(f"in/{seed}.png"), noise(seed=seed))
    images = torch.from_numpy(np.stack([noise(seed=seed) for seed in range(3)])).permute(0, 3, 1, 2) / 255
    monkeypatch.setattr(embedding, "MAX_NUMBERS", 3 * 500)
    for limit in 500, 200:
        assert hyperinr(f"embed in -o {limit}.npz --what weights --max-features {limit}").status == 0
        expected = features(load(".encoder", "cpu"), images, "weights", limit)
        assert_allclose(np.load(f"{limit}.npz")["features"], expected, atol=1e-5)
    hyperinr("embed in -o 200.npz --what weights --max-features 300").assert_refused(1, "--overwrite")
    hyperinr("embed in -o all.npz --what weights").assert_refused(1, "--max-features")
