from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA

import hyperinr
from hyperinr.inr.weights import HeldWeights
from hyperinr.metrics.pixels import psnr
from hyperinr.models.vectors import features
from hyperinr.settings.model import ModelSettings
from hyperinr.studies.probe import LinearProbe, ProbeResults
from hyperinr.studies.probe.classifier import Probing
from hyperinr.studies.probe.controls import Controls
from hyperinr.studies.probe.measure import labelled_task
from hyperinr.training.setup import Setup
from tests.studies.datasets import smooth_images, write_data
from tests.studies.running import GLOBAL, LOCAL, Study


def labelled_data(folder, labels, images=None, **options):
    """60 images, of which the first 20 are the test split."""
    images = smooth_images(60, 8) if images is None else images
    return write_data(folder / "data", images[20:], images[:20], labels=(labels[20:], labels[:20]), **options)


def results_of(study):
    study.run("probe")
    return ProbeResults.read(study.folder / "probe")


def test_the_probe_finds_a_plain_class_and_ignores_unlabelled_images(make_model, tmp_path):
    labels = np.arange(60) % 2
    images = smooth_images(60, 8) // 8 + (200 * labels[:, None, None, None]).astype(np.uint8)
    labels[::5] = -1
    data = labelled_data(tmp_path, labels, images, classes="ab")
    study = Study(make_model, data, {"a": LOCAL}, probe={"train_images": 30, "max_features": 50})
    metrics, results = study.run("probe")["a"], ProbeResults.read(tmp_path / "probe")
    row = results.models["a"]
    for name in ("weights", "latent", "pixels", "pca", "random", "layer2", "untrained"):
        assert metrics[f"{name}_accuracy"] == metrics[f"{name}_high"] == 1
        assert metrics[f"{name}_low"] == pytest.approx(16 / (16 + 1.96**2), abs=1e-4)
    assert results.counts == {"train": 30, "validation": 32, "test": 16}
    assert (results.majority, results.pixels.features, row.latent.features, row.pca.features) == (
        0.5,
        48,
        8,
        8,
    )
    assert row.random.features == row.untrained.features == row.weights.features <= 50 < row.weight_count
    assert row.confusion == [(0, 0, 8), (1, 1, 8)]
    gaps = np.linalg.norm(np.array(row.map)[:, None] - row.map, axis=2) + np.diag([np.inf] * 16)
    assert [results.map_labels[nearest] for nearest in gaps.argmin(1)] == results.map_labels


def test_labels_reach_only_the_classifier(make_model, tmp_path, monkeypatch):
    tables, make_table = [], Probing._table
    monkeypatch.setattr(Probing, "_table", lambda *given: tables.append(make_table(*given)) or tables[-1])
    rows = []
    for seed in range(2):
        labels = np.random.default_rng(seed).integers(3, size=60)
        data = labelled_data(tmp_path / str(seed), labels, classes="abc")
        rows.append(results_of(Study(make_model, data, {"a": LOCAL}, probe={"max_features": 60})).models["a"])
    assert len(tables) == 2 * (7 * 3 + 1)  # seven sets of features for three splits, and the map's
    for first, second in zip(tables[:22], tables[22:], strict=True):
        np.testing.assert_array_equal(first, second)
    assert rows[0].map == rows[1].map and rows[0].confusion != rows[1].confusion


def test_the_ablation_sets_one_layer_at_a_time_to_its_training_mean(make_model, tmp_path):
    data = labelled_data(tmp_path, np.arange(60) % 2, classes="ab")
    study = Study(
        make_model, data, {"a": LOCAL, "b": GLOBAL}, probe={"max_features": 40, "ablation_images": 15}
    )
    results, train, test = results_of(study), data.batch("train", slice(15)), data.batch("test", slice(15))
    assert [[layer.number for layer in row.layers] for row in results.models.values()] == [[2], [1, 2]]
    assert [layer.probe.features for layer in results.models["b"].layers] == [20, 20]
    for name, model in study.models.items():
        field, row = model(test), results.models[name]
        assert row.intact_psnr == pytest.approx(psnr(field.render(), test).mean().item(), abs=1e-4)
        assert sum(layer.weight_count for layer in row.layers) == row.weight_count
        for layer in row.layers:
            layers, index = [weights.clone() for weights in field.layers()], layer.number - 1
            layers[index][:] = model(train).layers()[index].mean(0)
            expected = psnr(replace(field, weights=HeldWeights(layers)).render(), test).mean().item()
            assert layer.ablated_psnr == pytest.approx(expected, abs=1e-5) and expected != row.intact_psnr


