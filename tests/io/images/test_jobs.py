import threading
from pathlib import Path

import pytest

from hyperinr.errors import HyperinrError
from hyperinr.io.jobs.running import IN_FLIGHT, process, process_in_groups

PATHS = [Path(f"file{number}") for number in range(20)]


def test_a_failure_at_any_stage_stops_only_its_file():
    def stage(bad_path, error):
        def run(path, value=None):
            if path == bad_path:
                raise error
            return path

        return run

    written = []
    write = stage(PATHS[19], OSError("full"))
    compute = stage(PATHS[5], MemoryError())
    failures = process_in_groups(
        PATHS,
        stage(PATHS[0], HyperinrError("bad")),
        lambda group: [compute(*group)],
        lambda path, result: written.append(write(result)),
    )
    assert list(failures.values()) == ["file0: bad", "file5: There is not enough memory.", "file19: full"]
    assert set(written) == set(PATHS) - failures.keys()


def test_a_bad_file_does_not_take_its_group_with_it():
    sizes, written = [], {}

    def compute(group):
        if str(PATHS[9]) in group:
            raise HyperinrError("bad")
        sizes.append(len(group))
        return [name.upper() for name in group]

    assert process_in_groups(PATHS, str, compute, written.__setitem__, lambda _: 1 / 8) == {
        PATHS[9]: "file9: bad"
    }
    assert written == {path: str(path).upper() for path in PATHS if path != PATHS[9]}
    assert sizes == [8, *[1] * 7, 4]


def test_a_fault_in_the_program_is_not_blamed_on_a_file():
    with pytest.raises(ZeroDivisionError):
        process(PATHS, str, lambda path, loaded: 1 / 0)


def test_stages_overlap_and_hold_few_files():
    meeting, held, most = threading.Barrier(3, timeout=60), set(), []

    def read(path):
        held.add(path)
        most.append(len(held))
        if path == PATHS[2]:
            meeting.wait()
        return path

    def write(path, result):
        if path == PATHS[0]:
            meeting.wait()
        held.remove(path)

    assert process_in_groups(PATHS, read, lambda group: [group == [PATHS[1]] and meeting.wait()], write) == {}
    assert max(most) <= 2 * IN_FLIGHT
