"""Keeping only what this same job made from these same inputs, and replacing no image but our own.

Three kinds of fact go on record, all before the output takes its name: its content; its content with the
recipe and the input's content; and the same by stamps, which spares a rerun reading either file.
"""

import os
import unicodedata
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from hyperinr import __version__
from hyperinr.errors import HyperinrError, trying_to
from hyperinr.io import s3
from hyperinr.io.atomic import whole_file
from hyperinr.io.drafts import remove_abandoned
from hyperinr.io.file_states import Stamp, content_hash
from hyperinr.io.jobs.naming import FIELD_SUFFIX
from hyperinr.io.jobs.plans import Plan
from hyperinr.io.jobs.records import Fact, FolderRecord, Record, as_metadata
from hyperinr.io.jobs.running import ahead, process_in_groups, progress_bar
from hyperinr.io.jobs.transfers import Transfers
from hyperinr.io.places import Place, S3Path, standing_for


def carry_out[Loaded, Result](
    plan: Plan,
    recipe: Mapping[str, object],
    read: Callable[[Path, Place], Loaded],
    compute: Callable[[list[Loaded]], list[Result]],
    save: Callable[[Result, Path], None],
    share: Callable[[Loaded], float] = lambda _: 1,
) -> dict[Place, str]:
    """Do what is left of a plan, as `process_in_groups` does, and return why those inputs that failed did.

    `recipe` holds all that decides a result, beside its input. `read` gets a local file and its source.
    """
    outputs = _Outputs(plan, recipe)
    with Transfers(plan.targets, uploads=isinstance(plan.output, S3Path)) as transfers:

        def load(source: Place) -> Loaded:
            with transfers.fetched(source) as (file, etag):
                outputs.note_input(source, file, etag)
                return read(file, source)

        def write(source: Place, result: Result) -> None:
            with trying_to("write", plan.targets[source]):
                outputs.write(source, partial(save, result), transfers)

        failures = process_in_groups(plan.targets, load, compute, write, share)
    return plan.refused | failures | transfers.failures


class _Input(NamedTuple):
    stamp: Fact | None
    """None while another edit might leave it the same."""
    content: str


class _Found(NamedTuple):
    """What lies in an output's place."""

    stamp: Fact
    is_empty: bool
    record: Record
    content: Callable[[], str]