def test_the_controls_are_principal_components_and_nonlinear_features(tmp_path):
    images = smooth_images(600, 8, 1)
    brightness = images.mean((1, 2, 3))
    labels = (abs(brightness - np.median(brightness)) > 0.67 * brightness.std()).astype(int)  # not linear
    data = write_data(
        tmp_path / "data", images[200:], images[:200], labels=(labels[200:], labels[:200]), classes="ab"
    )
    task = labelled_task(data, None, ProbeResults())
    controls = Controls(task, LinearProbe(), 9, torch.device("cpu"))
    pca = PCA(5, svd_solver="full").fit(data.batch("train", slice(None)).flatten(1).numpy())
    assert controls.pca(5) == controls.probe(lambda x: torch.tensor(pca.transform(x.flatten(1).numpy())), "")
    assert controls.pixels.accuracy < 0.65 < 0.85 < controls.random(100).accuracy


def test_random_convolutions_see_a_texture_wherever_it_lies(tmp_path):
    random, labels = np.random.default_rng(0), np.arange(300) % 2
    stripes = np.sin(2 * np.arange(8) + random.uniform(0, 2 * np.pi, (300, 1)))[:, None].repeat(8, 1)
    images = np.where(labels[:, None, None], stripes, stripes.swapaxes(1, 2))[..., None] * 100 + 128
    images = images.astype(np.uint8)
    data = write_data(
        tmp_path / "data", images[100:], images[:100], labels=(labels[100:], labels[:100]), classes="ab"
    )
    controls = Controls(labelled_task(data, None, ProbeResults()), LinearProbe(), 9, torch.device("cpu"))
    probe = controls.convolved(34, (2, 2))
    assert (probe.features, probe.accuracy) == (32, 1) and controls.pixels.accuracy < 0.7


def test_the_untrained_control_is_the_model_that_training_starts_from(tmp_path, monkeypatch):
    data = labelled_data(tmp_path, np.arange(60) % 2, classes="ab")
    train = {"steps": 1, "learning_rate": 1e-30, "seed": 3}
    settings, images = ModelSettings(**LOCAL, width=8, train=train), data.batch("test", slice(4))
    controls = Controls(labelled_task(data, None, ProbeResults()), LinearProbe(), 9, torch.device("cpu"))
    monkeypatch.setattr(controls, "probe", lambda extract, title: extract(images))

    start = hyperinr.train(settings.model_dump(), data, device="cpu")

    torch.testing.assert_close(controls.untrained(Setup.of(settings, 8)), features(start, images, "weights"))


def test_a_contrastive_model_is_flagged_and_its_activations_are_probed_alone(make_model, tmp_path):
    data = labelled_data(tmp_path, np.arange(60) % 2, classes="ab")
    contrastive = {"layout": "features", "latent": 8, "patch": 8, "backbone": {"width": 16}}
    results = results_of(Study(make_model, data, {"a": LOCAL, "b": contrastive}))
    assert results.models["a"].activations is None
    assert results.models["b"].activations.features == results.models["b"].weights.features
    assert [note.split(",")[0] for note in results.notes] == ["b was also trained with a contrastive loss"]


def test_images_that_are_all_alike_score_the_majority(make_model, tmp_path):
    images, labels = np.full((60, 8, 8, 3), 77, np.uint8), np.arange(60) % 4 // 3
    study = Study(make_model, labelled_data(tmp_path, labels, images, classes="ab"), {"a": LOCAL})
    results = results_of(study)
    assert results.pixels.accuracy == results.majority == 0.75 and results.models["a"].pca is None


@pytest.mark.parametrize(
    ("labels", "reason"),
    [
        (None, "no labels"),
        (([0] * 40, [1] * 5), "one class"),
        (([0, 1] * 20, [-1] * 5), "test split has no"),
        (([0, 1] * 20, [2] * 5), "of a class that the training split has"),
    ],
)
def test_the_probe_is_skipped_with_its_reason(make_model, tmp_path, labels, reason):
    images = smooth_images(45, 8)
    data = write_data(
        tmp_path / "data", images[5:], images[:5], labels=labels, classes="ab" if labels else ""
    )
    study = Study(make_model, data, {"a": LOCAL})
    assert study.run("probe") == {}
    assert reason in study.notes("probe")
