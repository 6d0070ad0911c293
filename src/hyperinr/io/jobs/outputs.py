"""Keeping only what this same job made from these same inputs, and replacing no image but our own.

Three kinds of fact go into a folder's record, all before the output takes its name: its content; its content
with the recipe and the input's content; and the same by stamps, which spares a rerun reading either file.
"""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from hyperinr import __version__
from hyperinr.errors import HyperinrError
from hyperinr.io.atomic import whole_file
from hyperinr.io.drafts import remove_abandoned
from hyperinr.io.file_states import Stamp, content_hash
from hyperinr.io.jobs.naming import FIELD_SUFFIX
from hyperinr.io.jobs.plans import Plan
from hyperinr.io.jobs.records import Fact, Record
from hyperinr.io.jobs.running import progress_bar

Value = TypeVar("Value")


class _Seen(NamedTuple):
    stamp: Stamp
    is_settled: bool
    content: str

    @classmethod
    def of(cls, path: Path) -> Self:
        # The stamp goes first, so that an edit meanwhile makes the file look changed, not the reverse.
        stamp = Stamp.of(path)
        return cls(stamp, stamp.is_settled, content_hash(path))


class Outputs:
    """Takes what needs no work or may not be written out of `plan.targets`, and writes the rest."""

    def __init__(self, plan: Plan, recipe: Mapping[str, object]) -> None:
        """`recipe` holds all that decides the result, beside the input."""
        self._plan = plan
        self._recipe = ascii([__version__, *sorted(recipe.items())])
        self._records: dict[Path, Record] = {}
        self._inputs: dict[Path, _Seen] = {}
        if not plan.is_named:
            self._sort()

    def reading(self, read: Callable[[Path], Value]) -> Callable[[Path], Value]:
        """`read`, noting first what the input holds."""

        def noting(source: Path) -> Value:
            if not self._plan.is_named and source.is_file():  # else `read` names the cause
                self._inputs[source] = _Seen.of(source)
            return read(source)

        return noting

    def writing(self, save: Callable[[Value, Path], None]) -> Callable[[Path, Value], None]:
        """From `save(result, path)`, a function that stores the result of an input."""

        def write(source: Path, result: Value) -> None:
            target = self._plan.targets[source]
            try:
                if self._plan.is_named:
                    save(result, target)
                else:
                    self._write_on_record(source, target, lambda draft: save(result, draft))
            except OSError as error:
                raise HyperinrError(f"Cannot write {target}: {error.strerror or error}.") from error

        return write

    def _write_on_record(self, source: Path, target: Path, save: Callable[[Path], None]) -> None:
        with whole_file(target, durable=False) as draft:
            try:
                save(draft)
            except HyperinrError as error:
                raise HyperinrError(str(error).replace(str(draft), str(target))) from error
            self._records[target.parent].add(*self._facts(target, self._inputs.pop(source), _Seen.of(draft)))
            self._check_replaceable(target, new_writers=True)  # hours may have passed since the plan

    def _sort(self) -> None:
        plan, by_folder = self._plan, defaultdict(list)
        for source, target in plan.targets.items():
            by_folder[target.parent].append(source)
        with progress_bar(len(plan.targets), "file") as bar:
            for folder, sources in by_folder.items():
                remove_abandoned(folder)
                record = self._records[folder] = Record(folder)
                for source in sources:
                    self._sort_one(source, plan.targets[source], record)
                    bar.update()
                if not any(source in plan.targets for source in sources):
                    del self._records[folder]

    def _sort_one(self, source: Path, target: Path, record: Record) -> None:
        plan = self._plan
        if not os.path.lexists(target):
            return
        if not plan.overwrite and self._is_fresh(source, target, record):
            plan.kept.append(plan.targets.pop(source))
            return
        try:
            self._check_replaceable(target)
            plan.replacing.add(source)
        except HyperinrError as error:
            plan.refused[source] = str(error)
            del plan.targets[source]

    def _is_fresh(self, source: Path, target: Path, record: Record) -> bool:
        try:
            if self._by_stamps(target, Stamp.of(source), Stamp.of(target)) in record:
                return True
            _, made, *stamps = self._facts(target, _Seen.of(source), _Seen.of(target))
        except (HyperinrError, OSError):
            return False
        if made in record:  # the files were copied or touched
            with suppress(OSError):  # a finished folder may be read-only
                record.add(*stamps)
        return made in record

    def _check_replaceable(self, target: Path, *, new_writers: bool = False) -> None:
        """By content, always: the safety of a user's image never rests on a stamp."""
        is_field = target.suffix == FIELD_SUFFIX
        if not os.path.lexists(target) or (is_field and self._plan.overwrite):
            return
        if target.is_file():
            if not target.stat().st_size:  # as a power cut leaves it
                return
            record, own = self._records[target.parent], _own(target, content_hash(target))
            for look_for_writers in (False, new_writers):  # another job may have just written it
                if own not in record:
                    record.catch_up(new_writers=look_for_writers)
            if own in record:
                return
        if is_field:
            advice = "Add --overwrite to replace it."
        elif self._plan.is_folder:
            advice = "It may be an original, so move it away or choose another output folder."
        else:
            advice = f"It may be an original; to replace it all the same, give -o {target}."
        raise HyperinrError(f"{target} is not on record as hyperinr's output, or was changed since. {advice}")

    def _facts(self, target: Path, source: _Seen, result: _Seen) -> list[Fact]:
        own = _own(target, result.content)
        facts = [own, (*own, self._recipe, source.content)]
        return [*facts, self._by_stamps(target, source.stamp, result.stamp)] if source.is_settled else facts

    def _by_stamps(self, target: Path, source: Stamp, result: Stamp) -> Fact:
        # Not the result's time of change, which moves when the draft is renamed.
        return (target.name, self._recipe, *source, result.size, result.modified, result.inode)


def _own(target: Path, content: str) -> Fact:
    return unicodedata.normalize("NFC", target.name), content  # a copy to macOS may respell accents
