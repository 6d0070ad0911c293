"""Score super-resolution against bicubic and Lanczos: by scale, and on inputs like real files."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from torch import Tensor

from hyperinr.data.prepared import PreparedData
from hyperinr.evaluation.batches import batches, first_rows
from hyperinr.evaluation.enlargement import score_enlargement
from hyperinr.evaluation.results import (
    BICUBIC,
    CLEAN,
    LANCZOS,
    REAL_FILES,
    WHOLE_SIDE,
    Enlargement,
    SuperresResults,
    Trial,
    write_samples,
)
from hyperinr.evaluation.scoring import METRICS, centre, lpips_or_reason, note_if_too_small
from hyperinr.evaluation.tables import write_csv
from hyperinr.models.devices import pick_device
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.settings import Settings
from hyperinr.settings.analysis import SuperresSettings
from hyperinr.steps.analysis import load_models


def run(settings: Settings, output: Path, *, data: Path, models: Path, device: str) -> None:
    section, prepared, chosen = settings.superres, PreparedData.open(data), pick_device(device)
    results = SuperresResults(luma=section.luma)
    loaded = load_models(settings, models, "super_resolution", chosen, results)
    trials = _plan(loaded, section, prepared, results)
    lpips_images = len(first_rows(prepared, "test", section.images)[: section.lpips_images])
    lpips = lpips_or_reason(settings.lpips, lpips_images, chosen, results) if trials else None
    per_image = []
    for trial, tested in trials.items():
        perceived = lpips if trial.side and trial.input == CLEAN else None
        if trial.side:
            note_if_too_small(trial.side - 2 * trial.scale * section.luma, perceived, results)
        comparison = score_enlargement(
            (images.to(chosen) for images in _truths(trial, section, prepared)),
            {name: loaded[name] for name in tested},
            (trial.scale, trial.scale),
            trial.input,
            levels=prepared.levels,
            are_patches=trial.side is not None,
            luma=section.luma,
            lpips=perceived,
            lpips_images=lpips_images,
        )
        given = trial.side and prepared.manifest.channels * (trial.side // trial.scale) ** 2
        scores = {method: comparison.scores(method, given) for method in comparison.values}
        bicubic, lanczos = scores.pop(BICUBIC), scores.pop(LANCZOS)
        results.enlargements.append(Enlargement(trial=trial, bicubic=bicubic, lanczos=lanczos, models=scores))
        if trial.input == CLEAN:
            write_samples(output, trial.label, comparison.samples)
        names = prepared.names("test") if trial.side else prepared.manifest.whole_images
        per_image += [[*trial, *row] for row in comparison.per_image(names)]
    if per_image:
        write_csv(output / "images.csv", [*Trial._fields, "method", "image", *METRICS], per_image)
    results.write(output)


def _plan(
    models: dict[str, Hypernetwork], section: SuperresSettings, data: PreparedData, results: SuperresResults
) -> dict[Trial, list[str]]:
    """The models that take part in each trial."""
    size, trials = data.manifest.size, defaultdict(list)
    shortest_whole = min((min(image.shape[1:]) for _, image in data.whole_images()), default=0)
    for name, model in models.items():
        trained = model.task.scales
        wanted = [(scale, CLEAN) for scale in sorted(set(section.scales or [*trained, 2 * max(trained)]))]
        wanted += [(2, kind) for kind in REAL_FILES if section.real_file_images]
        for scale, kind in wanted:
            smallest = scale * (3 if section.luma else 1)  # the border takes two of the input's pixels
            if model.input_size is None and shortest_whole >= smallest:
                trials[Trial(scale, None, kind)].append(name)
                if kind != CLEAN:  # real files are whole photos
                    continue
            side = scale * (size // scale if model.input_size is None else model.input_size[0])
            if smallest <= side <= size:
                trials[Trial(scale, side, kind)].append(name)
                continue
            side = max(side, smallest)
            cause = "a global model's only input is" if model.input_size else "its smallest input is"
            results.note(
                f"{name} was not scored at x{scale}: {cause} {side // scale} px, "
                f"and the {size} px test images hold no true image of {side} px."
            )
    return dict(sorted(trials.items(), key=lambda item: (item[0].side is None, item[0].scale)))


def _truths(trial: Trial, section: SuperresSettings, data: PreparedData) -> Iterator[Tensor]:
    if trial.side is None:
        return (centre(image[None], WHOLE_SIDE) for _, image in data.whole_images())
    rows = first_rows(data, "test", section.images)[
        : None if trial.input == CLEAN else section.real_file_images
    ]
    side = trial.side
    return (centre(images, side) for images in batches(data, "test", rows, trial.label))
