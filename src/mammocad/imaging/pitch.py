"""The likely pixel size of a picture that states none.

It follows from the picture's size alone, never from the breast, so that views of one size get one estimate.
"""

import math

DETECTORS = {  # (short side, long side): mm
    (2560, 3328): 0.07,  # Hologic, and INbreast
    (3328, 4096): 0.07,
    (3328, 4084): 0.07,
    (1914, 2294): 0.094,  # GE
    (2394, 3062): 0.094,
    (2394, 2850): 0.094,
    (2082, 2800): 0.085,  # Siemens
    (2082, 2776): 0.085,
    (2800, 3518): 0.085,
    (2016, 2816): 0.085,  # Planmed
    (2012, 2812): 0.085,
    (2812, 3580): 0.083,
    (2816, 3584): 0.083,
    (3540, 4740): 0.05,  # Fujifilm
    (4728, 5928): 0.05,
    (4915, 5355): 0.05,  # Philips
}
MIAS_SIZE, MIAS_MM = (1024, 1024), 0.2
DDSM_MM = 0.046
"""Within 10% of each of DDSM's digitisers, which have 0.042 to 0.05 mm."""
HALF_DDSM_MM = 0.1
DDSM_LENGTHS = range(3600, 7500)
HALF_DDSM_LENGTHS = range(1900, 3600)
FINE_LENGTHS = range(4650, 7500)
"""Longer than any detector of 0.07 mm with a margin, so a film or a detector of 0.05 mm, whatever its shape."""
FILM_ASPECT = 1.35
USUAL_PITCHES = (0.035, 0.05, 0.07, 0.1, 0.14, 0.2, 0.28, 0.4, 0.56, 0.8, 1.12, 1.6)
USUAL_LENGTH_MM = 275


def estimate_pixel_mm(rows: int, columns: int) -> float:
    """A known detector's or film digitiser's pitch, else the usual pitch that gives the most likely length.

    Rounding to a usual pitch keeps the estimate when an export has gained or lost a margin.
    """
    short, long = sorted((rows, columns))
    is_narrow = long > FILM_ASPECT * short
    if (short, long) == MIAS_SIZE:
        return MIAS_MM
    if whole := _detector_pitch(short, long, 0.005, 0.005):
        return whole
    if long in FINE_LENGTHS:
        return DDSM_MM
    if one_side_changed := _detector_pitch(short, long, 0.15, 0) or _detector_pitch(short, long, 0, 0.15):
        return one_side_changed
    if is_narrow and long in DDSM_LENGTHS:
        return DDSM_MM
    if cut_to_breast := _detector_pitch(short, long, 1, 0):
        return cut_to_breast
    if is_narrow and long in HALF_DDSM_LENGTHS:
        return HALF_DDSM_MM
    return min(USUAL_PITCHES, key=lambda pitch: abs(math.log(pitch * long / USUAL_LENGTH_MM)))


def _detector_pitch(short: int, long: int, short_tolerance: float, long_tolerance: float) -> float | None:
    """That of a detector whose sides differ from these by no more than those shares."""
    for (own_short, own_long), pitch in DETECTORS.items():
        if abs(short / own_short - 1) <= short_tolerance and abs(long / own_long - 1) <= long_tolerance:
            return pitch
    return None
