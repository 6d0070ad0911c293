"""A model behind `mlflow models serve`, on this machine's loopback address."""

import base64
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from itertools import cycle
from pathlib import Path
from statistics import median, quantiles

CLIENTS, LOAD_SECONDS, SAMPLES = 8, 60, 6
REQUEST_IMAGES = 250
PATIENCE = 300
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def _bundle(setup, model):
    from hyperinr.api.loading import model_folder
    from hyperinr.pipeline.tracking.bundle import save_bundle

    return save_bundle(model_folder(model), Path(tempfile.mkdtemp(dir=setup.folder)))


class Server:
    def __init__(self, bench, model):
        self.setup, bundle = bench.setup, bench.apart(_bundle, model)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self.url, log = f"http://127.0.0.1:{port}", bundle.with_name("log")
        with log.open("w") as file:
            self.process = subprocess.Popen(
                [
                    "mlflow",
                    "models",
                    "serve",
                    "-m",
                    bundle,
                    "--env-manager=local",
                    "--host=127.0.0.1",
                    f"--port={port}",
                ],
                cwd=self.setup.folder,
                env=os.environ | {"HYPERINR_DEVICE": self.setup.device},
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        bench.servers.callback(self._stop)
        deadline = time.monotonic() + PATIENCE
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), DIRECT.open(f"{self.url}/ping", timeout=10):
                return
            time.sleep(0.2)
        raise RuntimeError(f"The server did not start: {log.read_text()[-1500:]}")

    def _stop(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def _worker(self):
        """In /proc, the process that holds the model: the largest that the command started."""
        import psutil

        children = psutil.Process(self.process.pid).children(recursive=True)
        return Path("/proc", str(max(children, key=lambda child: child.memory_info().rss).pid))

    def forget_peak(self):
        (self._worker() / "clear_refs").write_text("5")

    def megabytes(self, kind="VmRSS"):
        return int((self._worker() / "status").read_text().partition(f"{kind}:")[2].split()[0]) * 1024 / 1e6

    def ask(self, paths, scale):
        """Seconds until the whole reply is there."""
        images = [base64.b64encode((self.setup.folder / path).read_bytes()).decode() for path in paths]
        body = json.dumps({"dataframe_records": [{"image": image, "scale": scale} for image in images]})
        request = urllib.request.Request(
            f"{self.url}/invocations", body.encode(), {"Content-Type": "application/json"}
        )
        started = time.perf_counter()
        with DIRECT.open(request, timeout=PATIENCE) as reply:
            predictions = json.load(reply)["predictions"]
        if [row["image"][:11] for row in predictions] != ["iVBORw0KGgo"] * len(paths):
            raise OSError("The reply is not one PNG for each image.")
        return time.perf_counter() - started


server = cache(Server)


def requests(bench, model, paths, scale):
    """The median of a second's rounds, each of which sends all the files."""
    served, rounds = server(bench, model), []
    served.forget_peak()
    while sum(rounds) < 1:
        starts = range(0, len(paths), REQUEST_IMAGES)
        rounds.append(sum(served.ask(paths[start : start + REQUEST_IMAGES], scale) for start in starts))
    return {"seconds": median(rounds), "peak_mb": served.megabytes("VmHWM")}


def load(bench, model, paths):
    """Clients that each ask again as soon as they are answered."""
    served, seconds = server(bench, model), bench.setup.amount(LOAD_SECONDS)
    served.forget_peak()
    waits, errors, memory, started = [], [], [], time.monotonic()

    def client():
        for path in cycle(paths):
            if time.monotonic() > started + seconds:
                return
            try:
                waits.append(served.ask([path], 2))
            except OSError as error:
                errors.append(str(error))

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client) for _ in range(CLIENTS)]
        for _ in range(SAMPLES):
            time.sleep(seconds / SAMPLES)
            memory.append(served.megabytes())
        for finished in clients:
            finished.result()
    return {
        "seconds": median(waits),
        "slowest_percent_seconds": quantiles(waits, n=100, method="inclusive")[-1],
        "requests": len(waits) + len(errors),
        "errors": errors,
        "duration": time.monotonic() - started,
        "memory_mb": memory,
        "peak_mb": served.megabytes("VmHWM"),
    }
