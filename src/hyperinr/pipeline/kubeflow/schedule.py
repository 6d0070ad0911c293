"""A recurring run, which trains again only when the images have changed."""

import re

from hyperinr.errors import UsageError
from hyperinr.io.s3 import is_s3
from hyperinr.pipeline.kubeflow.plan import Plan

SHORTHANDS = ("@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually")
FIELDS = {
    "second": (0, 59, ""),
    "minute": (0, 59, ""),
    "hour": (0, 23, ""),
    "day": (1, 31, ""),
    "month": (1, 12, "jan feb mar apr may jun jul aug sep oct nov dec"),
    "weekday": (0, 6, "sun mon tue wed thu fri sat"),
}


def kubeflow_cron(text: str) -> str:
    """Kubeflow's first field is the second, so it would run cron's `0 3 * * *` every hour."""
    if text in SHORTHANDS:
        return text
    fields = ["0", *text.split()] if len(text.split()) == 5 else text.split()
    if len(fields) != len(FIELDS):
        raise UsageError(f"--schedule takes cron's five fields, as in '0 3 * * *', or @daily, not {text!r}.")
    for field, (name, (lowest, highest, words)) in zip(fields, FIELDS.items(), strict=True):
        numbers = {str(number): number for number in range(lowest, highest + 1)}
        numbers |= {f"{number:02}": number for number in numbers.values()}
        numbers |= {word: lowest + place for place, word in enumerate(words.split())}
        for part in field.lower().split(","):
            match = re.fullmatch(r"(?:[*?]|(\w+)(?:-(\w+))?)(?:/[1-9]\d*)?", part)
            ends = [numbers.get(end, -1) for end in match.groups() if end] if match else [-1]
            if -1 in ends or ends != sorted(ends):
                raise UsageError(f"--schedule: {part!r} is no {name}, which runs from {lowest} to {highest}.")
    return " ".join(fields)


def check_can_recur(plan: Plan) -> None:
    """Each run looks at the folder. While that is the same, Kubeflow's cache skips training and studies."""
    path = plan.settings.data.path
    if not (path and (is_s3(path) or plan.settings.cluster.is_mounted(path))):
        raise UsageError("--schedule watches data.path, which must be on S3 or in cluster.mounts.")
    if not plan.is_pinned:
        raise UsageError(
            "--schedule needs the cache, to skip a run whose images are the same: name cluster.image by its "
            "digest, as NAME@sha256:DIGEST."
        )
