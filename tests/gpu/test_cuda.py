"""These run only where CUDA is present: `pytest tests/gpu`."""

import pytest
import torch

import hyperinr
from hyperinr.data.prepared import PreparedData
from hyperinr.inr.blending import plan_axis
from hyperinr.metrics.pixels import psnr
from hyperinr.models.architecture import Architecture
from hyperinr.settings.model import ModelSettings
from hyperinr.training import hardware, loop
from hyperinr.training.stepping import Stepper

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

KINDS = [
    {},
    {"layout": "global"},
    {"layout": "transformer"},
    {"task": "super_resolution"},
    {"task": "super_resolution", "scale": 4, "lowest_scale": 2},
    {"task": "super_resolution", "dense": True, "coarse_blocks": 1},
    {"features": True, "cell": 8, "backbone": {"width": 85, "frequency": 20}},
]


def run(folder, fields, device="cuda", train=None, **options):
    train = {"steps": 64, "batch_size": 8, "learning_rate": 0.003, **(train or {})}
    small = Architecture.parse({"width": 16, "blocks": 1, "encoder_blocks": 1, **fields}, strict=False)
    settings = ModelSettings(**small.dump(), train=train)
    options = {"code_hash": "", "checkpoints": None, "device": device, **options}
    return loop.train("a", settings, PreparedData.open(folder), **options)


@pytest.mark.parametrize("fields", KINDS)
def test_a_gpu_trains_to_about_the_score_of_a_cpu(smoke_data, fields):
    model, record = run(smoke_data, fields, "auto")

    assert model.device.type == "cuda"
    assert record.best_psnr == pytest.approx(run(smoke_data, fields, "cpu")[1].best_psnr, abs=0.5)


@pytest.mark.parametrize(("fields", "optimizer"), [*((fields, "soap") for fields in KINDS), ({}, "adamw")])
def test_replayed_steps_follow_the_losses_of_eager_ones(smoke_data, fields, optimizer, monkeypatch):
    monkeypatch.setattr(hardware, "has_bfloat16", lambda device: False)
    replayed, eager = (
        run(smoke_data, fields, train={"optimizer": optimizer, "cuda_graphs": graphs})[1].history
        for graphs in (True, False)
    )

    assert [point.loss for point in replayed] == pytest.approx([point.loss for point in eager], abs=0.1)


def test_a_step_never_waits_for_the_gpu(smoke_data, monkeypatch):
    step, watched = Stepper.step, []

    def strict(self, number, *arguments):
        if number > 48:  # every graph is captured by then
            watched.append(number)
            torch.cuda.set_sync_debug_mode("error")
        try:
            step(self, number, *arguments)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(Stepper, "step", strict)
    run(smoke_data, {})

    assert watched == list(range(49, 65))


def test_an_interrupted_run_resumes(smoke_data, tmp_path):
    def interrupt(record):
        if record.steps == 32:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(smoke_data, {}, checkpoints=str(tmp_path), on_progress=interrupt)
    resumed = run(smoke_data, {}, checkpoints=str(tmp_path))[1]

    assert resumed.best_psnr == pytest.approx(run(smoke_data, {})[1].best_psnr, abs=0.2)


@pytest.mark.parametrize("size", [(20, 20), (64, 64), (75, 100)])
@pytest.mark.parametrize("fields", KINDS)
def test_fields_render_as_on_a_cpu_and_so_do_replays(make_model, fields, size):
    batches = torch.rand(5, 2, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    on_cpu, render = make_model(**fields), make_model(**fields).cuda().renderer(size)

    results = [render(images) for images in batches]

    for images, result in zip(batches, results, strict=True):
        torch.testing.assert_close(result.cpu(), on_cpu(images).render(size), atol=3e-3, rtol=0)


def test_a_graph_outlives_the_cache_of_its_constants(make_model):
    render, images = make_model().cuda().renderer((50, 50)), torch.rand(1, 3, 32, 32)
    first, *_ = [render(images) for _ in range(4)]  # the last is replayed

    for length in range(100, 400):
        plan_axis(range(length), length, 32, 2, torch.device("cuda", 0))

    torch.testing.assert_close(render(images), first)


@pytest.mark.parametrize("fields", KINDS[:2])
def test_refinement_gains_as_on_a_cpu_and_its_field_is_saved(make_model, smoke_data, fields, tmp_path):
    images, scores = PreparedData.open(smoke_data).batch("test", slice(2)), []
    for device in ("cpu", "cuda"):
        model = make_model(image_size=images.shape[2:], **fields).to(device)
        hyperinr.refine(model(images), images, steps=3).save(tmp_path / f"{device}.inr")
        scores.append(psnr(hyperinr.Field.load(tmp_path / f"{device}.inr").render(), images))

    torch.testing.assert_close(*scores, atol=1.0, rtol=0)


def test_a_codec_trains_and_its_files_decode_on_the_other_device(smoke_data, tmp_path):
    model, record = run(smoke_data, {"task": "compression"})
    model.save(tmp_path / "model")
    image, on_cpu = PreparedData.open(smoke_data).batch("test", slice(1)), hyperinr.load(tmp_path / "model")

    for writer, reader in (model, on_cpu), (on_cpu, model):
        (field := writer(image)).save(tmp_path / "a.inr")
        loaded = hyperinr.Field.load(tmp_path / "a.inr", model=reader)
        torch.testing.assert_close(loaded.render().cpu(), field.render().cpu(), atol=4e-3, rtol=0)
    assert record.best_psnr > record.start_psnr
