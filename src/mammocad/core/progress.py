"""How long work reports back without knowing who is watching."""

from collections.abc import Callable, Iterable, Iterator, Mapping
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


OVERALL = "overall"
"""The task, or the end of its name, that stands for the whole of a piece of work."""
OVERALL_STEPS = 1000


def with_overall(progress: Progress, costs: Mapping[str, float]) -> Progress:
    """Pass progress on, and report `OVERALL` from the tasks of `costs`, which weigh as much as they cost."""
    spent, whole = dict.fromkeys(costs, 0.0), sum(costs.values())

    def report(task: str, done: int, total: int) -> None:
        progress(task, done, total)
        if total and costs.get(task):
            spent[task] = costs[task] * done / total
            progress(OVERALL, round(OVERALL_STEPS * sum(spent.values()) / whole), OVERALL_STEPS)

    return report
