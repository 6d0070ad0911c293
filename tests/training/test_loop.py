import itertools
from types import SimpleNamespace

import pytest
import torch

from hyperinr.data.prepared import PreparedData
from hyperinr.errors import HyperinrError
from hyperinr.io.images.resizing import shrink
from hyperinr.models.architecture import Architecture
from hyperinr.models.folder import load_model
from hyperinr.settings.model import ModelSettings
from hyperinr.training import hardware, loop
from hyperinr.training.batches import Batches, loader_workers
from hyperinr.training.checkpoints import read_checkpoint
from hyperinr.training.losses import lpips
from hyperinr.training.losses.log_mse import grid_error
from hyperinr.training.objective import Objective
from hyperinr.training.setup import Setup
from hyperinr.training.validation import score


@pytest.fixture(scope="module")
def data(smoke_data):
    return PreparedData.open(smoke_data)


def settings(fields=None, **train):
    train = {"steps": 24, "batch_size": 4, **train}
    small = Architecture.parse({"width": 8, "blocks": 1, "encoder_blocks": 1, **(fields or {})}, strict=False)
    return ModelSettings(**small.dump(), train=train)


def batches_of(data, model_settings, *process):
    return Batches(data, Setup.of(model_settings, data.size), *process)


def run(data, model_settings=None, checkpoints=None, **options):
    options = {"code_hash": "code", "device": "cpu", **options}
    return loop.train(
        "a", model_settings or settings(), data, checkpoints=checkpoints and str(checkpoints), **options
    )


def same_weights(one, other):
    return all(map(torch.equal, one.state_dict().values(), other.state_dict().values()))


@pytest.fixture(scope="module")
def unbroken(data):
    return run(data)


def test_a_seeded_run_repeats_exactly_and_another_seed_does_not(data, unbroken):
    assert same_weights(run(data)[0], unbroken[0])
    assert not same_weights(run(data, settings(seed=1))[0], unbroken[0])


def test_a_short_run_skips_validations_that_outweigh_it_and_learns_the_same(data, unbroken, monkeypatch):
    monkeypatch.setattr(loop, "FEW_IMAGES", 1)
    monkeypatch.setattr(loop, "VALIDATION_PIXELS", 20 * data.size**2)  # earned by 40 images, or 10 steps

    model, record = run(data)

    assert [point.step for point in record.history] == [16, 24]
    assert same_weights(model, unbroken[0])


def test_the_result_is_the_best_on_validation(data, unbroken):
    model, record = unbroken

    assert [point.step for point in record.history] == [8, 16, 24]
    assert record.best_psnr == max(point.validation_psnr for point in record.history)
    assert score(model, data, "validation") == pytest.approx(record.best_psnr)


@pytest.mark.parametrize("layout", ["local", "global"])
@pytest.mark.parametrize("task", ["reconstruction", "super_resolution"])
def test_training_improves_each_layout_at_each_task(data, layout, task):
    scores = []
    model_settings = settings({"layout": layout, "task": task}, steps=24, batch_size=8, learning_rate=0.003)

    run(data, model_settings, on_progress=lambda record: scores.append(record.best_psnr))

    assert scores[-1] > scores[0]


def test_an_interrupted_run_resumes_to_the_same_weights(data, unbroken, tmp_path):
    def interrupt(record):
        if record.steps == 16:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(data, checkpoints=tmp_path, on_progress=interrupt)
    seen = []
    model, record = run(data, checkpoints=tmp_path, on_progress=lambda record: seen.append(record.steps))

    assert seen == [16, 24]
    assert same_weights(model, unbroken[0])
    assert [point.loss for point in record.history] == [point.loss for point in unbroken[1].history]


def test_only_the_same_code_and_settings_find_a_checkpoint(data, tmp_path):
    def first_step(*arguments, **options):
        seen = []
        run(data, *arguments, tmp_path, on_progress=lambda record: seen.append(record.steps), **options)
        return seen[0]

    assert [first_step(settings(steps=2)), first_step(settings(steps=2))] == [0, 2]
    assert first_step(settings(steps=2), code_hash="other") == first_step(settings(steps=2, seed=1)) == 0


def test_a_loss_that_is_not_finite_stops_and_keeps_the_last_good_checkpoint(data, tmp_path, monkeypatch):
    forward, steps = Objective.forward, itertools.count()
    monkeypatch.setattr(
        Objective,
        "forward",
        lambda *arguments: [part * (torch.nan if next(steps) == 24 else 1) for part in forward(*arguments)],
    )

    with pytest.raises(HyperinrError, match="not finite by step 16"):
        run(data, checkpoints=tmp_path)

    checkpoint = read_checkpoint(str(next(tmp_path.glob("*.safetensors"))))
    assert checkpoint.record.steps == 8
    assert score(load_model(next(tmp_path.glob("*-best"))), data, "validation") == checkpoint.record.best_psnr


