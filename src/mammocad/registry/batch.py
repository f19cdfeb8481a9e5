"""Many images through one model."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from mammocad.core.parallel import parallel_map, worker_count
from mammocad.core.progress import Progress

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 8
"""Each holds a decoded image, so this bounds the memory."""


def in_parallel(job: Callable[[T], R], items: Sequence[T], task: str, progress: Progress) -> Iterator[R]:
    """In order, on threads: they share the loaded model, and decode one image while another is being scored."""
    return parallel_map(job, items, task, progress, prefer="threads", workers=min(worker_count(), MAX_THREADS))
