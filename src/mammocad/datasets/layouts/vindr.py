"""VinDr-Mammo: a table of images with BI-RADS and the official split, and a table of boxes."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mammocad.core.errors import UserError
from mammocad.core.grouping import grouped
from mammocad.core.records import Case, Lesion, LesionKind
from mammocad.datasets.dataset import Collector, with_cancer_unlocated
from mammocad.datasets.folder import Folder
from mammocad.datasets.marks import shapes
from mammocad.datasets.marks.exports import follow_exports
from mammocad.datasets.tables import cells
from mammocad.datasets.tables.spreadsheet import Columns, TableRow, read_table

BREASTS = "breast-level_annotations"
FINDINGS = "finding_annotations"
CORNERS = ("xmin", "ymin", "xmax", "ymax")
BREAST_COLUMNS = Columns(
    ("study_id", "image_id", "laterality", "breast_birads"), ("view_position", "breast_density", "split")
)
FINDING_COLUMNS = Columns(("image_id", "finding_categories", "height", "width", *CORNERS), ("finding_birads",))
KINDS: tuple[LesionKind, ...] = ("mass", "calcification", "asymmetry", "distortion")


def recognise(folder: Folder) -> bool:
    """Whether the folder holds this layout, going by its files' names."""
    return bool(folder.tables(BREASTS) or folder.tables(FINDINGS))


def read(folder: Folder, collector: Collector) -> None:
    """Collect a case for each image of the breast-level table, with its boxes."""
    if not folder.tables(BREASTS):
        raise UserError(f"{folder.root}: VinDr-Mammo's {BREASTS}.csv is missing")
    rows = read_table(folder.root / folder.tables(BREASTS)[0], BREAST_COLUMNS)
    finding_rows = [
        row for file in folder.tables(FINDINGS)[:1] for row in read_table(folder.root / file, FINDING_COLUMNS)
    ]
    findings = grouped(finding_rows, lambda row: row.text("image_id"))
    if not findings:
        collector.warn(f"{FINDINGS}.csv", "not found, so the images have labels but no marks")
    originals, unboxed = {}, 0
    for row in rows:
        with collector.attempt(row.place):
            study, image = row.need("study_id", str), row.need("image_id", str)
            file = folder.image(image, f"{study}_{image}")
            case = Case(
                dataset="",
                image=image,
                patient=study,  # the release names no patients, and has one study of each
                path=str(file or f"images/{study}/{image}.dicom"),
                malignant=row.need("breast_birads", cells.birads_positive),
                laterality=row.need("laterality", cells.side),
                view=row.get("view_position", cells.view),
                density=row.get("breast_density", cells.density),
                annotated=KINDS if findings else (),
                official_split=row.get("split", cells.official_split),
            )
            marked = [finding for finding in findings.get(image, []) if _kinds(finding)]
            for finding in marked:
                if finding.text("xmin"):
                    originals[image] = _size(finding)
            named = {kind for finding in marked if not finding.text("xmin") for kind in _kinds(finding)}
            case = with_cancer_unlocated(replace(case, lesions=tuple(_boxes(marked)), unlocated=tuple(sorted(named))))
            # Benign findings (BI-RADS 2) were never boxed, and some suspicious ones are boxed in one view only.
            category = row.need("breast_birads", cells.birads)
            if category == 2 or (category != 1 and not marked):
                case = replace(case, unlocated=case.annotated)
            unboxed += case.malignant and bool(case.unlocated)
            collector.cases.append(case)
    if unboxed:
        collector.warn(f"{unboxed} positive views", "their finding has no box: they keep their label, outside the FROC")
    follow_exports(collector, folder.root, originals)


def _kinds(finding: TableRow) -> list[LesionKind]:
    """One box can have several categories, as in "['Mass', 'Suspicious Calcification']"."""
    categories = re.findall(r"\w[\w ]*", finding.text("finding_categories").lower())
    kinds = [kind for kind in KINDS if any(kind in category for category in categories)]
    return kinds or (["other"] if set(categories) - {"no finding"} else [])


def _size(finding: TableRow) -> tuple[int, int]:
    """Of the DICOM file that the box was drawn on."""
    rows, columns = (math.ceil(finding.need(column, cells.positive)) for column in ("height", "width"))
    return rows, columns


def _boxes(findings: Sequence[TableRow]) -> Iterator[Lesion]:
    for finding in findings:
        if finding.text("xmin"):
            outline = shapes.polygon(shapes.box(*(finding.need(column, cells.number) for column in CORNERS)))
            for kind in _kinds(finding):
                yield Lesion(kind, "box", outline, finding.get("finding_birads", cells.birads_positive))
