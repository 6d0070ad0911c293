from hyperinr.io.jobs import records
from tests.io.images.files import files_in


def outputs_in(folder):
    """All files, hidden ones too, but for the jobs' records."""
    return [name for name in files_in(folder) if records.PREFIX not in name]


def contents(folder):
    return {name: (folder / name).read_bytes() for name in outputs_in(folder)}
