"""Printing and progress. Results go to standard output; progress, notes and errors go to standard error."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from mammocad.core.progress import Progress

if TYPE_CHECKING:
    from mammocad.datasets.dataset import Problem

SECONDS_BETWEEN_LOG_LINES = 15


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
        yield _log_lines()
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
        yield update


def _log_lines() -> Progress:
    last_line = time.monotonic()

    def update(task: str, done: int, total: int) -> None:
        nonlocal last_line
        if time.monotonic() - last_line >= SECONDS_BETWEEN_LOG_LINES:
            last_line = time.monotonic()
            warn(f"{task}: {done}/{total}")

    return update
