"""The images of one visit, a model's answer for them, and the default fusion of views."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from mammocad.core.grouping import grouped
from mammocad.core.mammogram import Mammogram, Sample
from mammocad.core.records import Prediction, Side


@dataclass(frozen=True, slots=True, eq=False)
class Exam:
    """Any of one woman's images from one visit, in no particular order. A single image is an exam too.

    Each image's `acquisition` has its side and view where they are known, from its header, table or name.
    """

    images: tuple[Mammogram, ...]

    @classmethod
    def of(cls, samples: Iterable[Sample]) -> "Exam":
        """The prepared images of one exam, with the sides and views that their data set gives."""
        return cls(tuple(labelled(one.load(), one.case.laterality, one.case.view) for one in samples))

    @property
    def breasts(self) -> list[list[int]]:
        """For each breast, the positions of its views in `images`."""
        return breast_positions([image.acquisition.laterality for image in self.images])


@dataclass(frozen=True, slots=True)
class ExamPrediction:
    """A model's uncalibrated answer for an exam. All scores are from 0 to 1.

    Attributes
    ----------
    images : tuple of Prediction
        In the order of `Exam.images`.
    breasts : tuple of float
        In the order of `Exam.breasts`.
    score : float
        Of the whole exam. `fuse_breasts(breasts)` is the usual choice.
    """

    images: tuple[Prediction, ...]
    breasts: tuple[float, ...]
    score: float


def fuse_views(scores: Iterable[float]) -> float:
    """The default score of a breast: the mean of its views' scores."""
    return fmean(scores)


def fuse_breasts(scores: Iterable[float]) -> float:
    """The default score of an exam: that of its more suspicious breast."""
    return max(scores)


def breast_positions(sides: Sequence[Side | None]) -> list[list[int]]:
    """The positions in `sides` of each breast's views, by first appearance. An unknown side is a breast of its own."""
    return list(grouped(range(len(sides)), lambda position: sides[position] or position).values())


def exams_of(samples: Iterable[Sample]) -> list[list[Sample]]:
    """The samples of each exam, by first appearance. `Exam.of` loads one."""
    return list(grouped(samples, lambda sample: sample.case.exam_key).values())


def labelled(image: Mammogram, side: Side | None, view: str | None) -> Mammogram:
    """The same pixels on the given side. `view` counts where the header names none."""
    return replace(image, acquisition=replace(image.acquisition, laterality=side, view=image.acquisition.view or view))
