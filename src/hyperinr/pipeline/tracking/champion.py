"""Who holds the `champion` alias."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from hyperinr.data.prepared import PreparedData
from hyperinr.errors import HyperinrError
from hyperinr.models.folder import load_model
from hyperinr.models.hypernetwork import Hypernetwork
from hyperinr.pipeline.tracking.contest import Entrant, choose_metric, compare, missing_job
from hyperinr.pipeline.tracking.registry import (
    ALIAS,
    WEIGHTS_TAG,
    fetch_marks,
    fetch_version,
    has_files,
    refresh_bundle,
    version_at,
)
from hyperinr.pipeline.tracking.runs import ORIGIN_TAGS
from hyperinr.pipeline.tracking.trained_on import marks_from_dvc_cache, unseen_rows
from hyperinr.settings.lpips import LpipsSettings
from hyperinr.training.record import TrainingRecord

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion

DECISION_TAG = "decision"
# The champion after a version was judged. That happens once, so an alias that is moved by hand stays.
JUDGED_TAG = "champion_when_judged"


@dataclass(frozen=True)
class Verdict:
    champion: int | None
    """The version that holds the alias afterwards, if any does."""
    reason: str


def challenge(
    client: "MlflowClient",
    candidate: "ModelVersion",
    model: Hypernetwork,
    folder: Path,
    data: PreparedData,
    lpips: LpipsSettings,
) -> Verdict:
    """Give the alias to the candidate, the `model` in `folder`, if it beats its start and the champion."""
    holder, judged = version_at(client, candidate.name, ALIAS), candidate.tags.get(JUDGED_TAG)
    if holder and WEIGHTS_TAG in holder.tags and not has_files(client, holder):
        holder, judged = _stand_in(client, holder, candidate), None
    elif holder and WEIGHTS_TAG in holder.tags:
        refresh_bundle(client, holder)
    champion, is_final = int(holder.version) if holder else None, True
    if holder and WEIGHTS_TAG not in holder.tags:
        wins, reason, is_final = False, "the champion was not registered by hyperinr", False
    elif judged == str(champion):
        return Verdict(champion, candidate.tags.get(DECISION_TAG, ""))
    elif holder and judged:
        return Verdict(champion, "the alias was moved after this version was judged")
    elif champion == int(candidate.version):
        wins, reason = True, candidate.tags.get(DECISION_TAG, "it was made champion by hand")
    else:
        try:
            wins, reason = _judge(client, model, folder, holder, data, lpips)
        except HyperinrError as error:
            wins, reason, is_final = False, f"they cannot be compared, so the alias stays. {error}", False
    client.set_model_version_tag(candidate.name, candidate.version, DECISION_TAG, reason)
    if wins:
        client.set_registered_model_alias(candidate.name, ALIAS, candidate.version)
        champion = int(candidate.version)
    if is_final:
        client.set_model_version_tag(candidate.name, candidate.version, JUDGED_TAG, str(champion))
    return Verdict(champion, reason)


def _stand_in(
    client: "MlflowClient", lost: "ModelVersion", candidate: "ModelVersion"
) -> "ModelVersion | None":
    """Move the alias from a champion whose files are gone to the latest former one that has its own."""
    if candidate.tags[WEIGHTS_TAG] == lost.tags[WEIGHTS_TAG]:  # it is that champion, registered again
        return None
    versions = client.search_model_versions(f"name = '{lost.name}'")
    for version in sorted(versions, key=lambda version: -int(version.version)):
        # One that was never judged here may have been champion, unless it has yet to beat its start.
        unjudged = None if ORIGIN_TAGS[1] in version.tags else str(version.version)
        is_former = version.tags.get(JUDGED_TAG, unjudged) == str(version.version)
        is_other = int(version.version) != int(candidate.version) or JUDGED_TAG in version.tags
        if is_former and is_other and WEIGHTS_TAG in version.tags and has_files(client, version):
            client.set_registered_model_alias(lost.name, ALIAS, version.version)
            return version
    return None


def _judge(
    client: "MlflowClient",
    model: Hypernetwork,
    folder: Path,
    holder: "ModelVersion | None",
    data: PreparedData,
    lpips: LpipsSettings,
) -> tuple[bool, str]:
    candidate, over_start = _entrant(model, folder), ""
    if TrainingRecord.read(folder).origin:
        start, rows = load_model(folder / "start", model.device), range(data.count("validation"))
        wins, reason = compare(
            model, start, data, rows, choose_metric(candidate, candidate, lpips), "its start's"
        )
        if not wins:
            return False, f"it does not beat its start: {reason}"
        over_start = f"{reason}; "
    if not holder:
        return True, f"{over_start}there was no champion to beat"
    wins, reason = _against_champion(client, candidate, holder, data, lpips)
    return wins, over_start + reason


def _entrant(model: Hypernetwork, folder: Path) -> Entrant:
    record = TrainingRecord.read(folder)
    return Entrant(model, record.settings.train, bool(record.pair_scale))


def _against_champion(
    client: "MlflowClient",
    candidate: Entrant,
    holder: "ModelVersion",
    data: PreparedData,
    lpips: LpipsSettings,
) -> tuple[bool, str]:
    """Both are scored now, on the same images: a figure from the champion's own data would not compare."""
    with tempfile.TemporaryDirectory() as scratch:
        fetch_version(client, holder, Path(scratch))
        try:
            champion = _entrant(load_model(Path(scratch), candidate.model.device), Path(scratch))
        except HyperinrError as error:
            raise HyperinrError(str(error).replace(scratch, "Its folder")) from error
    if lost := missing_job(candidate, champion):
        return False, lost
    rows, is_fair = list(range(data.count("validation"))), True
    if (trained_with := holder.tags.get("data_hash", "")) != data.manifest.content_hash:
        marks = fetch_marks(client, holder)
        marks = marks_from_dvc_cache(trained_with) if marks is None else marks
        rows, is_fair = (rows, False) if marks is None else (unseen_rows(data, marks), True)
    metric = choose_metric(candidate, champion, lpips)
    wins, reason = compare(candidate.model, champion.model, data, rows, metric)
    if not (wins or is_fair):  # having trained on them can only flatter the champion, so a win stands
        raise HyperinrError(
            f"{reason}, but the champion may have trained on those: `dvc fetch --all-commits` may tell."
        )
    return wins, reason
