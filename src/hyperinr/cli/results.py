"""What commands print: results on stdout, notes and failures on stderr."""

import json
import logging
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from hyperinr.errors import HyperinrError
from hyperinr.io.jobs.plans import Plan
from hyperinr.io.places import Place

logger = logging.getLogger(__name__)


def conclude(args: Namespace, text: str, record: Mapping[str, Any], failures: Mapping[Any, str]) -> int:
    """Print the result as text or JSON, list the failures, and return the exit status."""
    failed = [{"path": str(path), "reason": failures[path]} for path in sorted(failures, key=str)]
    show(args, text, {**record, "failed": failed})
    if failed:
        logger.error("%s failed:", count(len(failed), "file"))
    for failure in failed:
        logger.error("  %s", failure["reason"])
    return 1 if failed else 0


def conclude_plan(
    args: Namespace,
    plan: Plan,
    failures: Mapping[Place, str],
    device: object,
    remark: str = "",
    more: Mapping[str, Any] = {},
) -> int:
    """End a job that writes one file for each input. `remark` adds to the text, and `more` to the JSON."""
    if failures and not plan.is_folder:
        raise HyperinrError(*failures.values())
    written = [str(target) for source, target in plan.targets.items() if source not in failures]
    text = (
        f"Wrote {count(len(written), 'file')} to {args.output}" if plan.is_folder else f"Wrote {written[0]}"
    )
    text += remark
    if plan.is_folder and not plan.overwrite and (replaced := len(plan.replacing - failures.keys())):
        text += f", replacing {replaced:,} out of date"
    if plan.kept:
        text += f"; kept {len(plan.kept):,} up to date"
    record = {"device": str(device), "written": written, "kept": [str(path) for path in plan.kept]}
    return conclude(args, text, {**record, **more}, failures)


def show(args: Namespace, text: str, record: Mapping[str, Any]) -> None:
    # A file name that is not valid UTF-8 is printed escaped.
    print(json.dumps(record, indent=2) if args.json else text.encode(errors="backslashreplace").decode())


def announce(device: object) -> None:
    logger.info("Device: %s", device)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
