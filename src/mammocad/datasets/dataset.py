"""What reading a folder gives, whatever its layout."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar, get_args

from mammocad.core.compute.parallel import parallel_map
from mammocad.core.errors import UserError
from mammocad.core.grouping import grouped
from mammocad.core.progress import Progress
from mammocad.core.records import Case, DatasetInfo, LesionKind

T = TypeVar("T")

MANIFEST = "manifest"
"""The layout of a user's own table, and such a set's default name."""
EVERY_KIND: tuple[LesionKind, ...] = tuple(sorted(get_args(LesionKind)))
"""What is unlocated in a view that is positive only by another. No table says this, so it can be taken back."""
MOST_ALIKE, SHOWN_OF_MANY = 20, 5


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


def abridged(problems: Iterable[Problem]) -> list[Problem]:
    """For printing: where many have much the same cause, the first few and a count of the rest."""
    shown = []
    for alike in grouped(
        problems, lambda problem: (problem.left_out, re.sub(r"\S*[\d/]\S*", "", problem.cause))
    ).values():
        if len(alike) > MOST_ALIKE:
            rest = replace(alike[0], file=f"{len(alike) - SHOWN_OF_MANY} more", cause="likewise")
            alike = [*alike[:SHOWN_OF_MANY], rest]
        shown += alike
    return shown


def listed_error(heading: str, problems: Iterable[Problem]) -> UserError:
    """An error with a line for each problem under its heading, `abridged`."""
    return UserError("\n  ".join([heading, *map(str, abridged(problems))]))


class NoLabels(UserError):
    """A folder has no table that says what its images show. It can still be described, and a manifest drafted."""


@dataclass(frozen=True, slots=True)
class Exclusion:
    """An image that a user has left out of a set. Its name and its patient are hashes, as `id_clue` makes them."""

    image: str
    patient: str = ""
    content: str = ""
    """SHA-256 of the file, where it is known."""
    by_table: bool = False
    """Whether a manifest's own column says so. Then it ends once a manifest lists the image again."""
    case: Case | None = None
    """As it was stored, if it ever was. The set keeps its file."""


@dataclass(frozen=True, slots=True)
class Dataset:
    """A set's images with their truth, and what is wrong with it."""

    info: DatasetInfo
    cases: tuple[Case, ...]
    root: Path
    """A case's file is `root / case.path`."""
    problems: tuple[Problem, ...] = ()
    exclusions: tuple[Exclusion, ...] = ()
    """None of these is among the `cases`."""

    @property
    def set_aside(self) -> list[Case]:
        """The excluded images whose files a stored set keeps."""
        return [exclusion.case for exclusion in self.exclusions if exclusion.case]


@dataclass(slots=True)
class Collector:
    """A layout's reader gathers its cases and problems here. It leaves `Case.dataset` empty and labels by image."""

    progress: Progress
    cases: list[Case] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    exclusions: list[Exclusion] = field(default_factory=list)
    unfinished: bool = False
    """Whether a manifest's patients and labels may still be blank, since its images are only to be looked at."""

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
