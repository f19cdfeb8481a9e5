"""Many images through one model, on threads or on a cluster."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from mammocad.core.compute.cluster import scheduler_address
from mammocad.core.compute.parallel import parallel_map, worker_count
from mammocad.core.progress import Progress
from mammocad.scoring.answer import completed
from mammocad.scoring.bundle import OLD_MASK_WARNING, Answer, LoggedModel, Request, Runtime

T = TypeVar("T")
R = TypeVar("R")

MAX_THREADS = 8
"""Each holds a decoded image, so this bounds the memory."""


@dataclass(frozen=True, slots=True)
class _Portable:
    """Travels to a worker as the model's folder, and is loaded there once."""

    model: LoggedModel
    runtime: Runtime

    @property
    def sees_exams(self) -> bool:
        return getattr(self.runtime, "sees_exams", False)

    def score(self, source: Path | bytes, options: dict[str, Any]) -> Answer:
        return self._updated(self.runtime.score(source, options))

    def score_views(self, views: Sequence[Request]) -> list[Answer]:
        answers = self.runtime.score_views(views) if self.sees_exams else [self.runtime.score(*one) for one in views]
        return [self._updated(answer) for answer in answers]

    def _updated(self, answer: Answer) -> Answer:
        """An earlier release's code knows neither today's fields nor what has since been found wrong with it."""
        manifest = self.model.manifest
        return completed(answer) | ({"warning": manifest.warning} if manifest.has_old_mask else {})

    def __reduce__(self) -> tuple[Callable[[Path, str], Runtime], tuple[Path, str]]:
        return _started_once, (self.model.folder.absolute(), self.model.manifest.content_hash)


def _to_stderr(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def start(model: LoggedModel, warn: Callable[[str], None] = _to_stderr) -> Runtime:
    """A runtime that the jobs of `in_parallel` may hold. `warn` is told if the model should be retrained."""
    if model.manifest.has_old_mask:
        warn(OLD_MASK_WARNING)
    return _Portable(model, model.start())


@lru_cache(2)
def _started_once(folder: Path, content_hash: str) -> Runtime:
    """The hash is part of the key, since a folder can come to hold another model."""
    model = LoggedModel(folder)
    return _Portable(model, model.start())


def in_parallel(job: Callable[[T], R], items: Sequence[T], task: str, progress: Progress) -> Iterator[R]:
    """In order. Threads share the loaded model, and decode one image while another is being scored."""
    if scheduler_address():
        return parallel_map(job, items, task, progress)
    return parallel_map(job, items, task, progress, prefer="threads", workers=min(worker_count(), MAX_THREADS))
