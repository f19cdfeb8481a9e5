"""Independent jobs on all cores or, if MAMMOCAD_DASK_SCHEDULER names one, on a Dask cluster, through joblib."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, TypeVar

import joblib

from mammocad.core.errors import UserError
from mammocad.core.progress import Progress, silent, tracked

T = TypeVar("T")
R = TypeVar("R")


def worker_count() -> int:
    """MAMMOCAD_JOBS, else every core. It changes at most how sums round, so it is no part of params.yaml."""
    jobs = os.environ.get("MAMMOCAD_JOBS") or str(joblib.cpu_count())
    if not jobs.isdecimal() or int(jobs) < 1:
        raise UserError(f"MAMMOCAD_JOBS: {jobs!r} is not a number of workers; give 1 or more")
    return int(jobs)


def parallel_map(
    job: Callable[[T], R],
    items: Sequence[T],
    task: str,
    progress: Progress = silent,
    *,
    prefer: Literal["processes", "threads"] = "processes",
    workers: int | None = None,
) -> Iterator[R]:
    """Yield `job(item)` in order, as results arrive, so that memory need not grow with the items.

    Parameters
    ----------
    task : str
        The name under which `progress` hears of the jobs.
    prefer : {"processes", "threads"}
        Jobs that prefer threads may share memory with their caller, so they never go to a cluster.
    workers : int, optional
        The most jobs to run at once on this machine. By default, `worker_count()`.
    """
    # Imported here, so that a registered model that only counts workers carries no cluster code.
    from mammocad.core.compute.cluster import map_on_cluster, scheduler_address

    if prefer == "processes" and items and scheduler_address():
        return tracked(map_on_cluster(job, items), task, len(items), progress)
    count = max(1, min(workers or worker_count(), len(items)))
    results = joblib.Parallel(count, prefer=prefer, return_as="generator")(joblib.delayed(job)(item) for item in items)
    return tracked(results, task, len(items), progress)
