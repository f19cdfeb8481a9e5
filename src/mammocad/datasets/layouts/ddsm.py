"""DDSM and Mini-DDSM: a folder for each case, with an .ics file, four films and their .OVERLAY files."""

import re

from mammocad.core.errors import UserError
from mammocad.core.records import FINDING_KINDS, Case, ReadHints
from mammocad.datasets.dataset import Collector
from mammocad.datasets.folder import Folder, read_text
from mammocad.datasets.layouts.overlay import parse_overlay
from mammocad.datasets.marks.exports import follow_exports
from mammocad.datasets.tables import cells
from mammocad.imaging.errors import naming
from mammocad.imaging.formats.ics import Ics, parse_ics
from mammocad.imaging.formats.source import IMAGE_ENDINGS

ICS = r"[A-Z][-_]\d+[-_]\d+\.ics"
FILM = r"[A-Z]_\d+_\d+\.(LEFT|RIGHT)_(CC|MLO)"


def recognise(folder: Folder) -> bool:
    """Whether the folder holds DDSM's own LJPEG films."""
    return bool(folder.matching(rf"{FILM}\.LJPEG"))


def recognise_mini(folder: Folder) -> bool:
    """Whether it holds DDSM's cases with pictures in place of the films."""
    return bool(folder.matching(ICS)) and not recognise(folder)


def read(folder: Folder, collector: Collector) -> None:
    """Collect a case for each view that an .ics file lists."""
    # Mini-DDSM's download has every case twice, as JPEG and as PNG.
    cases = {file.stem.upper().replace("-", "_"): file for file in folder.matching(ICS)}
    originals = {}
    for name, file in cases.items():
        with collector.attempt(str(file)):
            text = read_text(folder.root / file)
            with naming(str(file)):
                ics = parse_ics(text)
            for view in ics.views:
                with collector.attempt(str(file.parent / f"{name}.{view}")):
                    marked = bool(re.search(rf"{view}\b.*\sOVERLAY", text, re.IGNORECASE))
                    case, film = _case(folder, name, view, ics, marked), ics.views[view]
                    if not case.path.upper().endswith(".LJPEG"):
                        if not film.rows or not film.columns:
                            raise UserError("the .ics file gives no size for it")
                        originals[case.image] = film.rows, film.columns
                    collector.cases.append(case)
    follow_exports(collector, folder.root, originals, has_air=False)  # the films were cut close to the breast
    for unlisted in folder.matching(rf"{FILM}\.\w+"):
        if unlisted.suffix.lower() in IMAGE_ENDINGS and unlisted.name.upper().split(".")[0] not in cases:
            with collector.attempt(str(unlisted)):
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
        hints = ReadHints(pixel_mm=hints.pixel_mm)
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
