"""CBIS-DDSM, as DICOM or as JPEG: four tables of abnormalities, whose paths fit neither download.

Files are found by the series UID in the tables' paths. A mask shares its series with a crop, in either order.
"""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import PurePosixPath

from mammocad.core.errors import UserError
from mammocad.core.grouping import grouped
from mammocad.core.records import Case, Lesion, LesionKind, Polygon
from mammocad.datasets.dataset import Collector
from mammocad.datasets.folder import Folder
from mammocad.datasets.marks.masks import image_size, mask_outlines
from mammocad.datasets.tables import cells
from mammocad.datasets.tables.spreadsheet import Columns, TableRow, plain, read_table
from mammocad.imaging.formats.source import IMAGE_ENDINGS
from mammocad.imaging.header import read_header

Series = Mapping[str, Sequence[PurePosixPath]]

TABLES = r"(mass|calc)_case_description_(train|test)_set.*"
VIEW = ("patient_id", "left or right breast", "image view")
IMAGE, CROP, MASK = "image file path", "cropped image file path", "ROI mask file path"
COLUMNS = Columns((*VIEW, "abnormality type", "pathology", IMAGE, CROP, MASK), ("breast density",))


def recognise(folder: Folder) -> bool:
    """Whether the folder holds this layout, going by its files' names."""
    return bool(folder.tables(TABLES))


def read(folder: Folder, collector: Collector) -> None:
    """Collect a case for each view, with an outline from each of its masks."""
    tables = {file.stem.lower(): file for file in reversed(folder.tables(TABLES))}
    rows = [row for name in sorted(tables, reverse=True) for row in read_table(folder.root / tables[name], COLUMNS)]
    tested, trained = ({row.text("patient_id") for row in rows if _is_test(row) == side} for side in (True, False))
    if shared := tested & trained:
        collector.warn(
            "official split",
            f"{len(shared)} patients are in both train and test; that split keeps them out of training",
        )
    series = _files_by_series(
        folder, {_series(row, column) for row in rows for column in (IMAGE, CROP, MASK)}, collector
    )
    annotated = tuple(sorted({cells.lesion_kind(name[:4]) for name in tables}))
    # A view with both a mass and a calcification is in two tables, under two series. It is one image.
    views = grouped(rows, lambda row: tuple(plain(row.text(column)) for column in VIEW))
    build = partial(_case, folder, series, annotated, collector)
    collector.add_each(build, [(its_rows[0].place, its_rows) for its_rows in views.values()])


def _is_test(row: TableRow) -> bool:
    return "_description_test_" in row.table.lower()


def _series(row: TableRow, column: str) -> str:
    return "".join(re.split(r"[/\\]", row.text(column))[2:3])


def _files_by_series(folder: Folder, wanted: set[str], collector: Collector) -> Series:
    """The JPEG edition names its folders by series. In the DICOM download only the headers tell."""
    series = defaultdict(list)
    for file in folder.files:
        if file.parent.name in wanted and file.suffix.lower() in IMAGE_ENDINGS:
            series[file.parent.name].append(file)
        elif file.suffix.lower() in (".dcm", ".dicom"):
            try:
                series[read_header(folder.root / file).series_uid or ""].append(file)
            except UserError as error:
                collector.warn(str(file), str(error))
    series.pop("", None)
    return dict(series)


def _case(
    folder: Folder, series: Series, annotated: tuple[LesionKind, ...], collector: Collector, rows: list[TableRow]
) -> Case:
    first = rows[0]
    patient, side, view = first.need(VIEW[0], str), first.need(VIEW[1], cells.side), first.need(VIEW[2], cells.view)
    files = [file for row in rows for file in series.get(_series(row, IMAGE), ())]
    if not files:
        raise UserError(f"no file of series {_series(first, IMAGE)} ({patient} {side} {view})")
    size = image_size(folder.root / files[0])
    sides = {_is_test(row) for row in rows}
    lesions, unlocated = [], set()
    for row in rows:
        kind = row.need("abnormality type", cells.lesion_kind)
        beside = [file for uid in sorted({_series(row, MASK), _series(row, CROP)}) for file in series.get(uid, ())]
        if outline := _mask_among(folder, beside, size):
            lesions.append(Lesion(kind, "outline", outline, row.need("pathology", cells.malignant)))
        else:
            unlocated.add(kind)
            collector.warn(row.place, f"no mask fits its image, which keeps its label but is not in the {kind} FROC")
    return Case(
        dataset="",
        image=f"{patient}_{side}_{view}",
        patient=patient,
        path=str(files[0]),
        malignant=True in [row.need("pathology", cells.malignant) for row in rows],
        laterality=side,
        view=view,
        density=first.get("breast density", cells.density),
        lesions=tuple(lesions),
        annotated=annotated,
        unlocated=tuple(sorted(unlocated)),
        official_split="both" if len(sides) > 1 else "test" if True in sides else "train",
    )


def _mask_among(folder: Folder, files: Sequence[PurePosixPath], size: tuple[int, int]) -> Polygon | None:
    for file in files:
        try:
            return mask_outlines(folder.root / file, size)[0]
        except (UserError, IndexError):
            continue  # the crop, or an empty mask
    return None
