"""A user's own images, listed in a table with a row for each image or for each lesion."""

import os
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path, PurePosixPath

import numpy as np

from mammocad.core.errors import UserError
from mammocad.core.grouping import grouped
from mammocad.core.records import Case, Lesion, LesionKind, ReadHints
from mammocad.datasets.attributes.columns import attribute_columns, attributes_of
from mammocad.datasets.dataset import MANIFEST, Collector, Exclusion, labelled_by_breast, with_cancer_unlocated
from mammocad.datasets.folder import Folder, content_of
from mammocad.datasets.labels import disagreements
from mammocad.datasets.marks import shapes
from mammocad.datasets.marks.masks import image_size, mask_outlines
from mammocad.datasets.patients.clues import id_clue
from mammocad.datasets.tables import cells
from mammocad.datasets.tables.spreadsheet import Columns, TableRow, agreed, has_columns, read_table

NO_LABEL = "has no label yet"
CORNERS = ("x0", "y0", "x1", "y1")
COLUMNS = Columns(
    ("path", "patient", "label"),
    (
        "laterality",
        "view",
        "exam",
        "density",
        "pixel_mm",
        "split",
        "kind",
        "mask",
        "polygon",
        *CORNERS,
        "exclude",
        "note",
    ),
    {
        "path": ("file", "filename", "file_path", "image", "image_path", "image_file"),
        "patient": ("patient_id", "subject", "subject_id"),
        "label": ("malignant", "cancer", "pathology"),
        "laterality": ("side",),
        "view": ("view_position",),
        "exam": ("exam_id", "study", "study_id"),
        "pixel_mm": ("pixel_spacing", "spacing"),
        "kind": ("lesion_kind", "lesion_type"),
        "mask": ("mask_path", "mask_file"),
        "x0": ("xmin",),
        "y0": ("ymin",),
        "x1": ("xmax",),
        "y1": ("ymax",),
        "exclude": ("excluded",),
    },
)


def tables(folder: Folder, stem: str = MANIFEST) -> list[PurePosixPath]:
    """The folder's own tables that may be its manifest. Tables of other things yield to those with its columns."""
    files = [file for file in folder.tables(stem) if len(file.parts) == 1]
    if len(files) < 2:
        return files
    return [file for file in files if has_columns(folder.root / file, COLUMNS)] or files


def read(table: Path, collector: Collector) -> None:
    """Collect a case for each image that the table lists."""
    rows = read_table(table, COLUMNS)
    further = attribute_columns(rows, len({row.text("patient") for row in rows}))
    if unused := [heading for heading in rows[0].further if heading not in further]:
        collector.warn(table.name, f"columns not used: {', '.join(unused)}")
    excluded = [row for row in rows if row.get("exclude", cells.ticked)]
    rows = [row for row in rows if not row.get("exclude", cells.ticked)]
    if not rows:
        raise UserError(
            f"{table.name}: every row is excluded; to do just that to stored images, use `mammocad exclude`"
        )
    _check_patients(rows)
    finder = _Finder(table.parent)
    images = grouped(rows, lambda row: finder.find(row.text("path")) if row.text("path") else row.place)
    build = partial(_case, finder, further)
    collector.add_each(
        partial(_unfinished_case, build, collector) if collector.unfinished else build, list(images.items())
    )
    _note_excluded(finder, excluded, collector)

    collector.problems += disagreements(collector.cases, labelled_by_breast(collector.cases))
    annotated = tuple(sorted({lesion.kind for case in collector.cases for lesion in case.lesions}))
    cases = [with_cancer_unlocated(replace(case, annotated=annotated)) for case in collector.cases]
    for given, case in zip(collector.cases, labelled_by_breast(cases), strict=True):
        if case.unlocated != given.unlocated:
            collector.warn(case.path, "malignant but not marked: it keeps its label and is not in the FROC")
    collector.cases = cases


