"""INbreast: DICOM files named after image and patient, a table in two forms, and outlines as property lists."""

import plistlib
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from mammocad.core.errors import UserError
from mammocad.core.grouping import grouped
from mammocad.core.records import Case, Lesion, LesionKind, Point, ReadHints
from mammocad.datasets.dataset import Collector, NoLabels
from mammocad.datasets.folder import Folder, read_bytes
from mammocad.datasets.marks import shapes
from mammocad.datasets.marks.exports import drop_misplaced_marks, follow_exports
from mammocad.datasets.marks.masks import Size, same_shape
from mammocad.datasets.tables import cells
from mammocad.datasets.tables.spreadsheet import Columns, TableRow, agreed, plain, read_table
from mammocad.imaging.formats.source import IMAGE_ENDINGS
from mammocad.imaging.header import read_header

PIXEL_MM = 0.07
SIZES = ((3328, 2560), (4084, 3328))
TABLES = "inbreast"
IMAGE_NAME = rf"(\d+)_([^_]+)_MG_([LR])_([A-Z]+)_ANON(\.dcm)?({'|'.join(map(re.escape, IMAGE_ENDINGS))})?"
FLAGS: dict[str, LesionKind] = {"Micros": "calcification", "Distortion": "distortion", "Asymmetry": "asymmetry"}
COLUMNS = Columns(("File Name", "Bi-Rads", "Acquisition date"), ("ACR", *FLAGS))


def recognise(folder: Folder) -> bool:
    """Whether the folder holds this layout, going by its files' names."""
    return bool(folder.tables(TABLES) or folder.matching(IMAGE_NAME))


def read(folder: Folder, collector: Collector) -> None:
    """Collect a case for each image of the tables, with its outlines."""
    tables = folder.tables(TABLES)
    if not tables:
        raise NoLabels(f"{folder.root}: INbreast's images are here, but neither INbreast.csv nor INbreast.xls")
    rows = [row for table in tables for row in read_table(folder.root / table, COLUMNS)]
    # The workbook ends in a row of totals, which names no file.
    by_image = grouped(
        (row for row in rows if row.text("File Name")), lambda row: cells.identifier(row.text("File Name"))
    )
    files = _image_files(folder)
    outlines = _outline_files(folder)
    for image in files.keys() - by_image.keys():
        collector.warn(str(files[image]), f"not in {tables[0].name}, so it has no label and is not used")
    if not outlines:
        collector.warn("AllXML", "not found, so the images have labels but no marks")

    originals, own_shape = {}, set()
    for image, its_rows in by_image.items():
        with collector.attempt(str(files.get(image, its_rows[0].place))):
            if image not in files:
                raise UserError(f"no file for image {image}")
            case = _case(files[image], its_rows)
            original, pixel_mm = _drawn_on(folder.root / case.path)
            if original:
                originals[image] = original
            else:
                own_shape.add(image)
            if xml := outlines.get(image):
                lesions = parse_outlines(read_bytes(folder.root / xml), xml.name, case.malignant, pixel_mm)
                case = replace(case, lesions=lesions)
            collector.cases.append(case)

    # Without the workbook's flags, a kind counts as marked only if this copy outlines it somewhere.
    known = {lesion.kind for case in collector.cases for lesion in case.lesions}
    known |= {kind for column, kind in FLAGS.items() if any(column in row.cells for row in rows)}
    annotated: tuple[LesionKind, ...] = ("mass",) if outlines else ()
    annotated += tuple(kind for kind in FLAGS.values() if kind in known)
    positive = {case.breast_key for case in collector.cases if case.malignant}
    for index, case in enumerate(collector.cases):
        unlocated = tuple(kind for kind in case.unlocated if not case.lesions_of(kind))
        if case.breast_key in positive and not case.lesions and not unlocated and annotated:
            # Every mass is outlined, so this suspicion is of another kind, and the image stays in the mass FROC.
            unlocated = ("other",)
        collector.cases[index] = replace(case, annotated=annotated, unlocated=unlocated)
    # Only its shape tells which of the two detectors a copy comes from.
    follow_exports(collector, folder.root, originals, may_be_squeezed=False)
    drop_misplaced_marks(collector, folder.root, own_shape)


