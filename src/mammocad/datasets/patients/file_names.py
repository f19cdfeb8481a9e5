"""What a file's name says of its exam, side and view."""

import re
from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import PurePosixPath

from mammocad.core.records import Side
from mammocad.imaging.formats.dicom.view import SIDES
from mammocad.imaging.formats.source import IMAGE_ENDINGS

INBREAST = re.compile(r"(?:^|/)\d+_([0-9a-f]{16})_MG_([LR])_(\w+)_ANON(?:\.\w+)+$")
CBIS = re.compile(r"(.*?)((?:Mass|Calc)-(?:Training|Test)_)?P_(\d{5})_(LEFT|RIGHT)_(CC|MLO)(?:_\w+)?(?:[/.]|$)")
MIAS = re.compile(r"mdb(\d{3})")
SIDE_AND_VIEW = re.compile(r"(?:(.*)[ ._-])?(LEFT|RIGHT|L|R)[ ._-]?(CC|MLO|ML)(?![a-z])(.*)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class NameClues:
    """`woman` is equal for the images of one exam, and None if the name tells nothing. It may hold identifiers."""

    woman: Hashable = None
    side: Side | None = None
    view: str | None = None
    folder: str | None = None
    """Where `woman` holds, since another folder may number its women alike. None for a published set's own names."""
    patient: str = ""
    """Her id in INbreast, CBIS-DDSM or mini-MIAS, where the name is one of theirs."""

    @property
    def published(self) -> bool:
        """Whether the name is a public set's own."""
        return self.woman is not None and self.folder is None


def read_name(name: str) -> NameClues:
    """`name` is a path with forward slashes: a published set's, or one such as "scans/0042_L_CC.png"."""
    path = PurePosixPath(name)
    stem, folder = path.stem if path.suffix.lower() in IMAGE_ENDINGS else path.name, str(path.parent)
    if found := INBREAST.search(name):
        return NameClues(
            ("inbreast", found[1]), SIDES[found[2]], "MLO" if found[3] == "ML" else found[3], patient=found[1]
        )
    if found := CBIS.match(name):
        return NameClues(("cbis", found[3]), SIDES[found[4]], found[5], None if found[2] else found[1], f"P_{found[3]}")
    if found := MIAS.fullmatch(stem):
        number = (int(found[1]) + 1) // 2
        return NameClues(("mias", number), None, "MLO", folder, f"mias-{number:03d}")
    if found := SIDE_AND_VIEW.match(stem):
        return NameClues((found[1], found[4]), SIDES[found[2].upper()], found[3].upper(), folder)
    return NameClues()
