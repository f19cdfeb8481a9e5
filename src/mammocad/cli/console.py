"""Printing and progress. Results go to standard output; progress, notes and errors go to standard error."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from mammocad.core.progress import OVERALL, Progress

if TYPE_CHECKING:
    from mammocad.datasets.dataset import Problem

SECONDS_BETWEEN_LOG_LINES = 15
SECONDS_TO_ESTIMATE = 5


def say(text: str) -> None:
    print(text, flush=True)


def warn(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def report_problems(problems: "Iterable[Problem]") -> None:
    from mammocad.datasets.dataset import abridged

    for problem in abridged(problems):
        warn(f"{'Left out' if problem.left_out else 'Warning'}: {problem}")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Bars on a terminal; elsewhere, such as in a CI log, a line now and then for each task that lasts."""
    if not sys.stderr.isatty():
        yield _with_estimate(_log_lines(), warn)
        return

    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        bars.TimeRemainingColumn(),
    )
    tasks: dict[str, bars.TaskID] = {}
    display = bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty())

    def update(task: str, done: int, total: int) -> None:
        if task not in tasks:
            tasks[task] = display.add_task(task)
        display.update(tasks[task], completed=done, total=total, visible=done < total)

    with display:
        yield _with_estimate(update, partial(display.console.print, markup=False, highlight=False))


def _with_estimate(progress: Progress, tell: Callable[[str], None]) -> Progress:
    """Say once how long a whole piece of work will take, as soon as its pace is known."""
    paces: dict[str, _Pace] = {}
    told = set()

    def update(task: str, done: int, total: int) -> None:
        progress(task, done, total)
        if task.endswith(OVERALL) and task not in told and (left := paces.setdefault(task, _Pace()).left(done, total)):
            told.add(task)
            tell(f"{task.removesuffix(f', {OVERALL}')} will take about {left}")

    return update


class _Pace:
    """Counted from the first move, which leaves out the start and what a killed run had done."""

    def __init__(self) -> None:
        self._moves: list[tuple[float, int]] = []

    def left(self, done: int, total: int) -> str | None:
        """The time to go in words, or None while it is too early to say."""
        if len(self._moves) < 2 and done not in (steps for _, steps in self._moves):
            self._moves.append((time.monotonic(), done))
        since, before = self._moves[-1]
        if (seconds := time.monotonic() - since) < SECONDS_TO_ESTIMATE or done < before + 2:
            return None
        minutes = seconds * (total - done) / (done - before) / 60
        return f"{max(1, round(minutes))} min" if minutes < 100 else f"{minutes / 60:.1f} h"


def _log_lines() -> Progress:
    last_lines = {False: time.monotonic(), True: time.monotonic()}
    paces: dict[str, _Pace] = {}

    def update(task: str, done: int, total: int) -> None:
        is_overall = task.endswith(OVERALL)
        left = paces.setdefault(task, _Pace()).left(done, total) if is_overall else None
        if time.monotonic() - last_lines[is_overall] >= SECONDS_BETWEEN_LOG_LINES:
            last_lines[is_overall] = time.monotonic()
            count = f"{done / total:.0%}" if is_overall else f"{done}/{total}"
            warn(f"{task}: {count}" + (f", about {left} left" if left else ""))

    return update
