"""The .ics file that describes the films of one DDSM case."""

import re
from dataclasses import dataclass
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.records import ReadHints
from mammocad.imaging.errors import naming

VIEW = re.compile(
    r"^\s*((?:LEFT|RIGHT)_(?:CC|MLO))\s+LINES\s+(\d{1,6})\s+PIXELS_PER_LINE\s+(\d{1,6})"
    r"\s+BITS_PER_PIXEL\s+\d+\s+RESOLUTION\s+(\d{1,4}(?:\.\d+)?)",
    re.MULTILINE | re.ASCII,
)


@dataclass(frozen=True, slots=True)
class Ics:
    """What a DDSM case's .ics file says of its films."""

    views: dict[str, ReadHints]
    """By name, such as LEFT_CC. The digitiser is DBA, HOWTEK-A, HOWTEK-D or LUMISYS."""
    density: str | None


def parse_ics(text: str) -> Ics:
    """Read the text of an .ics file. Raises `UserError` if it names none of DDSM's digitisers."""
    text = text.upper()
    digitiser = _field(text, "DIGITIZER", r"DBA|HOWTEK|LUMISYS")
    if digitiser is None:
        raise UserError("names none of DDSM's digitisers (DBA, HOWTEK, LUMISYS)")
    if digitiser == "HOWTEK":  # Two sites had one, each with its own calibration.
        digitiser += "-D" if _field(text, "FILENAME", "D") else "-A"
    views = {
        name: ReadHints(float(microns) / 1000, digitiser, int(rows), int(columns))
        for name, rows, columns, microns in VIEW.findall(text)
    }
    if not views:
        raise UserError("lists no view with its LINES, PIXELS_PER_LINE, BITS_PER_PIXEL and RESOLUTION")
    return Ics(views, _field(text, "DENSITY", "[1-4]"))


def read_ics(path: Path) -> Ics:
    """As `parse_ics`, with the file's name in its errors."""
    with naming(str(path)):
        return parse_ics(path.read_text(encoding="latin-1"))


def hints_beside(film: Path) -> ReadHints:
    """What its case's .ics says of a film: A_0002_1.RIGHT_CC.LJPEG is RIGHT_CC in A-0002-1.ics."""
    case, *parts = film.name.upper().split(".")
    for path in film.parent.glob("*.[iI][cC][sS]"):
        if path.stem.upper().replace("-", "_") == case:
            return next((hints for view, hints in read_ics(path).views.items() if view in parts), ReadHints())
    return ReadHints()


def _field(text: str, key: str, value: str) -> str | None:
    found = re.search(rf"^[ \t]*{key}[ \t]+({value})", text, re.MULTILINE)
    return found[1] if found else None
