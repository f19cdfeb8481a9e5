"""Long jobs side by side, with their progress brought back to the caller."""

import json
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import TypeVar

from threadpoolctl import threadpool_limits

from mammocad.core.compute.parallel import parallel_map
from mammocad.core.progress import OVERALL, OVERALL_STEPS, Progress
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
        finished, overall = threading.Event(), _Overall(f"{task}, {OVERALL}", [name for name, _ in jobs], workers)
        relay = threading.Thread(target=_relay, args=(Path(folder), finished, progress, overall), daemon=True)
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
    share: float | None = None
    """Of the whole job, if it says."""

    def __call__(self, task: str, done: int, total: int) -> None:
        if self.parent not in (None, os.getppid()):
            os._exit(1)  # The caller was killed, and an orphan would race the run that resumes its work.
        if task == OVERALL:
            self.share = done / total
        elif time.monotonic() - self.written >= REFRESH_SECONDS:
            self.written = time.monotonic()
            with atomic(self.path) as file:
                file.write_text(json.dumps([f"{self.path.stem}: {task}", int(done), int(total), self.share]))


def _run(folder: Path, caller: int, named_job: tuple[str, Callable[[Progress], R]]) -> R:
    name, job = named_job
    report = _ProgressFile(folder / f"{name}.json", caller if caller == os.getppid() else None)
    # Sums depend on the number of threads, so a job has one unless it asks for more itself.
    with threadpool_limits(1):
        result = job(report)
    _ProgressFile(report.path, share=None if report.share is None else 1.0)("done", 1, 1)
    return result


@dataclass
class _Overall:
    """The progress of jobs that run `workers` at a time. A last round with idle workers takes as long as a full one."""

    task: str
    jobs: Sequence[str]
    workers: int
    shares: dict[str, float] = field(default_factory=dict)

    def steps(self) -> int:
        rounds = [self.jobs[first : first + self.workers] for first in range(0, len(self.jobs), self.workers)]
        return round(OVERALL_STEPS * fmean(fmean(self.shares.get(job, 0) for job in jobs) for jobs in rounds))


def _relay(folder: Path, finished: threading.Event, progress: Progress, overall: _Overall) -> None:
    shown: dict[Path, tuple[str, int, int]] = {}
    while not finished.wait(REFRESH_SECONDS):
        for path in folder.glob("[!.]*.json"):
            task, done, total, share = json.loads(path.read_bytes())
            if share is not None:
                overall.shares[path.stem] = share
            before = shown.get(path)
            if before and before[0] != task:
                progress(before[0], before[2], before[2])
            if before != (task, done, total):
                progress(task, done, total)
            shown[path] = task, done, total
        if overall.shares:
            progress(overall.task, overall.steps(), OVERALL_STEPS)
