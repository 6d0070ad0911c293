"""The recipes' training loop. Unlike the package's, it cuts its batches on the device."""

import argparse
import time
from pathlib import Path

import torch

from hyperinr.inr.cuda_graphs import Replayed
from hyperinr.models.devices import has_bfloat16, keep_freed_memory, pick_device
from hyperinr.optimisers import soap
from hyperinr.settings.model import ModelSettings, TrainSettings
from hyperinr.training.record import Point, TrainingRecord
from hyperinr.training.stepping import make_optimizer

UNTIMED_STEPS = 48  # in which a GPU compiles and captures
WARM_UP_STEPS = 150
VALIDATIONS = 5


def arguments(description, **defaults):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("photos", type=Path, nargs="+", help="folders of PNG files")
    parser.add_argument("-o", "--output", type=Path, required=True)
    for name, value in defaults.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=type(value), default=value)
    args = parser.parse_args()
    args.device = pick_device()
    keep_freed_memory()
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = True
    soap.REFRESH_STEPS = 40 if args.device.type == "cuda" else 20  # a GPU cannot replay a refresh
    return args


def train(model, loss_of, validate, args, kinds=(None,), **settings):
    """`loss_of(kind)` draws a batch. Steps take the `kinds` in turn. Run it again to resume."""
    settings = TrainSettings(
        minutes=args.minutes,
        batch_size=args.batch_size,
        learning_rate=args.learning_rate,
        hold=args.hold,
        turns=True,
        **settings,
    )
    device, parameters, optimizer = model.device, list(model.parameters()), make_optimizer(model, settings)
    record = TrainingRecord(
        name=args.output.name,
        **dict.fromkeys(["fingerprint", "data_hash", "code_hash"], ""),
        settings=ModelSettings(**model.architecture.dump(), train=settings),
        job=model.task.title,
        parameters=model.parameter_count,
        device=torch.cuda.get_device_name() if device.type == "cuda" else "cpu",
        threads=torch.get_num_threads(),
        processes=1,
    )
    if (checkpoint := args.output / "checkpoint.pt").exists():
        weights, state, saved = torch.load(checkpoint, device)
        model.load_state_dict(weights)
        optimizer.load_state_dict(state)
        record = TrainingRecord.model_validate_json(saved).model_copy(update={"settings": record.settings})
        torch.manual_seed(record.steps)

    def descend(total, kind, observes):
        with torch.autocast(device.type, torch.bfloat16, has_bfloat16(device)):
            loss = loss_of(kind)
        loss.backward()
        for parameter in parameters:
            parameter.grad = torch.zeros_like(parameter) if parameter.grad is None else parameter.grad
        torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
        optimizer.update(observes=observes)
        return total + loss.detach()

    def step(observes):
        total.copy_(replayed(total, kind=kinds[record.steps % len(kinds)], observes=observes))

    replayed, total, budget = Replayed(descend), torch.zeros((), device=device), 60 * args.minutes
    while record.seconds < budget:
        first, due = record.steps, min(record.seconds + budget / VALIDATIONS, budget)
        model.train()
        while record.seconds < due:
            started, left = time.monotonic(), min((1 - record.seconds / budget) / (1 - args.hold), 1)
            for _ in range(8):
                record.steps += 1
                rate = args.learning_rate * left * min(record.steps / WARM_UP_STEPS, 1)
                optimizer.step(record.steps, rate, step)
            assert total.isfinite(), "The loss diverged: lower --learning-rate."
            record.seconds += (time.monotonic() - started) * (record.steps > UNTIMED_STEPS)
        with torch.no_grad(), torch.compiler.set_stance("force_eager"):
            psnr, terms = validate(model.eval())
        loss = total.item() / (record.steps - first)
        point = Point(
            step=record.steps,
            seconds=record.seconds,
            loss=loss,
            terms=terms,
            learning_rate=rate,
            validation_psnr=psnr,
        )
        total.zero_()
        record.history.append(point)
        record.best_step, record.best_psnr, record.finished = record.steps, psnr, record.seconds >= budget
        model.training_record = record.model_dump_json(indent=1)
        model.save(args.output)
        torch.save((model.state_dict(), optimizer.state_dict(), model.training_record), checkpoint)
        print(point.model_dump_json(), flush=True)
