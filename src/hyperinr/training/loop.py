"""The trainer: one loop for every layout, task, device and number of processes."""

import logging
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NoReturn

import torch
from accelerate import Accelerator
from accelerate.utils import broadcast
from torch import Tensor
from tqdm import tqdm

from hyperinr.data.dataset import ImageSet
from hyperinr.errors import HyperinrError
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.settings.model import ModelSettings
from hyperinr.training.batches import Batches
from hyperinr.training.budget import Budget
from hyperinr.training.checkpoints import (
    Checkpoint,
    checkpoint_location,
    read_checkpoint,
    rescue_model,
    snapshot,
    write_checkpoint,
)
from hyperinr.training.footprint import check_step_fits
from hyperinr.training.hardware import start_accelerator
from hyperinr.training.objective import Objective
from hyperinr.training.record import Origin, Point, TrainingRecord
from hyperinr.training.setup import Setup
from hyperinr.training.start import build_model, fingerprint, initialise
from hyperinr.training.stepping import Stepper, make_optimizer
from hyperinr.training.validation import score

logger = logging.getLogger(__name__)
OnProgress = Callable[[TrainingRecord], None]

BURST_STEPS = 8  # between looks at the loss and the clock, each of which makes a GPU wait
CHECKPOINT_SECONDS = 60
VALIDATION_PIXELS = 2**19
FEW_IMAGES = 64  # a validation takes so many of any size, and is never skipped if it takes no more
TRAINED_PER_VALIDATED = 2  # images; validation then takes about a tenth of the time at most
LEAST_GAIN = 0.05  # dB over the start, which a bold fine-tune on pairs needs: less may be a loss elsewhere


def train(
    name: str,
    settings: ModelSettings,
    data: ImageSet,
    *,
    code_hash: str,
    checkpoints: str | None,
    device: str = "auto",
    initial: Hypernetwork | None = None,
    source: str = "",
    on_progress: OnProgress | None = None,
) -> tuple[Hypernetwork, TrainingRecord]:
    """Train a model, or go on from its checkpoint, and return its best weights on validation.

    `initial` is a model to fine-tune, and is left as it is; `source` is its name. `on_progress` gets the
    record so far at the start and after each validation, in the first process only.
    """
    setup = Setup.of(settings, data.size, pair_scale=data.pair_scale)
    if data.pair_scale and not setup.pair_scale:
        logger.info("%s is no upscaler, so it trains on the pairs' targets alone.", name)
    if initial and initial.channels > data.channels:
        data = data.in_colour()
    accelerator = start_accelerator(device, settings.train.batch_size)
    model = build_model(setup, data, initial).to(accelerator.device)
    record = TrainingRecord(
        name=name,
        fingerprint=fingerprint(name, setup, data, code_hash, initial),
        data_hash=data.content_hash,
        code_hash=code_hash,
        settings=setup.settings,
        job=model.task.title,
        fine_tuned=initial is not None,
        origin=Origin(source=source, weights_hash=initial.weights_hash()) if initial else None,
        pair_scale=setup.pair_scale,
        parameters=model.parameter_count,
        device=torch.cuda.get_device_name(model.device) if model.device.type == "cuda" else "cpu",
        threads=torch.get_num_threads(),
        processes=accelerator.num_processes,
    )
    location = checkpoint_location(checkpoints, record.fingerprint) if checkpoints else None
    run = _Run(accelerator, model, setup, data, record, location, on_progress)
    run.begin(is_new=initial is None)
    if not run.record.finished:
        with torch.random.fork_rng(devices=[]):
            run.spend_budget()
    model.load_state_dict(run.best)
    if run.record.best_step:
        model.keeps_levels = bool(setup.pair_scale) and data.levels.depth == 16
    elif initial:
        model.keeps_levels = initial.keeps_levels
    model.training_record = run.record.model_dump_json(indent=1)
    return model.requires_grad_(False).eval(), run.record


