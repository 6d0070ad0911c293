"""Score super-resolution against bicubic and Lanczos: by scale, and on inputs like real files."""

from collections import defaultdict
from collections.abc import Iterator

from torch import Tensor

from hyperinr.data.batches import batches, first_rows
from hyperinr.data.prepared import PreparedData
from hyperinr.io.tables import write_csv
from hyperinr.metrics.scores import BICUBIC, LANCZOS
from hyperinr.metrics.scoring import METRICS, centre
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.studies.results import write_samples
from hyperinr.studies.study import Context
from hyperinr.studies.superres import (
    CLEAN,
    REAL_FILES,
    WHOLE_SIDE,
    Enlargement,
    Superres,
    SuperresResults,
    Trial,
)
from hyperinr.studies.superres.enlargement import score_enlargement


def measure(study: Superres, context: Context) -> SuperresResults:
    data, output, results = context.data, context.folder, SuperresResults(luma=study.luma)
    trials = _plan(context.models, study, data, results)
    lpips_images = len(first_rows(data, "test", study.images)[: study.lpips_images])
    lpips = results.load_lpips(context, lpips_images) if trials else None
    per_image = []
    for trial, tested in trials.items():
        perceived = lpips if trial.side and trial.input == CLEAN else None
        if trial.side:
            results.note_if_too_small(trial.side - 2 * trial.scale * study.luma, perceived)
        comparison = score_enlargement(
            (images.to(context.device) for images in _truths(trial, study, data)),
            {name: context.models[name] for name in tested},
            (trial.scale, trial.scale),
            trial.input,
            levels=data.levels,
            are_patches=trial.side is not None,
            luma=study.luma,
            lpips=perceived,
            lpips_images=lpips_images,
        )
        given = trial.side and data.manifest.channels * (trial.side // trial.scale) ** 2
        scores = {method: comparison.scores(method, given) for method in comparison.values}
        bicubic, lanczos = scores.pop(BICUBIC), scores.pop(LANCZOS)
        results.enlargements.append(Enlargement(trial=trial, bicubic=bicubic, lanczos=lanczos, models=scores))
        if trial.input == CLEAN:
            write_samples(output, trial.label, comparison.samples)
        names = data.names("test") if trial.side else data.manifest.whole_images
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
    for name, model in models.items():
        trained = model.task.scales
        wanted = [(scale, CLEAN) for scale in sorted(set(study.scales or [*trained, 2 * max(trained)]))]
        wanted += [(2, kind) for kind in REAL_FILES if study.real_file_images]
        for scale, kind in wanted:
            smallest = scale * (3 if study.luma else 1)  # the border takes two of the input's pixels
            if model.input_size is None and shortest_whole >= smallest:
                trials[Trial(scale, None, kind)].append(name)
                if kind != CLEAN:  # real files are whole photos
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


def _truths(trial: Trial, study: Superres, data: PreparedData) -> Iterator[Tensor]:
    if trial.side is None:
        return (centre(image[None], WHOLE_SIDE) for _, image in data.whole_images())
    rows = first_rows(data, "test", study.images)[: None if trial.input == CLEAN else study.real_file_images]
    side = trial.side
    return (centre(images, side) for images in batches(data, "test", rows, trial.label))
