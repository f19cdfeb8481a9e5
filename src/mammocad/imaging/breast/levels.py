"""The grey levels that part a breast from the air around it.

The search starts at the darkest grey and rises, so it errs by keeping air and not by losing fat. The skin line is the
first contour that stands still while the threshold doubles. Nothing here takes the bright part for the breast, since
that may be a muscle or an implant.
"""

from dataclasses import astuple, dataclass, replace
from functools import cache

import numpy as np

from mammocad.core.arrays import Mask
from mammocad.imaging.breast.regions import (
    box_share,
    depth_in,
    distance_to,
    filled,
    interior,
    largest_thick_part,
    thick_parts,
)
from mammocad.imaging.breast.thumbnail import Small, otsu_level, texture

# Shares of the step from the air up to the breast.
FAINTEST = 0.004
SKIN = 0.025
SOLID = 0.15

DARKEST = 0.002
"""The share of cells that may lie below the air's grey, as JPEG's ringing and dead pixels do."""
NECK_MM = 12
"""Tape, lettering and film borders are narrower than this, or hang on by less."""
RIM_MM = 14
"""How far a film's faint, fatty rim may reach beyond the solid breast."""
STILL_MM = 3
"""How far a contour may move, on average, and count as standing still."""
RECTANGULAR = 0.95
"""A region that covers this much of its box may be a whole film, breast and air together."""
AIR_LIMIT = 0.07
"""The most that air reaches of its grey times its texture, each as a share of the breast's."""
FOG_TEXTURE = 0.7


@dataclass(frozen=True, slots=True)
class Levels:
    """The grey levels of an image's air and tissue, from which the mask's thresholds follow."""

    air: float
    tissue: float
    lowest: float
    highest: float
    """The thresholds from `lowest` to this all follow the skin line."""
    fog: float = -np.inf
    """Up to this grey, only what lies near brighter tissue is breast."""

    def at(self, share: float) -> float:
        """The grey level at this share of the step from air to tissue."""
        return max(self.lowest, self.air + share * (self.tissue - self.air))

    @property
    def skin(self) -> float:
        return min(self.at(SKIN), self.highest)

    def rescaled(self, offset: float, gain: float) -> "Levels":
        """The levels of the image `gain * (pixels - offset)`."""
        return Levels(*(gain * (level - offset) for level in astuple(self)))


def measure_levels(small: Small, cell_mm: float) -> Levels | None:
    """The levels of a thumbnail with cells of `cell_mm`; None if nothing the size of a breast stands out."""
    if not (levels := _first_still_contour(small, small.ravel(), DARKEST, cell_mm)):
        return None
    # Padding, patches that hide names and halos are darker than the air, so the first contour may enclose air too.
    black = levels.air
    while box_share(film := _enclosed(small, levels, cell_mm)) > RECTANGULAR:
        inner = _first_still_contour(small, small[interior(small > levels.lowest)], 0.05, cell_mm)
        if inner is None or not _is_air(small, film & ~filled(body(small > inner.lowest, cell_mm)), black, inner):
            break
        levels = inner
    return replace(levels, fog=levels.at(SOLID)) if _has_fog(small, levels, cell_mm) else levels


def widest_levels(small: Small, tissue: float) -> Levels:
    """The levels that keep all but the darkest grey."""
    air = float(np.quantile(small, DARKEST, method="lower"))
    least = air + FAINTEST / 4 * (tissue - air)
    return Levels(air, tissue, least, least)


def neck_radius(cell_mm: float) -> float:
    """Half of `NECK_MM`, in cells."""
    return NECK_MM / 2 / cell_mm


def body(bright: Mask, cell_mm: float) -> Mask:
    """The largest bright region, less all that is thin."""
    return largest_thick_part(bright, neck_radius(cell_mm))


def clear_film(small: Small) -> Mask:
    """The cells that are as bright as film which no X-ray reached."""
    return small > 0.1 * small.min() + 0.9 * small.max()


def near_solid(small: Small, level: float, cell_mm: float) -> Mask:
    """The cells within `RIM_MM` of the solid part that is brighter than `level`."""
    return distance_to(body(small > level, cell_mm)) * cell_mm <= RIM_MM


def _first_still_contour(small: Small, values: Small, quantile: float, cell_mm: float) -> Levels | None:
    """Thresholds rise by a factor of √2 from that quantile of `values`. If no contour is still, the stillest serves."""
    floor = float(np.quantile(values, quantile, method="lower"))
    span = float(np.median(values[values >= otsu_level(values)])) - floor
    thresholds = (floor + span * FAINTEST * 2 ** (np.arange(16) / 2)).tolist()

    @cache
    def region(step: int) -> Mask:
        return body(small > thresholds[step], cell_mm)

    def movement_mm(step: int) -> float:
        size, left = (np.count_nonzero(filled(region(index))) for index in (step, step + 2))
        # A breast's skin line is about 2.5 times the root of its area long.
        return (size - left) / (2.5 * size**0.5) * cell_mm if left else np.inf

    def stands_out(step: int) -> bool:
        """Flat air a level or two above the floor has a still contour too, but nothing brighter within it."""
        return bool(region(step).any() and np.median(small[region(step)]) - floor > 4 * (thresholds[step] - floor))

    steps = range(len(thresholds) - 4 if span > 0 else 0)
    first = next((step for step in steps if stands_out(step) and movement_mm(step) <= STILL_MM), None)
    if first is None and (first := min(filter(stands_out, steps), key=movement_mm, default=None)) is None:
        return None
    air = float(np.quantile(values[values <= thresholds[first]], 0.5, method="lower"))
    levels = Levels(air, float(np.median(small[region(first)])), thresholds[first], np.inf)
    last = first + 2
    while last + 1 < len(thresholds) and thresholds[last] < 1.2 * levels.skin and movement_mm(last - 1) <= STILL_MM:
        last += 1
    return replace(levels, highest=thresholds[last])


def _enclosed(small: Small, levels: Levels, cell_mm: float) -> Mask:
    """What the lowest contour encloses: a halo may part breast from air, so every region counts but clear film."""
    above = small > levels.lowest
    return body(above, cell_mm) | thick_parts(above & ~clear_film(small), neck_radius(cell_mm))


def _is_air(small: Small, region: Mask, black: float, levels: Levels) -> bool:
    """Air is dark and plain. Grain may make it less plain and fog less dark, but only tissue is far from both."""
    bright = small > levels.lowest
    core = depth_in(region & ~thick_parts(bright, 2)) > 2  # labels and the region's own edges prove nothing
    if not core.any():
        return True
    contrast = texture(small)
    grey = (np.median(small[core]) - black) / (levels.tissue - black)
    return bool(grey * np.median(contrast[core]) <= AIR_LIMIT * np.median(contrast[interior(bright)]))


def _has_fog(small: Small, levels: Levels, cell_mm: float) -> bool:
    """Whether the outline takes in a faint and plain area far from solid tissue, as a film's uneven air makes it do."""
    breast, solid = body(small > levels.skin, cell_mm), levels.at(SOLID)
    faint = breast & (small <= solid)
    if not (far := faint & ~near_solid(small, solid, cell_mm)).any():
        return False
    contrast = texture(small)
    return bool(np.quantile(contrast[far], 0.25) < FOG_TEXTURE * np.quantile(contrast[interior(breast)], 0.25))
