"""Long jobs side by side, a thread each, with their progress brought back to the caller."""

import json
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from threadpoolctl import threadpool_limits

from mammocad.core.parallel import parallel_map
from mammocad.core.progress import Progress
from mammocad.core.storage import atomic

R = TypeVar("R")

REFRESH_SECONDS = 0.5


def run_jobs(
    jobs: Sequence[tuple[str, Callable[[Progress], R]]], task: str, workers: int, scratch: Path, progress: Progress
) -> Iterator[R]:
    """Yield the results of named jobs in order.

    Progress comes back through files in `scratch`, which reach as far as the jobs' other results do: across a cluster.
    """
    scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="progress-", dir=scratch) as folder:
        finished = threading.Event()
        relay = threading.Thread(target=_relay, args=(Path(folder), finished, progress), daemon=True)
        relay.start()
        try:
            yield from parallel_map(partial(_run, Path(folder), os.getpid()), jobs, task, progress, workers=workers)
        finally:
            finished.set()
            relay.join()


@dataclass
class _ProgressFile:
    path: Path
    parent: int | None = None
    """The caller's process id, if this worker is its child."""
    written: float = -REFRESH_SECONDS

    def __call__(self, task: str, done: int, total: int) -> None:
        if self.parent not in (None, os.getppid()):
            os._exit(1)  # The caller was killed, and an orphan would race the run that resumes its work.
        if time.monotonic() - self.written >= REFRESH_SECONDS:
            self.written = time.monotonic()
            with atomic(self.path) as file:
                file.write_text(json.dumps([f"{self.path.stem}: {task}", int(done), int(total)]))


def _run(folder: Path, caller: int, named_job: tuple[str, Callable[[Progress], R]]) -> R:
    name, job = named_job
    report = _ProgressFile(folder / f"{name}.json", caller if caller == os.getppid() else None)
    # Sums depend on the number of threads, and results must not depend on the number of workers.
    with threadpool_limits(1):
        result = job(report)
    _ProgressFile(report.path)("done", 1, 1)
    return result


def _relay(folder: Path, finished: threading.Event, progress: Progress) -> None:
    shown: dict[Path, tuple[str, int, int]] = {}
    while not finished.wait(REFRESH_SECONDS):
        for path in folder.glob("[!.]*.json"):
            task, done, total = json.loads(path.read_bytes())
            before = shown.get(path)
            if before and before[0] != task:
                progress(before[0], before[2], before[2])
            if before != (task, done, total):
                progress(task, done, total)
            shown[path] = task, done, total