def parse_outlines(content: bytes, name: str, malignant: bool, pixel_mm: float = PIXEL_MM) -> tuple[Lesion, ...]:
    """The lesions of one OsiriX property list. `malignant` is the image's label, and `pixel_mm` the points' unit."""
    try:
        regions = [
            (plain(region.get("Name", "")), tuple(_point(text) for text in region["Point_px"]))
            for image in plistlib.loads(content, fmt=plistlib.FMT_XML)["Images"]
            for region in image["ROIs"]
        ]
    except Exception as error:  # plistlib and the walk through its result each fail in many ways
        raise UserError(f"{name}: not a readable list of outlines") from error
    lesions = []
    for label, points in regions:
        if points:
            is_tiny = np.ptp(points, axis=0).max() * pixel_mm < shapes.SPECK_MM
            kind = _kind(label, is_tiny)
            if kind == "calcification" and is_tiny and label != "cluster":
                points = shapes.polygon(np.mean(points, axis=0))  # one speck, traced instead of clicked
            # Scattered calcifications beside a cancer may well be benign.
            verdict = malignant if kind == "mass" or label == "cluster" or not malignant else None
            lesions.append(Lesion(kind, "outline" if len(points) > 2 else "point", points, verdict))
    return tuple(lesions)


def _image_files(folder: Folder) -> dict[str, PurePosixPath]:
    """By image. Of several forms the DICOM file is read, and a mask that is named like its image is none."""
    files = [file for file in folder.matching(IMAGE_NAME) if not re.search(r"mask|roi|seg|^gt", file.parent.name, re.I)]
    files.sort(key=lambda file: IMAGE_ENDINGS.index(file.suffix.lower() or ".dcm"))
    return {file.name.split("_")[0]: file for file in reversed(files)}


def _drawn_on(path: Path) -> tuple[Size | None, float]:
    """The size of the released image that this file is a copy of, if it is a copy, and the spacing of its outlines."""
    try:
        header = read_header(path)
    except UserError:
        return None, PIXEL_MM  # reported with the other unreadable files
    size = header.rows, header.columns
    original = min(SIZES, key=lambda released: abs(released[0] / released[1] - size[0] / size[1]))
    # The release states no spacing. A file that does, in a shape of its own, may have outlines of its own.
    if header.spacing and not same_shape(size, original):
        return None, header.spacing.mm
    return original, PIXEL_MM


def _outline_files(folder: Folder) -> dict[str, PurePosixPath]:
    """The release outlines pectoral muscles in other XML files."""
    return {file.stem: file for file in folder.matching(r"\d+\.xml") if "pectoral" not in str(file).lower()}


def _case(file: PurePosixPath, rows: Sequence[TableRow]) -> Case:
    image, patient, _, side, view, _ = file.name.split("_")
    rows[0].need("Bi-Rads", cells.birads_positive)
    rows[0].need("Acquisition date", str)
    return Case(
        dataset="",
        image=image,
        patient=patient,
        path=str(file),
        malignant=bool(agreed(rows, "Bi-Rads", cells.birads_positive)),
        exam=cells.identifier(rows[0].text("Acquisition date")),
        laterality=cells.side(side),
        view="MLO" if view.upper() == "ML" else view.upper(),
        density=rows[0].get("ACR", cells.density),
        unlocated=tuple(kind for column, kind in FLAGS.items() if any(row.text(column) for row in rows)),
        hints=ReadHints(pixel_mm=PIXEL_MM),
    )


def _point(text: str) -> Point:
    x, y = re.split(r",\s*", text.strip("() "))
    return cells.number(x), cells.number(y)


def _kind(label: str, is_tiny: bool) -> LesionKind:
    try:
        return cells.lesion_kind(label)
    except ValueError:
        # Unnamed specks are calcifications. A "Spiculated Region" surrounds a mass that has an outline of its own.
        return "calcification" if is_tiny else "other"
