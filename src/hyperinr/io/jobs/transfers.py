"""A job's traffic with S3: downloads run ahead of its reading, and uploads behind its writing."""

import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path

from hyperinr.io import s3
from hyperinr.io.jobs.running import noting_failure
from hyperinr.io.places import Place, S3Path, standing_for

AT_ONCE = s3.CONNECTIONS // 2  # files each way. They wait on disk, where they are far smaller than decoded


class Transfers(ExitStack):
    """On leaving its block, uploads that have begun are finished, and the scratch folder goes."""

    def __init__(self, sources: Iterable[Place], *, uploads: bool = False) -> None:
        """`sources` are in the order in which they will be read."""
        super().__init__()
        self.failures: dict[Place, str] = {}
        self._waiting = deque(source for source in sources if isinstance(source, S3Path))
        self._downloads: dict[S3Path, Future[tuple[Path, str]]] = {}
        self._uploads: deque[Future[None]] = deque()
        self._downloading, self._uploading, self._numbers = threading.Lock(), threading.Lock(), count()
        if self._waiting or uploads:  # a local job runs without a folder for temporary files
            self._scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="hyperinr-")))
            self.callback(lambda: [upload.result() for upload in self._uploads])
            self._pool = self.enter_context(ThreadPoolExecutor(2 * AT_ONCE))

    def scratch_file(self, suffix: str = "") -> Path:
        """Never named after a key, which may be too long for a disk, or lead out of the folder."""
        return self._scratch / f"{next(self._numbers)}{suffix}"

    @contextmanager
    def fetched(self, source: Place) -> Iterator[tuple[Path, str | None]]:
        """Yield the file to read, and for one from S3 the ETag of that very content."""
        if isinstance(source, Path):
            yield source, None
            return
        with self._downloading:
            while self._waiting and (source not in self._downloads or len(self._downloads) <= AT_ONCE):
                later = self._waiting.popleft()
                self._downloads[later] = self._pool.submit(self._download, later)
            download = self._downloads.pop(source)
        file, etag = download.result()
        try:
            with standing_for(file, source):
                yield file, etag
        finally:
            file.unlink()

    def send(self, source: Place, file: Path, upload: Callable[[], None]) -> None:
        """Call `upload` in the background, and then remove its scratch file. It fails as `source`."""

        def run() -> None:
            with noting_failure(source, self.failures):
                upload()
            file.unlink()

        with self._uploading:
            if len(self._uploads) == AT_ONCE:
                self._uploads.popleft().result()
            self._uploads.append(self._pool.submit(run))

    def _download(self, source: S3Path) -> tuple[Path, str]:
        path = self.scratch_file()
        with path.open("wb") as file:
            return path, s3.stream(source.uri, file.write)
