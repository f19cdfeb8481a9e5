"""DDSM and Mini-DDSM: a folder for each case, with an .ics file, four films and their .OVERLAY files."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from mammocad.core.errors import UserError
from mammocad.core.records import FINDING_KINDS, Case, ReadHints
from mammocad.datasets import cells, shapes
from mammocad.datasets.dataset import Reading
from mammocad.datasets.folder import Folder, read_text
from mammocad.datasets.masks import ASPECT_TOLERANCE, image_size
from mammocad.datasets.overlay import parse_overlay
from mammocad.imaging.errors import naming
from mammocad.imaging.ics import Ics, parse_ics
from mammocad.imaging.source import IMAGE_ENDINGS

ICS = r"[A-Z][-_]\d+[-_]\d+\.ics"
FILM = r"[A-Z]_\d+_\d+\.(LEFT|RIGHT)_(CC|MLO)"


def recognise(folder: Folder) -> bool:
    return bool(folder.matching(rf"{FILM}\.LJPEG"))


def recognise_mini(folder: Folder) -> bool:
    return bool(folder.matching(ICS)) and not recognise(folder)


def read(folder: Folder, reading: Reading) -> None:
    # Mini-DDSM's download has every case twice, as JPEG and as PNG.
    cases = {file.stem.upper().replace("-", "_"): file for file in folder.matching(ICS)}
    for name, file in cases.items():
        with reading.attempt(str(file)):
            text = read_text(folder.root / file)
            with naming(str(file)):
                ics = parse_ics(text)
            for view in ics.views:
                with reading.attempt(str(file.parent / f"{name}.{view}")):
                    marked = bool(re.search(rf"{view}\b.*\sOVERLAY", text, re.IGNORECASE))
                    reading.cases.append(_case(folder, name, view, ics, marked))
    for film in folder.matching(rf"{FILM}\.\w+"):
        if film.suffix.lower() in IMAGE_ENDINGS and film.name.upper().split(".")[0] not in cases:
            with reading.attempt(str(film)):
                raise UserError("its case has no .ics file")


def _case(folder: Folder, name: str, view: str, ics: Ics, marked: bool) -> Case:
    image = f"{name}.{view}"
    file, overlays = folder.image(image), folder.named(f"{image}.OVERLAY")
    if not file:
        raise UserError("listed in the .ics file, but not found")
    if marked and not overlays:
        raise UserError("its .OVERLAY file is missing, so its label is unknown")
    lesions = parse_overlay(read_text(folder.root / overlays[0]), overlays[0].name) if overlays else ()
    hints = ics.views[view]
    if file.suffix.upper() != ".LJPEG":
        factor = _scale(folder, file, hints)
        lesions = tuple(replace(lesion, outline=shapes.rescaled(lesion.outline, factor, factor)) for lesion in lesions)
        hints = ReadHints(pixel_mm=hints.pixel_mm and round(hints.pixel_mm / factor, 5))
    patient, _, exam = name.rpartition("_")
    side, _, projection = view.partition("_")
    return Case(
        dataset="",
        image=image,
        patient=patient,
        path=str(file),
        malignant=any(lesion.malignant for lesion in lesions),
        exam=exam,
        laterality=cells.side(side),
        view=projection,
        density=cells.density(ics.density or "0"),
        lesions=lesions,
        annotated=FINDING_KINDS,
        hints=hints,
    )


def _scale(folder: Folder, file: PurePosixPath, film: ReadHints) -> float:
    """A converted picture's size over its film's: a half in Mini-DDSM."""
    rows, columns = image_size(folder.root / file)
    if not film.rows or not film.columns or abs(rows * film.columns / (columns * film.rows) - 1) > ASPECT_TOLERANCE:
        raise UserError(f"its {columns} × {rows} pixels do not fit the .ics file's {film.columns} × {film.rows}")
    return rows / film.rows
