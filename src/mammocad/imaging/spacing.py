"""The size of a file's pixels, from the best source at hand."""

import math

from mammocad.core.errors import UserError
from mammocad.imaging.limits import MAX_PIXEL_MM, MIN_PIXEL_MM
from mammocad.imaging.picture import Header, Spacing

KNOWN_SIZES = {
    (2560, 3328): 0.07,  # Hologic, and INbreast
    (3328, 4096): 0.07,
    (3328, 4084): 0.07,
    (1914, 2294): 0.1,  # GE
    (2394, 3062): 0.1,
    (2394, 2850): 0.1,
    (2082, 2800): 0.085,  # Siemens
    (2800, 3518): 0.085,
    (2016, 2816): 0.085,  # Planmed
    (2812, 3580): 0.083,
    (3540, 4740): 0.05,  # Fujifilm
    (4728, 5928): 0.05,
    (4915, 5355): 0.05,  # Philips
    (1024, 1024): 0.2,  # mini-MIAS
}
USUAL_PITCHES = (0.035, 0.05, 0.07, 0.1, 0.14, 0.2, 0.28, 0.4, 0.56, 0.8, 1.12, 1.6)
DETECTOR_LENGTH_MM = 275
FILM_LENGTH_MM = 255
FILM_ASPECT = 1.45


def choose_spacing(header: Header, given_mm: float | None, data_set_mm: float | None) -> Spacing:
    if given_mm is not None:
        return checked_spacing(given_mm, "given")
    if header.spacing:
        return header.spacing
    if data_set_mm is not None:
        return checked_spacing(data_set_mm, "data set")
    return checked_spacing(estimate_pixel_mm(header.rows, header.columns), "estimated from size")


def estimate_pixel_mm(rows: int, columns: int) -> float:
    """A known detector's pitch, else the usual pitch that gives the most likely length.

    Rounding to a usual pitch keeps the estimate when an export has gained or lost a margin.
    """
    short, long = sorted((rows, columns))
    if known := KNOWN_SIZES.get((short, long)):
        return known
    length_mm = FILM_LENGTH_MM if long > FILM_ASPECT * short else DETECTOR_LENGTH_MM
    return min(USUAL_PITCHES, key=lambda pitch: abs(math.log(pitch * long / length_mm)))


def checked_spacing(mm: float, source: str) -> Spacing:
    if not MIN_PIXEL_MM <= mm <= MAX_PIXEL_MM:
        raise UserError(f"a pixel size of {mm:g} mm is outside {MIN_PIXEL_MM:g} to {MAX_PIXEL_MM:g} mm")
    return Spacing(mm, mm, source)