class _Run:
    def __init__(
        self,
        accelerator: Accelerator,
        model: Hypernetwork,
        setup: Setup,
        data: ImageSet,
        record: TrainingRecord,
        location: str | None,
        on_progress: OnProgress | None,
    ) -> None:
        self.accelerator, self.model, self.data, self.record = accelerator, model, data, record
        self.setup, self.location, self.on_progress = setup, location, on_progress
        self.budget = Budget(setup.train)
        self.optimizer = make_optimizer(model, setup.train)
        self.best = snapshot(model)
        terms = len(setup.losses) + len(model.own_losses)
        self.tally = torch.zeros(2, 1 + terms, device=model.device)  # since the last validation
        self.began = self.saved = time.monotonic()
        self.validation_seconds = self.reserve = 0.0

    def begin(self, *, is_new: bool) -> None:
        checkpoint = read_checkpoint(self.location) if self.location else None
        if checkpoint is not None:
            self._resume(checkpoint)
        else:
            self._check_memory()
            if is_new:
                initialise(self.model, self.setup, self.data)
            self.best, self.record.best_psnr = snapshot(self.model), self._score()
            self.record.start_psnr = self.record.best_psnr
            self._save()
        self._announce()

    @cached_property
    def objective(self) -> Objective:
        return Objective(self.model, self.setup.losses, self.setup.train.points)

    def _check_memory(self) -> None:
        train, size = self.setup.train, self.data.size
        share = -(-train.batch_size // self.accelerator.num_processes)
        with self.accelerator.autocast():
            check_step_fits(self.objective, min(size, train.crop or size), share)

    def spend_budget(self) -> None:
        record, accelerator, objective = self.record, self.accelerator, self.objective
        stepper = Stepper(accelerator, objective, self.optimizer, self.setup.train)
        batches = Batches(self.data, self.setup, accelerator.process_index, accelerator.num_processes)
        stream = batches.stream(record.steps, self.model.device)
        logger.info("Training %s (%s parameters) on %s", record.name, f"{record.parameters:,}", record.device)
        with tqdm(
            desc=record.name,
            total=1.0,
            initial=self.budget.spent(record.steps, record.seconds),
            bar_format="{desc}: {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}",
            mininterval=1,
            disable=not accelerator.is_main_process,
        ) as bar:
            while not record.finished:
                validations = self.budget.validations_due(record.steps, record.seconds)
                self._burst(stepper, objective, stream)
                # Stop early enough for the last validation to fit into a budget in minutes.
                record.finished = self.budget.spent(record.steps, record.seconds + self.reserve) >= 1
                is_due = self.budget.validations_due(record.steps, record.seconds) > validations
                if record.finished or (is_due and self._has_earned_validation()):
                    self._validate()
                    self._save()
                    self._announce()
                elif time.monotonic() - self.saved > CHECKPOINT_SECONDS:
                    self._save()
                bar.set_postfix_str(
                    f"step {record.steps}, validation {record.best_psnr:.2f} dB", refresh=False
                )
                bar.update(
                    (1 if record.finished else self.budget.spent(record.steps, record.seconds)) - bar.n
                )

    def _burst(self, stepper: Stepper, objective: Objective, stream: Iterator[list[Tensor]]) -> None:
        record, started = self.record, time.monotonic()
        last = min(record.steps + BURST_STEPS, record.settings.train.steps or 2**62)
        for step in range(record.steps, last):
            kind = objective.kind_of(step, self.budget.spent(step, record.seconds))
            stepper.step(step + 1, self.budget.learning_rate(step, record.seconds), next(stream), kind)
        record.steps = last
        self.tally += stepper.take_tally()
        if not (self.tally[0, 0] + torch.nn.utils.get_total_norm(self.model.parameters())).isfinite():
            self._diverged()
        # All processes go by the first one's clock, so that they take the same steps at the same rates.
        now = time.monotonic()
        clock = [now - self.began, 2 * (now - started + self.validation_seconds)]
        record.seconds, self.reserve = broadcast(torch.tensor(clock, device=self.model.device)).tolist()

    @cached_property
    def validation_images(self) -> int:
        return min(max(VALIDATION_PIXELS // self.data.size**2, FEW_IMAGES), self.data.count("validation"))

    def _has_earned_validation(self) -> bool:
        """Short runs skip some. It goes by counts and not by the clock, so that a seeded run repeats."""
        record = self.record
        steps = record.steps - (record.history[-1].step if record.history else 0)
        earned = steps * self.setup.train.batch_size // TRAINED_PER_VALIDATED
        return self.validation_images <= max(earned, FEW_IMAGES)

    def _score(self) -> float:
        started = time.monotonic()
        self.model.eval()
        psnr = score(self.model, self.data, "validation", self.validation_images)
        self.model.train()
        self.validation_seconds = time.monotonic() - started
        return psnr

    def _validate(self) -> None:
        record, psnr = self.record, self._score()
        (loss, steps), *terms = self.tally.T.tolist()
        record.history.append(
            Point(
                step=record.steps,
                seconds=time.monotonic() - self.began,
                loss=loss / steps,
                terms={
                    name: total / on
                    for name, (total, on) in zip(self.objective.names, terms, strict=True)
                    if on
                },
                learning_rate=self.budget.learning_rate(record.steps, record.seconds),
                validation_psnr=psnr,
            )
        )
        self.tally.zero_()
        if record.finished:
            record.seconds = record.history[-1].seconds
        margin = LEAST_GAIN if record.fine_tuned and record.pair_scale and not record.best_step else 0
        if psnr > record.best_psnr + margin or self.setup.keeps_last_weights:
            self.best, record.best_psnr, record.best_step = snapshot(self.model), psnr, record.steps

    def _save(self) -> None:
        self.saved = time.monotonic()
        if self.location and self.accelerator.is_main_process:
            state = (
                ({}, {}) if self.record.finished else (self.model.state_dict(), self.optimizer.state_dict())
            )
            write_checkpoint(self.location, Checkpoint(self.record, self.best, *state, self.tally))

    def _resume(self, checkpoint: Checkpoint) -> None:
        self.record, self.best = checkpoint.record, checkpoint.best
        if self.record.finished:
            logger.info("%s is already trained with these data, settings and code", self.record.name)
            return
        logger.info("Resuming %s from step %d", self.record.name, self.record.steps)
        self.model.load_state_dict(checkpoint.latest)
        self.optimizer.load_state_dict(checkpoint.optimizer)
        self.tally.copy_(checkpoint.tally)
        self.began = time.monotonic() - self.record.seconds

    def _announce(self) -> None:
        if self.on_progress and self.accelerator.is_main_process:
            self.on_progress(self.record.model_copy(deep=True))

    def _diverged(self) -> NoReturn:
        name, step = self.record.name, self.record.steps
        message = f"The loss of {name} is not finite by step {step}: lower its learning_rate."
        if self.location and self.accelerator.is_main_process:
            self.model.load_state_dict(self.best)
            kept = rescue_model(self.location, self.model)
            message += f" The last good checkpoint is kept, and its best weights are the model {kept}."
        raise HyperinrError(message)
