"""A table of `path` and `score`, with boxes or without, as predictions for a data set's images."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.stats import rankdata

from mammocad.core.errors import UserError
from mammocad.core.grouping import grouped
from mammocad.core.records import FINDING_KINDS, Case, Finding, FindingKind, Outcome, Prediction
from mammocad.datasets.marks import shapes
from mammocad.datasets.tables import cells
from mammocad.datasets.tables.spreadsheet import Columns, TableRow, agreed, read_table
from mammocad.experiments.prediction_files.image_names import ImageNames, image_name
from mammocad.metrics.held_out import ModelOutcomes

CORNERS = ("x0", "y0", "x1", "y1")
COLUMNS = Columns(
    ("path", "score"),
    ("kind", *CORNERS, "malignancy", "breast_score", "model", "dataset", "sha256", "raw_score", "raw_breast_score"),
    {
        "path": ("file", "filename", "file_path", "image", "image_path", "image_id"),
        "score": ("probability", "prob", "prediction", "pred", "confidence"),
        **dict(zip(CORNERS, (("xmin",), ("ymin",), ("xmax",), ("ymax",)), strict=True)),
    },
)
MOST_NAMED = 20


@dataclass(frozen=True, slots=True)
class GivenPredictions:
    """One model's rows of a predictions file."""

    file: Path
    model: str
    """Its `model` column, if the file holds several models."""
    by_image: Mapping[tuple[str, str], tuple[Prediction, float | None]]
    """By data set and image id, the prediction and any score given for the breast."""
    unknown: Sequence[str]
    """The line and name of each row that means no image of the data."""

    @property
    def name(self) -> str:
        return f"{self.file.stem}-{self.model}" if self.model else self.file.stem

    @property
    def kinds(self) -> list[FindingKind]:
        """A file without boxes is not judged on lesions at all."""
        reported = {finding.kind for prediction, _ in self.by_image.values() for finding in prediction.findings}
        return [kind for kind in FINDING_KINDS if kind in reported]

    def covers(self, case: Case) -> bool:
        return (case.dataset, case.image) in self.by_image

    def gaps(self, cases: Sequence[Case], skip_missing: bool) -> list[str]:
        """Notes that name the unknown rows, and the `cases` without a score, which are refused unless skipped."""
        source = f"{self.file}, model {self.model}" if self.model else str(self.file)
        notes = [_named(f"{source}: {len(self.unknown)} rows name no image of the data", self.unknown)]
        notes = notes if self.unknown else []
        missing = [image_name(case) for case in cases if not self.covers(case)]
        cause = f"{source}: {len(missing)} of {len(cases)} images have no score"
        if len(missing) == len(cases) or (missing and not skip_missing):
            fix = "; --skip-missing leaves them out for every model" if len(missing) < len(cases) else ""
            raise UserError("\n".join([_named(cause + fix, missing), *notes]))
        return [*notes, _named(f"{cause}, and are left out for every model", missing)] if missing else notes

    def outcomes(self, cases: Sequence[Case], pixel_mm: Callable[[Case], float]) -> ModelOutcomes:
        """For cases that it covers. `pixel_mm` is asked only where boxes must be matched with lesions."""
        outcomes, kinds = [], self.kinds
        for case in cases:
            prediction, breast = self.by_image[case.dataset, case.image]
            spacing = pixel_mm(case) if kinds and case.lesions else 1.0
            outcomes.append(Outcome(case, prediction, spacing, breast_score=breast))
        return ModelOutcomes(outcomes, kinds)


def read_predictions(file: Path, cases: Sequence[Case]) -> list[GivenPredictions]:
    """Each model's predictions for these cases. Raises `UserError` for a row that could be read in two ways."""
    if not file.is_file():
        raise UserError(f"{file}: no such file")
    rows = read_table(file, COLUMNS)
    names = ImageNames(cases, (row.need("path", str) for row in rows))
    by_model, models = grouped(rows, lambda row: row.text("model")), []
    for model, own in by_model.items():
        by_case: dict[int, list[TableRow]] = {}
        unknown = []
        for row in own:
            found = names.find(row.text("path"), row.text("dataset"), row.text("sha256"))
            if len(found) > 1:
                first, second = (f"{image_name(cases[index])} of {cases[index].dataset}" for index in found[:2])
                raise UserError(
                    f"{row.place}: {row.text('path')!r} fits {len(found)} images, such as {first} and {second}; "
                    "give its path within the data set, or add a `dataset` column"
                )
            if not found:
                unknown.append(f"line {row.line}: {row.text('path')}")
            elif row.text("score") or any(map(row.text, CORNERS)):
                by_case.setdefault(found[0], []).append(row)
        breast = _breast_column([row for views in by_case.values() for row in views])
        by_image = {
            (cases[index].dataset, cases[index].image): (_prediction(views), agreed(views, breast, _score))
            for index, views in by_case.items()
        }
        models.append(GivenPredictions(file, model if len(by_model) > 1 else "", by_image, unknown))
    return models


def _prediction(rows: Sequence[TableRow]) -> Prediction:
    """A row without a box scores the image. If there is none, the image's score is its best finding's."""
    findings = sorted((_finding(row) for row in rows if any(map(row.text, CORNERS))), key=lambda each: -each.score)
    score = agreed([row for row in rows if not any(map(row.text, CORNERS))], "score", _score)
    return Prediction(findings[0].score if score is None else score, tuple(dict.fromkeys(findings)))


def _finding(row: TableRow) -> Finding:
    x0, y0, x1, y1 = (row.need(corner, cells.coordinate) for corner in CORNERS)
    if x1 <= x0 or y1 <= y0 or max(x1, y1) <= 1:
        raise UserError(f"{row.place}: give the box's corners in pixels of the file, with x0 < x1 and y0 < y1")
    kind, malignancy = row.get("kind", _kind) or "mass", row.get("malignancy", _score)
    return Finding(kind, row.need("score", _score), shapes.box(x0, y0, x1, y1), malignancy=malignancy)


def _breast_column(rows: Sequence[TableRow]) -> str:
    """mammocad's own tables rank breasts by their raw scores, unless `score` has been changed since."""
    if not any(row.text("raw_score") for row in rows):
        return "breast_score"
    raw, given = (rankdata([row.get(column, _score) or 0 for row in rows]) for column in ("raw_score", "score"))
    return "raw_breast_score" if np.array_equal(raw, given) else ""


def _kind(text: str) -> FindingKind:
    kind = cells.lesion_kind(text)
    if kind != "mass" and kind != "calcification":
        raise ValueError("mass or calcification")
    return kind


def _score(text: str) -> float:
    """Any number on which higher is more suspicious: a probability, a logit, a percentage or a BI-RADS category."""
    try:
        score = float(text.removesuffix("%").replace(",", ".").replace("−", "-"))
    except ValueError:
        score = math.nan
    if not math.isfinite(score):
        raise ValueError("a number")
    return score / 100 if text.endswith("%") else score


def _named(heading: str, names: Sequence[str]) -> str:
    more = [f"and {len(names) - MOST_NAMED} more"] if len(names) > MOST_NAMED else []
    return "\n  ".join([f"{heading}:", *names[:MOST_NAMED], *more])
