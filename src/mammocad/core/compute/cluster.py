"""Jobs on a Dask cluster whose workers see the caller's files at the same paths."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import joblib

from mammocad.core.code.fingerprint import PACKAGE
from mammocad.core.errors import UserError
from mammocad.core.storage import digest, file_digest

T = TypeVar("T")
R = TypeVar("R")

SCHEDULER_VARIABLE = "MAMMOCAD_DASK_SCHEDULER"


def scheduler_address() -> str | None:
    """The Dask scheduler that MAMMOCAD_DASK_SCHEDULER names, if any."""
    return os.environ.get(SCHEDULER_VARIABLE) or None


def map_on_cluster(job: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """Yield `job(item)` in order from the cluster's workers, after checking that they can run it."""
    with _connect() as client:
        _check_workers(client)
        # The backend is chosen here, so the setting need not outlive this block while the caller takes results.
        with joblib.parallel_config("dask", client=client):
            parallel = joblib.Parallel(-1, return_as="generator")
        folder = Path.cwd()
        yield from parallel(joblib.delayed(_run_in)(folder, job, item) for item in items)


def _connect() -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise UserError(f"{SCHEDULER_VARIABLE} needs Dask: install mammocad's cluster extra") from None
    try:
        return Client(scheduler_address())
    except (OSError, ValueError) as error:
        raise UserError(f"{SCHEDULER_VARIABLE}: no scheduler answers at {scheduler_address()}: {error}") from None


def _check_workers(client: Any) -> None:
    threads = client.nthreads()
    if not threads:
        raise UserError(f"{SCHEDULER_VARIABLE}: the cluster has no workers")
    if max(threads.values()) > 1:
        # Jobs in one process would share its current folder and its random generators.
        raise UserError(f"{SCHEDULER_VARIABLE}: start each worker with --nthreads 1, and more of them with --nworkers")
    # Results are cached under the fingerprint of the caller's code.
    if others := [worker for worker, code in client.run(_running_code).items() if code != _running_code()]:
        raise UserError(f"{SCHEDULER_VARIABLE}: {others[0]} runs another mammocad; install this one and restart it")


@cache
def _running_code() -> str:
    """Remembered, since a worker keeps running the code that it first loaded."""
    return digest(*map(file_digest, sorted(PACKAGE.rglob("*.py"))))


def _run_in(folder: Path, job: Callable[[T], R], item: T) -> R:
    if not folder.is_dir():
        raise UserError(f"{folder}: a Dask worker cannot see it; mount it at the same path on every machine")
    with chdir(folder):
        return job(item)
