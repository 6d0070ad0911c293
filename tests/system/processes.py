"""Starting programs on loopback, waiting for them and stopping them."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

PATIENCE = 300  # seconds; only a failing test waits this long
_given_ports = set()


def free_port():
    """A loopback port that nothing uses and that no earlier call gave."""
    # Below the ephemeral range, from which any outgoing connection could take it before the server binds.
    for port in range(20_000 + os.getpid() % 100 * 100, 32_000):
        if port not in _given_ports:
            _given_ports.add(port)
            with socket.socket() as probe, suppress(OSError):
                probe.bind(("127.0.0.1", port))
                return port
    raise RuntimeError("No port is free.")


def search_path():
    """PATH with this environment's commands first, as if it were activated."""
    return os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])


def program(name):
    path = shutil.which(name, path=search_path())
    if path is None:
        pytest.fail(f"{name} is not on PATH: run `.ci/system-tools DIR` and add DIR/bin to PATH.")
    return path


def environment(env=None):
    return {**os.environ, "PATH": search_path(), "OMP_NUM_THREADS": "1", **(env or {})}


def imports_torch(arguments, folder, first="pass"):
    """Run a hyperinr command, which must succeed, after the code `first`."""
    program = f"{first}; import sys; from hyperinr.cli.main import main; assert not main({arguments!r})"
    return (
        "True" in run([sys.executable, "-c", f"{program}; print('torch' in sys.modules)"], cwd=folder).stdout
    )


def run(command, *, cwd=None, env=None, check=True, **options):
    """Run a command to its end; `.stdout` of the result also holds stderr."""
    result = subprocess.run(
        [program(command[0]), *map(str, command[1:])],
        cwd=cwd,
        env=environment(env),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=2 * PATIENCE,
        **options,
    )
    assert not check or result.returncode == 0, result.stdout[-4000:]
    return result


def answers(url):
    """Whether a GET succeeds."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with suppress(OSError), direct.open(url, timeout=10):
        return True
    return False


@contextmanager
def running(command, log: Path, *, ready=None, cwd=None, env=None, stop=signal.SIGKILL, **options):
    """Yield a process once `ready()` is true. Afterwards it and its children get the signal `stop`."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            [program(command[0]), *map(str, command[1:])],
            cwd=cwd,
            env=environment(env),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            **options,
        )
    try:
        deadline = time.monotonic() + PATIENCE
        while ready and not ready():
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"{command[0]} did not get ready:\n{log.read_text(errors='replace')[-4000:]}")
            time.sleep(0.1)
        yield process
    finally:
        for number in (stop, signal.SIGKILL):
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, number)
                process.wait(60)
