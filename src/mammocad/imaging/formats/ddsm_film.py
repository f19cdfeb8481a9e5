"""A DDSM film: its digitiser's grey levels as optical density."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from mammocad.core.errors import UserError
from mammocad.core.records import ReadHints
from mammocad.imaging.decoded import Grey, Header, stretched
from mammocad.imaging.formats.ics import hints_beside
from mammocad.imaging.formats.ljpeg_header import parse_scan
from mammocad.imaging.formats.source import Source
from mammocad.imaging.spacing import checked_spacing

CLEAREST, DARKEST = 0.05, 3.0
OPTICAL_DENSITY: dict[str, Callable[[NDArray[np.float64]], NDArray[np.float64]]] = {
    "DBA": lambda grey: (np.log10(np.clip(grey, 4, 64064)) - 4.80662) / -1.07553,
    "HOWTEK-A": lambda grey: 3.789 - 0.00094568 * grey,
    "HOWTEK-D": lambda grey: 3.96604095 - 0.00099055808 * grey,
    "LUMISYS": lambda grey: (grey - 4096.99) / -1009.01,
}


def film_hints(source: Source, hints: ReadHints) -> ReadHints:
    """The hints as given if they name a digitiser, else those of the .ics file beside the film."""
    return hints_beside(source.origin) if hints.digitiser is None and isinstance(source.origin, Path) else hints


def film_header(source: Source, hints: ReadHints) -> Header:
    """The size is the .ics file's, since some films' own headers have width and height swapped."""
    scan = parse_scan(source.content())
    rows, columns = hints.rows or scan.rows, hints.columns or scan.columns
    if sorted((rows, columns)) != sorted((scan.rows, scan.columns)):
        raise UserError(f"has {scan.columns} × {scan.rows} pixels, but its .ics file says {columns} × {rows}")
    return Header(rows, columns, spacing=checked_spacing(hints.pixel_mm, "data set") if hints.pixel_mm else None)


def decode_film(source: Source, header: Header, digitiser: str | None) -> Grey:
    """A DDSM film's pixels, through its digitiser's calibration to optical density."""
    from mammocad.imaging.formats.ljpeg import decode_rows  # numba is slow to import

    if digitiser not in OPTICAL_DENSITY:
        raise UserError("is a DDSM film, which needs its case's .ics file beside it to name the digitiser")
    content = source.content()
    scan = parse_scan(content)
    grey = decode_rows(content, scan)
    if len(grey) < scan.rows:
        raise UserError(f"is damaged or cut short after {len(grey)} of {scan.rows} rows")
    table = stretched(OPTICAL_DENSITY[digitiser](np.arange(65536.0)), DARKEST, CLEAREST)
    return table[grey].reshape(header.rows, header.columns)
