"""What a benchmark runs on, how it times, and what it finds."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeVar

import cv2
import torch
from threadpoolctl import threadpool_limits

from mammocad.core.errors import UserError
from mammocad.core.mammogram import Sample
from mammocad.core.records import Case
from mammocad.datasets.dataset import Dataset
from mammocad.datasets.layouts import read_dataset
from mammocad.datasets.store import load_datasets
from mammocad.imaging.store import load_samples
from mammocad.pipeline.stages.cache import has_current_cache
from mammocad.pipeline.study import Study
from mammocad.registry.locate import locate
from mammocad.registry.store import open_store
from mammocad.scoring.bundle import LoggedModel

T = TypeVar("T")
Measure = Literal["speed-up", "slow-down", "seconds"]


@dataclass(frozen=True, slots=True)
class Timing:
    """The seconds that a plain implementation and mammocad took over the same work."""

    plain: float
    ours: float
    measure: Measure
    target: float
    """The least speed-up, the greatest slow-down, or the most seconds."""
    method: str

    @property
    def value(self) -> float:
        ratio = self.plain / self.ours
        return {"speed-up": ratio, "slow-down": 1 / ratio, "seconds": self.ours}[self.measure]

    @property
    def met(self) -> bool:
        return self.value >= self.target if self.measure == "speed-up" else 0 < self.value <= self.target


@dataclass(frozen=True)
class Workload:
    """The study and the images that the benchmark runs on."""

    study: Study
    data: Path | None = None
    quick: bool = False
    """Does the least work that gives each row."""

    def size(self, full: int, quick: int = 1) -> int:
        """How much of some work to do."""
        return quick if self.quick else full

    def best(self, work: Callable[[], object], repeats: int = 3) -> float:
        """The fewest seconds that `work` took in several runs."""
        return min(seconds(work) for _ in range(self.size(repeats)))

    @cached_property
    def own_dataset(self) -> Dataset:
        """The study's largest, in bytes."""
        if not (datasets := load_datasets(self.study.data)):
            raise UserError(f"{self.study.data}: holds no data; run `mammocad import PATH` or `mammocad demo`")
        return max(datasets, key=size_in_bytes)

    @cached_property
    def dataset(self) -> Dataset:
        return read_dataset(self.data) if self.data else self.own_dataset

    @cached_property
    def images(self) -> list[tuple[Path, Case]]:
        return [(self.dataset.root / case.path, case) for case in spread(self.dataset.cases, self.size(6))]

    @property
    def images_text(self) -> str:
        return f"mean of {len(self.images)} of {self.dataset.info.name}'s images"

    def champion(self, model: str | None = None) -> LoggedModel:
        return locate(open_store(self.study.root), model)

    def cached_samples(self, model: str) -> list[Sample]:
        """The prepared images of the study's largest set, which the model's cache must cover."""
        samples = load_samples(self.study.prepared)
        if not has_current_cache(self.study, model, samples):
            raise UserError(f"{self.study.work}: out of date; run `dvc repro` with {model} among `models`")
        return [sample for sample in samples if sample.case.dataset == self.own_dataset.info.name]


def seconds(work: Callable[[], object]) -> float:
    """The wall-clock time of one call."""
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` items, at even steps."""
    count = min(count, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def size_in_bytes(dataset: Dataset) -> int:
    return sum((dataset.root / case.path).stat().st_size for case in dataset.cases)


@contextmanager
def one_core() -> Iterator[None]:
    """Hold OpenCV, PyTorch and BLAS to one thread each."""
    before = cv2.getNumThreads(), torch.get_num_threads()
    cv2.setNumThreads(1)
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1):
            yield
    finally:
        cv2.setNumThreads(before[0])
        torch.set_num_threads(before[1])