class _Finder:
    """Finds files as Windows and macOS would: with either slash, in any letter case and Unicode form."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._listing = cache(lambda folder: {self._folded(path.name): path.name for path in folder.glob("*")})

    def find(self, written: str) -> str:
        found = Path()
        for part in PurePosixPath(written.replace("\\", "/")).parts:
            exact = os.path.exists(self.root / found / part)  # noqa: PTH110 - Path.exists raises on overlong names
            if not exact and os.path.isdir(self.root / found):  # noqa: PTH112
                part = self._listing(self.root / found).get(self._folded(part), part)
            found /= part
        return found.as_posix()

    @staticmethod
    def _folded(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()


def _note_excluded(finder: _Finder, rows: Sequence[TableRow], collector: Collector) -> None:
    """An excluded row may be unfinished, and is as good as deleted. Where that may surprise, a warning says so."""
    listed, patients = {case.path for case in collector.cases}, grouped(collector.cases, lambda case: case.patient)
    for path, its_rows in grouped(
        (row for row in rows if row.text("path")), lambda row: finder.find(row.text("path"))
    ).items():
        patient = cells.name(its_rows[0].text("patient"))
        if path in listed:
            collector.warn(path, "only some of its rows are excluded, so the image stays, without their marks")
        else:
            exclusion = Exclusion(id_clue(path), patient and id_clue(patient), content_of(finder.root / path), True)
            collector.exclusions.append(exclusion)
        with suppress(UserError):
            others = patients.get(patient, [])
            if others and any(row.get("label", cells.malignant) for row in its_rows) > any(
                case.malignant for case in others
            ):
                collector.warn(path, "malignant and excluded, so the patient's other images count as negative")


def _check_patients(rows: Sequence[TableRow]) -> None:
    """One woman under two ids would be on both sides of a split, and two under one would hide it."""
    first_seen: dict[str, TableRow] = {}
    for row in rows:
        patient = cells.name(row.text("patient"))
        if re.fullmatch(r"\d([.,]\d+)?E\+\d+", patient, re.IGNORECASE):
            raise UserError(f"{row.place}: a spreadsheet has rounded this patient id; format the column as text")
        other = first_seen.setdefault(cells.identifier(patient).casefold().lstrip("0"), row)
        if patient and cells.name(other.text("patient")) not in ("", patient):
            raise UserError(
                f"{row.place}: the patient differs from line {other.line} only in zeros or letter case; "
                "spell them alike if they are one patient, and clearly apart if not"
            )


def _case(finder: _Finder, further: Mapping[str, str], rows: list[TableRow]) -> Case:
    path = rows[0].need("path", finder.find)
    patient = agreed(rows, "patient", cells.name) or rows[0].need("patient", cells.name)
    lesions: list[Lesion] = []
    unlocated: set[LesionKind] = set()
    for row in rows:
        marks = _lesions(finder, row, path)
        lesions += marks
        if not marks and (kind := _kind(row)):
            unlocated.add(kind)
    return Case(
        dataset="",
        image=path,
        patient=patient,
        path=path,
        malignant=True in [row.need("label", cells.malignant) for row in rows],
        exam=agreed(rows, "exam", cells.name) or "",
        laterality=agreed(rows, "laterality", cells.side),
        view=agreed(rows, "view", cells.view),
        density=agreed(rows, "density", cells.density),
        lesions=tuple(dict.fromkeys(lesions)),
        unlocated=tuple(sorted(unlocated)),
        official_split=agreed(rows, "split", cells.official_split),
        hints=ReadHints(pixel_mm=agreed(rows, "pixel_mm", _spacing)),
        attributes=attributes_of(rows, further),
    )


def _unfinished_case(build: Callable[[list[TableRow]], Case], collector: Collector, rows: list[TableRow]) -> Case:
    """With stand-ins for blanks."""
    case = build(
        [
            replace(
                row,
                cells={
                    **row.cells,
                    "patient": row.text("patient") or row.text("path"),
                    "label": row.text("label") or "0",
                },
            )
            for row in rows
        ]
    )
    if all(row.text("label") for row in rows):
        return case
    collector.warn(case.path, NO_LABEL)
    lesions = tuple(replace(lesion, malignant=lesion.malignant or None) for lesion in case.lesions)
    return replace(case, lesions=lesions)


def _kind(row: TableRow) -> LesionKind | None:
    return None if row.text("kind").lower() in ("none", "normal") else row.get("kind", cells.lesion_kind)


def _lesions(finder: _Finder, row: TableRow, path: str) -> list[Lesion]:
    kind, malignant = _kind(row) or "mass", row.need("label", cells.malignant)
    if mask := row.get("mask", finder.find):
        outlines = mask_outlines(finder.root / mask, image_size(finder.root / path), kind)
        return [Lesion(kind, "outline", outline, malignant) for outline in outlines]
    if points := row.get("polygon", cells.points):
        if np.ptp(outline := shapes.polygon(points), axis=0).min() < 1:
            raise UserError(f"{row.place}: the polygon is empty; give its corners in pixels")
        return [Lesion(kind, "outline", outline, malignant)]
    if not any(row.get(corner, cells.coordinate) for corner in CORNERS):
        return []
    x0, y0, x1, y1 = (row.need(corner, cells.coordinate) for corner in CORNERS)
    if x1 - x0 < 1 or y1 - y0 < 1:
        raise UserError(f"{row.place}: the box is empty; give its corners in pixels, with x0 < x1 and y0 < y1")
    return [Lesion(kind, "box", shapes.box(x0, y0, x1, y1), malignant)]


def _spacing(text: str) -> float:
    spacing = cells.number(text.lower().removesuffix("mm").strip())
    if not 0.01 <= spacing <= 2:
        raise ValueError("millimetres, from 0.01 to 2")
    return spacing
