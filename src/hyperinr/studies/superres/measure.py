"""Score super-resolution against bicubic and Lanczos: by scale, and on inputs like real files."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from torch import Tensor
from tqdm import tqdm

from hyperinr.data.batches import first_rows, row_batches
from hyperinr.data.prepared import PreparedData
from hyperinr.io.tables import write_csv
from hyperinr.metrics.scores import BICUBIC, LANCZOS, mean_or_none
from hyperinr.metrics.scoring import METRICS, centre, compare
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.studies.fine_tuning.rivals import Rivals
from hyperinr.studies.results import write_samples
from hyperinr.studies.study import Context
from hyperinr.studies.superres import (
    CLEAN,
    PAIRS,
    REAL_FILES,
    WHOLE_SIDE,
    Enlargement,
    Superres,
    SuperresResults,
    Trial,
)
from hyperinr.studies.superres.enlargement import enlargers, shrunken
from hyperinr.studies.superres.samples import hardest_crops, telling_rows
from hyperinr.training.validation import scales_on


def measure(study: Superres, context: Context) -> SuperresResults:
    data, output, results = context.data, context.folder, SuperresResults(luma=study.luma)
    trials, rivals = _plan(context.models, study, data, results), Rivals(context, results)
    test_rows = first_rows(data, "test", study.images)
    lpips = results.load_lpips(context, len(test_rows[: study.lpips_images])) if trials else None
    per_image = []
    for trial, tested in tqdm(trials.items(), "superres", leave=False, disable=None):
        scale, side, _ = trial
        names = data.names("test") if side else data.manifest.whole_images
        rows = (
            test_rows[: None if trial.is_main else study.real_file_images] if side else np.arange(len(names))
        )
        # A fine-tuned model meets its rivals on whole images, where it can, and at the scales of training.
        on_whole = trials.get(trial._replace(side=None), []) if side else []
        judged = [
            name
            for name in tested
            if trial.is_main and name not in on_whole and scale in scales_on(context.models[name], data)
        ]
        models = {name: context.models[name] for name in tested} | rivals.of(judged)
        methods = enlargers(models, scale, data.levels, are_patches=side is not None)
        perceived, border = lpips if side and trial.is_main else None, scale * study.luma
        if side:
            results.note_if_too_small(side - 2 * border, perceived)
        pairs = _pairs(trial, context, rows)
        comparison = compare(pairs, methods, perceived, results.lpips_images, luma=study.luma, border=border)
        given = side and data.channels * (side // scale) ** 2
        scores = {method: comparison.scores(method, given) for method in [*tested, BICUBIC, LANCZOS]}
        found = Enlargement(
            trial=trial, bicubic=scores.pop(BICUBIC), lanczos=scores.pop(LANCZOS), models=scores
        )
        if trial.is_main:
            results.note_if_exact(comparison)
            ranked = telling_rows(comparison, tested)
            singles = (pair for row in ranked for pair in _pairs(trial, context, np.array([row])))
            write_samples(output, trial.label, hardest_crops(singles, methods))
            found.samples = {
                rank: {name: mean_or_none([own["psnr"][row]]) for name, own in comparison.values.items()}
                for row, rank in ranked.items()
            }
        results.enlargements.append(found)
        results.duels += rivals.duels(judged, comparison, names, scale)
        per_image += [[*trial, *row] for row in comparison.per_image(names)]
    if per_image:
        write_csv(output / "images.csv", [*Trial._fields, "method", "image", *METRICS], per_image)
    return results


def _plan(
    models: dict[str, Hypernetwork], study: Superres, data: PreparedData, results: SuperresResults
) -> dict[Trial, list[str]]:
    """The models that take part in each trial."""
    size, trials = data.manifest.size, defaultdict(list)
    shortest_whole = min((min(image.shape[1:]) for _, image in data.whole_images()), default=0)
    if data.pair_scale:
        results.note(f"The data are real pairs at x{data.pair_scale}, so no other input or scale was tried.")
    for name, model in models.items():
        trained = model.task.scales
        wanted = [(scale, CLEAN) for scale in sorted(set(study.scales or [*trained, 2 * max(trained)]))]
        wanted += [(2, kind) for kind in REAL_FILES if study.real_file_images]
        for scale, kind in [(data.pair_scale, PAIRS)] if data.pair_scale else wanted:
            smallest = scale * (3 if study.luma else 1)  # the border takes two of the input's pixels
            if model.input_size is None and shortest_whole >= smallest:
                trials[Trial(scale, None, kind)].append(name)
                if kind in REAL_FILES:  # real files are whole photos
                    continue
            side = scale * (size // scale if model.input_size is None else model.input_size[0])
            if smallest <= side <= size:
                trials[Trial(scale, side, kind)].append(name)
                continue
            side = max(side, smallest)
            cause = "its only input is" if model.input_size else "its smallest input is"
            results.note(
                f"{name} was not scored at x{scale}: {cause} {side // scale} px, "
                f"and the {size} px test images hold no true image of {side} px."
            )
    return dict(sorted(trials.items(), key=lambda item: (item[0].side is None, item[0].scale)))


def _pairs(trial: Trial, context: Context, rows: np.ndarray) -> Iterator[tuple[Tensor, Tensor]]:
    """Batches of inputs and their true images, for these rows of the test split or of the whole images."""
    data, (scale, side, kind), device = context.data, trial, context.device
    if kind != PAIRS:
        whole = (image[None] for row, (_, image) in enumerate(data.whole_images()) if row in rows)
        truths = (data.batch("test", part) for part in row_batches(data, rows)) if side else whole
        return shrunken(
            (centre(one, side or WHOLE_SIDE).to(device) for one in truths), scale, kind, data.levels
        )
    real = (
        (small[None], truth[None]) for row, (_, small, truth) in enumerate(data.whole_pairs()) if row in rows
    )
    pairs = (data.pairs("test", part) for part in row_batches(data, rows)) if side else real
    return (_centres(small.to(device), truth.to(device), scale, side or WHOLE_SIDE) for small, truth in pairs)


def _centres(small: Tensor, truth: Tensor, scale: int, side: int) -> tuple[Tensor, Tensor]:
    """Both cropped to the same part, on the input's pixels."""
    kept = centre(small, side // scale)
    top, left = (
        (whole - part) // 2 * scale for whole, part in zip(small.shape[2:], kept.shape[2:], strict=True)
    )
    return kept, truth[..., top : top + scale * kept.shape[2], left : left + scale * kept.shape[3]]
