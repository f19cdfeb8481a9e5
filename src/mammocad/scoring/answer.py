"""What a model answers for an image. The command line's JSON, the API's result and the server's signature follow it."""

from dataclasses import dataclass, fields

from pydantic import TypeAdapter, computed_field

from mammocad.core.records import Box, Finding, Side, bounding_box
from mammocad.scoring.bundle import Answer


@dataclass(frozen=True, slots=True)
class ScoredFinding(Finding):
    """A finding as users get it, with its box and whether to show it."""

    marked: bool
    """Whether it is above the model's operating point."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def box(self) -> Box:
        return bounding_box(self.outline)


@dataclass(frozen=True, slots=True)
class Result:
    """A scored image, with the scores of its breast and exam. Coordinates are pixels of the file as given."""

    file: str | None
    score: float
    laterality: Side | None
    view: str | None
    """CC, MLO and so on, followed by any modifiers, as in "CC spot magnified"."""
    pixel_mm: float
    pixel_mm_source: str
    findings: tuple[ScoredFinding, ...]
    model: str
    synthetic: bool
    """Whether the model learnt from phantoms alone, so that the score says nothing about a real mammogram."""
    warning: str | None = None
    """Why the model's scores should not be relied on."""
    implant: bool | None = None
    """Whether the breast has an implant; None if the header does not say."""
    synthetic_2d: bool | None = None
    """Whether the image was computed from tomosynthesis; None without a DICOM header."""
    breast: int | None = None
    """The same for the views of one breast. Breasts and exams are numbered from 1 within one call or request."""
    breast_side: Side | None = None
    """As the caller gave it, else from the header, else from the file's name."""
    breast_score: float | None = None
    exam: int | None = None
    exam_score: float | None = None
    """None if every image of one side failed."""
    exam_images: int | None = None
    exam_failed: int | None = None
    """How many of the exam's images could not be scored. Its scores come from the others."""
    breast_threshold: float | None = None
    """The model's cancer threshold for `breast_score`. None, as are the flags, from a model of format 1."""
    breast_flagged: bool | None = None
    """Whether `breast_score` lies above that threshold."""
    exam_flagged: bool | None = None
    """Whether either breast is flagged; None if neither is and every image of one side failed."""


@dataclass(frozen=True, slots=True)
class BreastResult:
    """A scored breast. `side` is None for an image whose side is unknown, which is a breast of its own."""

    side: Side | None
    score: float
    images: tuple[Result, ...]

    @property
    def flagged(self) -> bool | None:
        """Whether its score lies above the model's cancer threshold."""
        return self.images[0].breast_flagged


@dataclass(frozen=True, slots=True)
class ExamResult:
    """A scored exam. Its images are in the order given, and its breasts in order of first appearance."""

    score: float
    breasts: tuple[BreastResult, ...]
    images: tuple[Result, ...]

    @property
    def flagged(self) -> bool | None:
        """Whether either breast is flagged."""
        return self.images[0].exam_flagged


RESULT = TypeAdapter(Result)
FINDINGS = TypeAdapter(tuple[ScoredFinding, ...])
ERROR_FIELDS = ("error", "error_kind")
"""Text, and null for an image that was scored."""
ANSWER_FIELDS = tuple(dict.fromkeys(("file", *ERROR_FIELDS, *(field.name for field in fields(Result)))))


def completed(partial: Answer) -> Answer:
    """With every field, null where it was missing, as in a refusal or the answer of an earlier release's model."""
    return dict.fromkeys(ANSWER_FIELDS) | {"findings": []} | partial


def as_answer(result: Result) -> Answer:
    """The result in the plain types of JSON."""
    values = {field.name: getattr(result, field.name) for field in fields(Result)}
    return completed(values | {"findings": FINDINGS.dump_python(result.findings, mode="json")})