def test_a_budget_in_minutes_is_kept(data, monkeypatch):
    clock = SimpleNamespace(now=0.0)

    def taking(seconds, work):
        def timed(*arguments):
            clock.now += seconds
            return work(*arguments)

        return timed

    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(loop, "initialise", taking(0.5, loop.initialise))
    monkeypatch.setattr(loop, "score", taking(0.1, loop.score))
    monkeypatch.setattr(Objective, "forward", taking(0.02, Objective.forward))

    record = run(data, settings(steps=None, minutes=0.05, batch_size=1))[1]

    assert 2.4 < record.seconds <= 3
    assert record.history[-1].learning_rate < record.settings.train.learning_rate / 2


def test_fine_tuning_starts_from_the_model_and_leaves_it_untouched(data, unbroken):
    initial, scores = unbroken[0], []
    before = score(initial, data, "validation")

    run(data, initial=initial, on_progress=lambda record: scores.append(record.best_psnr))

    assert scores[0] == pytest.approx(before)
    assert score(initial, data, "validation") == before


@pytest.mark.parametrize("fields", [{}, {"layout": "global"}, {"task": "super_resolution"}])
def test_mixed_precision_trains_to_about_the_same_score(data, monkeypatch, fields):
    scores = []
    for has_bfloat16 in (False, True):
        monkeypatch.setattr(hardware, "has_bfloat16", lambda device, answer=has_bfloat16: answer)
        scores.append(run(data, settings(fields, steps=4, batch_size=2))[1].history[-1].validation_psnr)

    assert scores[0] != scores[1]
    assert scores[0] == pytest.approx(scores[1], abs=0.5)


def test_processes_share_each_batch_and_an_epoch_sees_each_image_once(data):
    train = settings({"task": "super_resolution"}, batch_size=5, crop=16, spoiled=0.5)
    whole, halves = batches_of(data, train), [batches_of(data, train, process, 2) for process in range(2)]

    seen = [index for step in range(data.count("train")) for index in whole.indices(step)]

    assert sorted(seen[: data.count("train")]) == list(range(data.count("train")))
    for process, half in enumerate(halves):
        assert all(torch.equal(all_[process::2], part) for all_, part in zip(whole[3], half[3], strict=True))


def test_spoiled_inputs_differ_a_little_and_their_targets_not_at_all(data):
    clean, spoiled = (
        batches_of(data, settings({"task": "super_resolution"}, spoiled=share))[0] for share in (0, 1)
    )

    assert torch.equal(clean[1], spoiled[1])
    assert 0.001 < (clean[0] - spoiled[0]).abs().mean() < 0.05


def test_only_error_that_repeats_from_cell_to_cell_counts_as_a_grid():
    stripes = torch.tensor([0.1, -0.1]).repeat(1, 1, 4, 2)
    others = torch.cat([torch.full_like(stripes, 0.3), stripes * torch.tensor([1, 1, -1, -1])])

    torch.testing.assert_close(grid_error(torch.cat([stripes, others]), period=2), torch.tensor([0.01, 0, 0]))


def test_steps_take_the_scales_in_turn_from_inputs_of_one_size(data):
    several = {"task": "super_resolution", "lowest_scale": 2, "scale": 4}
    batches = batches_of(data, settings(several, crop=16, turns=True))

    for step, scale in enumerate([2, 3, 4, 2]):
        inputs, targets, _ = batches[step]
        assert targets.shape[2:] == (4 * scale, 4 * scale)
        assert torch.equal(inputs, shrink(targets, (4, 4)))


def test_the_perceptual_term_comes_on_late_and_its_run_keeps_the_last_weights(data, monkeypatch):
    calls = []

    def towards_black(result, target):
        calls.append(len(result))
        return result.square().mean(dim=(1, 2, 3))

    monkeypatch.setattr(lpips, "load_lpips", lambda *_: towards_black)
    record = run(data, settings({"task": "super_resolution"}, lpips_weight=1e4, lpips_share=0.25))[1]

    assert len(calls) == 5  # steps 18 to 23, less one that samples between the pixels
    assert record.best_step == 24
    assert record.history[-1].validation_psnr < record.history[-2].validation_psnr


@pytest.mark.parametrize(("cores", "gpus", "workers"), [(2, 4, 0), (8, 4, 1), (8, 1, 7), (64, 1, 12)])
def test_loader_workers_take_the_cores_that_the_gpus_leave(cores, gpus, workers):
    assert loader_workers(cores, gpus) == workers
