"""mini-MIAS: PGM films, and a text table of circles whose y counts from the bottom."""

import re
from collections.abc import Sequence
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.grouping import grouped
from mammocad.core.records import Case, Lesion, LesionKind, ReadHints
from mammocad.datasets.dataset import Collector, NoLabels
from mammocad.datasets.folder import WORKBOOK_ENDINGS, Folder, read_text
from mammocad.datasets.marks import shapes
from mammocad.datasets.marks.exports import follow_exports
from mammocad.datasets.tables import cells
from mammocad.datasets.tables.spreadsheet import TableRow
from mammocad.datasets.tables.workbook import read_sheets

HINTS = ReadHints(pixel_mm=0.2)
SIZE = (1024, 1024)
FILM = r"mdb\d{3}"
COLUMNS = ("film", "tissue", "class", "severity", "x", "y", "radius")
KINDS: dict[LesionKind, str] = {
    "mass": "circ spic misc",
    "calcification": "calc",
    "asymmetry": "asym",
    "distortion": "arch",
}
_kind = cells.choice(KINDS, "CIRC, SPIC, MISC, CALC, ASYM, ARCH or NORM")
_tissue = cells.choice({"fatty": "f", "glandular": "g", "dense": "d"}, "F, G or D")


def recognise(folder: Folder) -> bool:
    """Whether the folder holds this layout, going by its files' names."""
    return bool(folder.matching(rf"{FILM}\.\w+"))


def read(folder: Folder, collector: Collector) -> None:
    """Collect a case for each film of Info.txt."""
    tables = folder.named("Info.txt") + folder.tables("Info")
    if not tables:
        raise NoLabels(f"{folder.root}: mini-MIAS films are here, but not their Info.txt")
    films = grouped(_read_info(folder.root / tables[0]), lambda row: row.text("film").lower())
    for unlisted in folder.matching(rf"{FILM}\.\w+"):
        if unlisted.stem.lower() not in films:
            collector.warn(str(unlisted), "not in Info.txt, so it has no label and is not used")
    for film, rows in films.items():
        file = folder.image(film)
        with collector.attempt(str(file or f"{film}.pgm")):
            if not file:
                raise UserError(f"named in {rows[0].place}, but not found")
            collector.cases.append(film_case(rows, str(file)))
    follow_exports(collector, folder.root, dict.fromkeys(films, SIZE))


def _read_info(path: Path) -> list[TableRow]:
    if path.suffix.lower() not in WORKBOOK_ENDINGS:
        return parse_info(read_text(path), path.name)
    sheets = ("\n".join(map(" ".join, rows)) for rows in read_sheets(path).values())
    return [row for sheet in sheets for row in parse_info(sheet, path.name)]


def parse_info(text: str, name: str = "Info.txt") -> list[TableRow]:
    """The table's rows, from among the prose that some copies have around it."""
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        words = re.findall(r'[^\s,;"|]+', re.sub(r"\*.*", "", line))
        if words and re.fullmatch(FILM, words[0], re.IGNORECASE) and all(len(word) == 1 for word in words[1:2]):
            rows.append(TableRow(name, number, dict(zip(COLUMNS, words, strict=False))))
    return rows


def film_case(rows: Sequence[TableRow], path: str) -> Case:
    """One film, from its rows of Info.txt."""
    film = rows[0].text("film").lower()
    abnormal = [row for row in rows if row.text("class").upper() != "NORM"]
    lesions = (_lesion(row) for row in abnormal if row.text("x"))
    return Case(
        dataset="",
        image=film,
        patient=f"{(int(film[3:]) + 1) // 2:03d}",
        path=path,
        malignant=True in [row.need("severity", cells.malignant) for row in abnormal],
        # Sources disagree on which film is the left one. Without a side, each film is a breast of its own.
        view="MLO",
        density=rows[0].get("tissue", _tissue),
        lesions=tuple(dict.fromkeys(lesions)),
        annotated=tuple(KINDS),
        unlocated=tuple(sorted({row.need("class", _kind) for row in abnormal if not row.text("x")})),
        hints=HINTS,
    )


def _lesion(row: TableRow) -> Lesion:
    x, y, radius = (row.need(column, cells.coordinate) for column in ("x", "y", "radius"))
    outline = shapes.circle(x, SIZE[0] - 1 - y, radius)
    return Lesion(row.need("class", _kind), "circle", outline, row.need("severity", cells.malignant))
