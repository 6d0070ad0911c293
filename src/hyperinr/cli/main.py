"""Turn images into implicit neural representations in one pass, and train the hypernetworks that do it."""

import gc
import importlib
import logging
import os
import signal
import sys
import threading
from argparse import ArgumentParser, RawDescriptionHelpFormatter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from hyperinr import __version__
from hyperinr.cli.options import local_path
from hyperinr.errors import UsageError
from hyperinr.io.jobs.running import explain
from hyperinr.plugins import VARIABLE, import_plugins, named_in_variable

# Each other module here is a command: its docstring is its help, and it has `add_arguments` and `run`.
HELPERS = {"__init__", "main", "options", "results", "sizes"}
COMMANDS = sorted({path.stem for path in Path(__file__).parent.glob("[!.]*.py")} - HELPERS)
PLUGINS = f"{VARIABLE}=module,module imports your own backbones and hypernetworks first."
FAILED, WRONG_USAGE, INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    if argv is None:  # the process is ours: collect less often, as each full pass walks all torch's objects
        gc.set_threshold(*gc.get_threshold()[:2], 100)
    arguments = list(sys.argv[1:] if argv is None else argv)
    try:
        with _notes_on_stderr(), _termination_as_interrupt():
            args = _parser(arguments).parse_args(arguments)
            import_plugins(named_in_variable(), [Path()])
            status = args.run(args) or 0
            sys.stdout.flush()
            return status
    except SystemExit as finished:  # --help and --version
        return int(finished.code or 0)
    except UsageError as error:
        return _fail(str(error), WRONG_USAGE)
    except BrokenPipeError:  # as after `| head`; Python would complain again when it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return FAILED
    except Exception as error:
        reason = explain(error)
        if reason is None:
            raise
        return _fail(reason, FAILED)
    except KeyboardInterrupt:
        return _fail("Interrupted.", INTERRUPTED)


def _fail(message: str, status: int) -> int:
    print(f"hyperinr: {message}", file=sys.stderr)
    return status


class _Parser(ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("type", Path, local_path)  # so that no command can take a URL for a path

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see `{self.prog} --help`)")


def _parser(arguments: list[str]) -> ArgumentParser:
    parser = _Parser(prog="hyperinr", description=__doc__, epilog=PLUGINS)
    parser.add_argument("--version", action="version", version=f"hyperinr {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    # Only the command that runs is imported.
    for name in arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS:
        module = importlib.import_module(f"hyperinr.cli.{name}")
        text = module.__doc__ or ""
        command = commands.add_parser(
            name, help=text.partition("\n")[0], description=text, formatter_class=RawDescriptionHelpFormatter
        )
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        tqdm.write(self.format(record), file=sys.stderr)


@contextmanager
def _notes_on_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("hyperinr"), _AboveProgressBars()
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # a library that configures the root logger would print each note again
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


@contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C, so that half-written files are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


if __name__ == "__main__":
    sys.exit(main())
