import logging
from concurrent.futures import ThreadPoolExecutor

from hyperinr.cli.main import main
from hyperinr.io.jobs import records
from tests.io.images.files import files_in


def outputs_in(folder):
    """All files, hidden ones too, but for the jobs' records."""
    return [name for name in files_in(folder) if records.PREFIX not in name]


def contents(folder):
    return {name: (folder / name).read_bytes() for name in outputs_in(folder)}


def shards_at_once(line, total):
    """The exit status of each."""
    logger = logging.getLogger("hyperinr")
    level, propagate = logger.level, logger.propagate  # threads would restore each other's
    with ThreadPoolExecutor(total) as pool:
        statuses = [
            *pool.map(main, [f"{line} --device cpu --shard {i}/{total}".split() for i in range(total)])
        ]
    logger.setLevel(level)
    logger.propagate = propagate
    return statuses
