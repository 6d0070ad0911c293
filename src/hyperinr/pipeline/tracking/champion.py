"""Who holds the `champion` alias."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import torch

from hyperinr.data.prepared import PreparedData
from hyperinr.errors import HyperinrError
from hyperinr.models.folder import load_model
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
    champion: int
    """The version that holds the alias afterwards."""
    reason: str


def challenge(
    client: "MlflowClient",
    candidate: "ModelVersion",
    folder: Path,
    data: PreparedData,
    lpips: LpipsSettings,
    device: torch.device,
) -> Verdict:
    """Give the alias to the candidate, whose files are in `folder`, if it is free or the candidate wins."""
    holder, is_final, is_judged = (
        version_at(client, candidate.name, ALIAS),
        True,
        JUDGED_TAG in candidate.tags,
    )
    if holder and WEIGHTS_TAG in holder.tags and not has_files(client, holder):
        holder, is_judged = _stand_in(client, holder, candidate), False
    elif holder and WEIGHTS_TAG in holder.tags:
        refresh_bundle(client, holder)
    if holder is None:
        wins, reason = True, "there was no champion that loads"
    elif WEIGHTS_TAG not in holder.tags:
        wins, reason, is_final = False, "the champion was not registered by hyperinr", False
    elif is_judged:
        return Verdict(int(holder.version), _standing(candidate, holder))
    elif int(holder.version) == int(candidate.version):
        wins, reason = True, candidate.tags.get(DECISION_TAG, "it was made champion by hand")
    else:
        try:
            wins, reason = _judge(client, _entrant(folder, device), holder, data, lpips)
        except HyperinrError as error:
            wins, reason, is_final = False, f"they cannot be compared, so the champion stays. {error}", False
    client.set_model_version_tag(candidate.name, candidate.version, DECISION_TAG, reason)
    if wins:
        client.set_registered_model_alias(candidate.name, ALIAS, candidate.version)
    champion = int((holder if holder and not wins else candidate).version)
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
        # One that was never judged here may have been champion.
        is_former = version.tags.get(JUDGED_TAG, str(version.version)) == str(version.version)
        is_other = int(version.version) != int(candidate.version) or JUDGED_TAG in version.tags
        if is_former and is_other and WEIGHTS_TAG in version.tags and has_files(client, version):
            client.set_registered_model_alias(lost.name, ALIAS, version.version)
            return version
    return None


def _judge(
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
            champion = _entrant(Path(scratch), candidate.model.device)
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


def _standing(candidate: "ModelVersion", holder: "ModelVersion") -> str:
    if candidate.tags[JUDGED_TAG] == str(holder.version):
        return candidate.tags.get(DECISION_TAG, "")
    return "the alias was moved after this version was judged"


def _entrant(folder: Path, device: torch.device) -> Entrant:
    return Entrant(load_model(folder, device), TrainingRecord.read(folder).settings.train)
