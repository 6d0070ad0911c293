"""The same jobs, with the same networks, as plain code: float32, eager, one image at a time, Adam.

Files go through Pillow at its defaults, and a render gives the field each pixel's coordinates.
"""

from pathlib import Path

import hyperinr
from timing.inputs import files, tensors


def prepare(setup, folder):
    import numpy as np
    from PIL import Image

    return lambda: np.save(
        "plain.npy", [np.asarray(Image.open(path).convert("RGB")) for path in files(folder)]
    )


def _study(study):
    from hyperinr.data.prepared import PreparedData
    from hyperinr.settings import load_settings

    return load_settings(Path(study, "params.yaml")), PreparedData.open(f"{study}/data")


def train(setup, folder):
    """As many steps, from the same closed-form start, on batches of the same size."""
    import numpy as np
    import torch

    from hyperinr.training.start import build_model, start_linear
    from hyperinr.training.validation import score

    settings, data = _study(f"{folder}-study")
    settings, random = settings.models["encoder"], np.random.default_rng(0)

    def work():
        model = build_model(settings, data, None).to(setup.device)
        start_linear(model, data, settings.train)
        optimizer = torch.optim.Adam(model.parameters(), 1e-3)
        for _ in range(settings.train.steps):
            rows = random.integers(data.count("train"), size=settings.train.batch_size)
            images = data.batch("train", rows).to(setup.device)
            optimizer.zero_grad()
            (model(images).render() - images).square().mean().backward()
            optimizer.step()
        return score(model.eval(), data, "validation", 512)

    return work


def _renderer(setup, size):
    import torch

    y, x = ((2 * torch.arange(side, device=setup.device) + 1) / side - 1 for side in size)
    coords = torch.stack(torch.meshgrid(x, y, indexing="xy"), dim=-1).flatten(0, 1)
    return lambda field: field(coords).view(*size, -1)


def _save(setup, field, scale, name):
    from PIL import Image

    colours = _renderer(setup, (scale * field.size[0], scale * field.size[1]))(field)
    Image.fromarray(colours.clamp(0, 1).mul(255).round().byte().cpu().numpy()).save(name)


def reconstruct(setup, limit):
    model, images = hyperinr.load(setup.small_model, setup.device), tensors(setup, files("few")[:limit])
    render = _renderer(setup, (32, 32))
    return lambda: [render(model(image)) for image in images.split(1)]


def encode(setup, name, path):
    import torch

    model = hyperinr.load(name, setup.device)
    return lambda: torch.save(model.encode(tensors(setup, [path])), "plain.pt")


def render(setup, path):
    return lambda: _save(setup, hyperinr.Field.load(f"{path}.inr", setup.device), 1, "plain.png")


def enlarge(setup, name):
    model, image = hyperinr.load(name, setup.device), tensors(setup, ["128.png"])
    render = _renderer(setup, (512, 512))
    return lambda: render(model(image))


def upscale(setup, path, output="plain.png"):
    model = hyperinr.load("photos-sr", setup.device)
    return lambda: _save(setup, model(tensors(setup, [path])), 2, output)


def embed(setup):
    import numpy as np

    model = hyperinr.load(setup.small_model, setup.device)
    return lambda: np.savez(
        "plain.npz", [model.encode(tensors(setup, [path])).flatten().cpu().numpy() for path in files("few")]
    )


def probe(setup, study):
    """A RidgeClassifier for as many penalties as the step tries, on pixels, latents and weights."""
    import numpy as np
    from sklearn.linear_model import RidgeClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from hyperinr.data.prepared import SPLITS
    from hyperinr.models.vectors import features, pooled

    (settings, data), model = _study(study), hyperinr.load(f"{study}/models/encoder", setup.device)
    limit = settings.probe.max_features

    def table(split, what):
        images = data.batch(split, slice(None)).split(1)
        rows = (pooled([x], limit) if what == "pixels" else features(model, x, what, limit) for x in images)
        return np.concatenate([row.cpu().numpy() for row in rows]), data.labels(split)

    def work():
        for what in ("pixels", "latent", "weights"):
            train, validation, test = (table(split, what) for split in SPLITS)
            fits = [
                make_pipeline(StandardScaler(), RidgeClassifier(penalty * len(train[1]))).fit(*train)
                for penalty in settings.probe.regularisation[1::2]
            ]
            max(fits, key=lambda fit, held_out=validation: fit.score(*held_out)).score(*test)

    return work
