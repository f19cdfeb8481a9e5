"""How long work reports back without knowing who is watching."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

Progress = Callable[[str, int, int], None]
"""Called with a task's name, the steps done and the steps in all."""


def silent(task: str, done: int, total: int) -> None:
    """Report nothing."""


def tracked(items: Iterable[T], task: str, total: int, progress: Progress) -> Iterator[T]:
    """Yield the items, and tell `progress` how many of `total` are done."""
    progress(task, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        progress(task, done, total)