class _Outputs:
    """Takes what needs no work or may not be written out of `plan.targets`, and writes the rest."""

    def __init__(self, plan: Plan, recipe: Mapping[str, object]) -> None:
        self._plan = plan
        self._recipe = ascii([__version__, *sorted(recipe.items())])
        self._record_in = lru_cache(64)(FolderRecord)
        self._object_hash = cache(lambda uri, etag: s3.content_hash(uri)[0])
        self._inputs: dict[Place, _Input] = {}
        if not plan.is_named:
            self._sort()

    def note_input(self, source: Place, file: Path, etag: str | None) -> None:
        if not self._plan.is_named and file.is_file():  # else reading it names the cause
            self._inputs[source] = _Input((etag,), content_hash(file)) if etag else _input(file)

    def write(self, source: Place, save: Callable[[Path], None], transfers: Transfers) -> None:
        """Whether the target may be replaced is asked again at the end: hours may have passed."""
        target, is_named = self._plan.targets[source], self._plan.is_named
        if isinstance(target, S3Path):
            with standing_for(transfers.scratch_file(target.suffix), target) as draft:
                save(draft)
            facts = [] if is_named else self._new_facts(source, draft, (draft.stat().st_size,))

            def upload() -> None:
                if not is_named:
                    self._check_replaceable(target, self._find(target))
                s3.upload_file(draft, target.uri, as_metadata(facts))

            transfers.send(source, draft, upload)
        elif is_named:
            save(target)
        else:
            with whole_file(target, durable=False) as draft, standing_for(draft, target):
                save(draft)
                self._record_in(target.parent).add(*self._new_facts(source, draft, _result_stamp(draft)))
                self._check_replaceable(target, self._find(target), new_writers=True)

    def _sort(self) -> None:
        plan, taken = self._plan, self._taken(self._plan.targets.values())
        sources = [source for source, target in plan.targets.items() if target in taken]
        is_local = all(isinstance(path, Path) for path in (plan.output, *sources[:1]))
        with ThreadPoolExecutor(s3.CONNECTIONS) as pool, progress_bar(len(sources), "file") as bar:
            early = ahead(pool, self._is_kept, sources, s3.CONNECTIONS)  # each may wait for a reply
            for source in sources:
                try:
                    if self._is_kept(source) if is_local else next(early).result():
                        plan.kept.append(plan.targets.pop(source))
                    else:
                        plan.replacing.add(source)
                except HyperinrError as error:
                    plan.refused[source] = str(error)
                    del plan.targets[source]
                bar.update()

    def _taken(self, targets: Collection[Place]) -> set[Place]:
        if isinstance(output := self._plan.output, S3Path):
            listed = (S3Path(entry.uri) for entry in s3.list_objects(output.uri))
            return {*targets}.intersection(listed) if self._plan.is_folder else {*targets}
        files = [target for target in targets if isinstance(target, Path)]
        for folder in {file.parent for file in files}:
            remove_abandoned(folder)
        return {file for file in files if os.path.lexists(file)}

    def _find(self, target: Place) -> _Found | None:
        if isinstance(target, S3Path):
            if not (head := s3.head(target.uri)):
                return None
            # Its record is its metadata, which goes with it. So the size is stamp enough.
            size, content = head["ContentLength"], partial(self._object_hash, target.uri, head["ETag"])
            return _Found((size,), not size, Record.in_metadata(head["Metadata"]), content)
        if not target.is_file():
            return _Found((), False, Record(), str) if os.path.lexists(target) else None
        stamp = _result_stamp(target)
        return _Found(stamp, not stamp[0], self._record_in(target.parent), partial(content_hash, target))

    def _is_kept(self, source: Place) -> bool:
        """False if the target is to be written. Raises why it may not be."""
        target = self._plan.targets[source]
        found = self._find(target)
        if found and not self._plan.overwrite and self._is_fresh(source, target, found):
            return True
        self._check_replaceable(target, found)
        return False

    def _is_fresh(self, source: Place, target: Place, found: _Found) -> bool:
        try:
            stamp = (source.etag,) if isinstance(source, S3Path) else Stamp.of(source)
            if self._by_stamps(target, stamp, found.stamp) in found.record:
                return True
            _, made, *stamps = self._facts(target, _input(source), found.content(), found.stamp)
        except (HyperinrError, OSError):
            return False
        if made in found.record:  # the files were copied or touched
            with suppress(OSError):  # a finished folder may be read-only
                found.record.add(*stamps)
        return made in found.record

    def _check_replaceable(self, target: Place, found: _Found | None, *, new_writers: bool = False) -> None:
        """By content, always: the safety of a user's image never rests on a stamp."""
        is_field = target.suffix == FIELD_SUFFIX
        if not found or found.is_empty or (is_field and self._plan.overwrite):  # empty: as after a power cut
            return
        own = _own(target, found.content())
        for look_for_writers in (False, new_writers):  # another job may have just written it
            if own not in found.record:
                found.record.catch_up(new_writers=look_for_writers)
        if own in found.record:
            return
        if is_field:
            advice = "Add --overwrite to replace it."
        elif self._plan.is_folder:
            advice = "It may be an original, so move it away or choose another output folder."
        else:
            advice = f"It may be an original; to replace it all the same, give -o {target}."
        raise HyperinrError(f"{target} is not on record as hyperinr's output, or was changed since. {advice}")

    def _new_facts(self, source: Place, draft: Path, stamp: Fact) -> list[Fact]:
        return self._facts(self._plan.targets[source], self._inputs.pop(source), content_hash(draft), stamp)

    def _facts(self, target: Place, source: _Input, content: str, stamp: Fact) -> list[Fact]:
        own = _own(target, content)
        facts = [own, (*own, self._recipe, source.content)]
        return [*facts, self._by_stamps(target, source.stamp, stamp)] if source.stamp else facts

    def _by_stamps(self, target: Place, source: Fact, result: Fact) -> Fact:
        return (target.name, self._recipe, *source, *result)


def _input(source: Place) -> _Input:
    if isinstance(source, S3Path):
        content, etag = s3.content_hash(source.uri)
        return _Input((etag,), content)
    stamp = Stamp.of(source)  # first, so that an edit meanwhile makes the file look changed, not the reverse
    return _Input(stamp if stamp.is_settled else None, content_hash(source))


def _result_stamp(file: Path) -> Fact:
    return Stamp.of(file)[:3]  # not its time of change, which moves when the draft is renamed


def _own(target: Place, content: str) -> Fact:
    return unicodedata.normalize("NFC", target.name), content  # a copy to macOS may respell accents
