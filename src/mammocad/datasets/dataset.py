"""What reading a folder gives, whatever its layout."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar, get_args

from mammocad.core.errors import UserError
from mammocad.core.parallel import parallel_map
from mammocad.core.progress import Progress
from mammocad.core.records import Case, DatasetInfo, LesionKind

T = TypeVar("T")

EVERY_KIND: tuple[LesionKind, ...] = tuple(sorted(get_args(LesionKind)))
"""What is unlocated in a view that is positive only by another. No table says this, so it can be taken back."""


@dataclass(frozen=True, slots=True)
class Problem:
    """A fault or a warning, and the file or count that it is about."""

    file: str
    cause: str
    left_out: bool = False
    """Whether it costs an image. Other problems are warnings."""

    @classmethod
    def unreadable(cls, file: str, error: UserError) -> "Problem":
        """The error as a fault that costs this file."""
        return cls(file, str(error).removeprefix(f"{file}: "), left_out=True)

    def __str__(self) -> str:
        return f"{self.file}: {self.cause}"


@dataclass(frozen=True, slots=True)
class Dataset:
    """A set's images with their truth, and what is wrong with it."""

    info: DatasetInfo
    cases: tuple[Case, ...]
    root: Path
    """A case's file is `root / case.path`."""
    problems: tuple[Problem, ...] = ()


@dataclass(slots=True)
class Collector:
    """A layout's reader gathers its cases and problems here. It leaves `Case.dataset` empty and labels by image."""

    progress: Progress
    cases: list[Case] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)

    def warn(self, file: str, cause: str) -> None:
        """Note a problem that costs no image."""
        self.problems.append(Problem(file, cause))

    @contextmanager
    def attempt(self, file: str) -> Iterator[None]:
        """A fault inside the block costs this one image, so that all faults can be listed together."""
        try:
            yield
        except UserError as error:
            self.problems.append(Problem.unreadable(file, error))

    def add_each(self, build: Callable[[T], Case], sources: Sequence[tuple[str, T]]) -> None:
        """Attempt a case for each (file, source) on all cores, for layouts whose masks must be decoded."""

        def attempt_one(named: tuple[str, T]) -> None:
            with self.attempt(named[0]):
                self.cases.append(build(named[1]))

        list(parallel_map(attempt_one, sources, "Reading marks", self.progress, prefer="threads"))


def labelled_by_breast(cases: Sequence[Case]) -> list[Case]:
    """A breast is malignant if any of its views is. In a view without marks, that cancer is then unlocated."""
    positive = {case.breast_key for case in cases if case.malignant}

    def relabelled(case: Case) -> Case:
        is_unmarked = case.annotated and not (case.lesions or case.unlocated)
        return replace(case, malignant=True, unlocated=EVERY_KIND if is_unmarked else case.unlocated)

    return [relabelled(case) if case.breast_key in positive and not case.malignant else case for case in cases]


def with_cancer_unlocated(case: Case) -> Case:
    """A cancer that nobody marked or named may be of any kind, so its image gives no negatives and no FROC."""
    explained = case.unlocated or any(lesion.malignant is not False for lesion in case.lesions)
    return replace(case, unlocated=case.annotated) if case.malignant and not explained else case
