"""Which files show the same breast."""

import re
from collections.abc import Hashable
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.imaging.formats.dicom.header import open_dicom
from mammocad.imaging.formats.source import Source

PUBLISHED_NAMES = (
    re.compile(r"\d+_([0-9a-f]{16})_MG_([LR])_\w+_ANON\.\w+$"),  # INbreast
    re.compile(r"(P_\d{5})_(L|R)(?:EFT|IGHT)_(?:CC|MLO)"),  # CBIS-DDSM, in a folder's name
)
SIDE_AND_VIEW = re.compile(r"(?:(.*)[ ._-])?(L|R)(?:EFT|IGHT)?[ ._-]?(?:CC|MLO|ML)(?![a-z])(.*)", re.IGNORECASE)


def breast_key(path: Path) -> Hashable | None:
    """Equal for the views of one breast in one exam; None if nothing tells. It may hold identifiers: never show it.

    Published sets whose headers were anonymised image by image go by name, other DICOM by study and side, and the
    rest by a name such as "A_0001_1.LEFT_CC" within its folder.
    """
    for pattern in PUBLISHED_NAMES:
        if published := pattern.search(path.absolute().as_posix()):
            return published.groups()
    if from_header := _study_and_side(Source(path)):
        return from_header
    if named := SIDE_AND_VIEW.match(path.stem):
        return path.absolute().parent, named[1], named[2].upper(), named[3]
    return None


def _study_and_side(source: Source) -> Hashable | None:
    try:
        if not Path(source.name).is_file() or source.format() != "dicom":
            return None
        dataset, header = open_dicom(source)
    except (UserError, OSError):
        return None
    study = str(dataset.get("StudyInstanceUID") or "")
    return (str(dataset.get("PatientID") or ""), study, header.laterality) if study and header.laterality else None
