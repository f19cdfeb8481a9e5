"""What a model answers for an image. The command line's JSON, the API's result and the server's signature follow it."""

from dataclasses import dataclass, fields

from pydantic import TypeAdapter, computed_field

from mammocad.core.records import Box, Finding, Side, bounding_box
from mammocad.scoring.bundle import Answer


@dataclass(frozen=True, slots=True)
class ScoredFinding(Finding):
    marked: bool
    """Whether it is above the model's operating point."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def box(self) -> Box:
        return bounding_box(self.outline)


@dataclass(frozen=True, slots=True)
class Result:
    """A scored image. Coordinates are pixels of the file as given."""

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


RESULT = TypeAdapter(Result)
FINDINGS = TypeAdapter(tuple[ScoredFinding, ...])
ERROR_FIELDS = ("error", "error_kind")
"""Text, and null for an image that was scored."""
ANSWER_FIELDS = tuple(dict.fromkeys(("file", *ERROR_FIELDS, *(field.name for field in fields(Result)))))


def completed(partial: Answer) -> Answer:
    """With every field, null where it was missing, as in a refusal or the answer of an earlier release's model."""
    return dict.fromkeys(ANSWER_FIELDS) | {"findings": []} | partial


def as_answer(result: Result) -> Answer:
    values = {field.name: getattr(result, field.name) for field in fields(Result)}
    return completed(values | {"findings": FINDINGS.dump_python(result.findings, mode="json")})
