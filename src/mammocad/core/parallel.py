"""Independent jobs on all cores, through joblib."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, TypeVar

import joblib

from mammocad.core.progress import Progress, silent, tracked

T = TypeVar("T")
R = TypeVar("R")


def worker_count() -> int:
    """MAMMOCAD_JOBS, else every core. It changes no result, so it is no part of params.yaml."""
    return int(os.environ.get("MAMMOCAD_JOBS", joblib.cpu_count()))


def parallel_map(
    job: Callable[[T], R],
    items: Sequence[T],
    task: str,
    progress: Progress = silent,
    *,
    prefer: Literal["processes", "threads"] = "processes",
    workers: int | None = None,
) -> Iterator[R]:
    """Yield `job(item)` in order, as results arrive, so that memory need not grow with the items."""
    count = max(1, min(workers or worker_count(), len(items)))
    results = joblib.Parallel(count, prefer=prefer, return_as="generator")(joblib.delayed(job)(item) for item in items)
    return tracked(results, task, len(items), progress)
