"""The costly second analysis of a candidate that enters the last stage: its true outline, and features of that."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from mammocad.core.arrays import Floats, Integers, Mask
from mammocad.core.mammogram import Frame
from mammocad.core.records import Polygon
from mammocad.imaging.geometry import trace
from mammocad.models.cascade.candidates.enhancement import Breast
from mammocad.models.cascade.candidates.search import Superpixels
from mammocad.models.cascade.features.chan_vese import chan_vese
from mammocad.models.cascade.features.isocontours import isocontour_features
from mammocad.models.cascade.features.margins import margin_features
from mammocad.models.cascade.settings import CandidateSettings

SIDE = 64
RADIUS = 12
"""Every candidate is looked at in a patch of SIDE pixels, zoomed so that its equivalent radius is this many."""
MIDDLE = (SIDE - 1) / 2
REACH = np.hypot(*(np.indices((SIDE, SIDE)) - MIDDLE)) < 2 * RADIUS
HEAT_SHRINK = 2


@dataclass(frozen=True, eq=False)
class Region:
    """A refined candidate. Its mask starts at (left, top) of the heat map, whose frame this is."""

    scale: int
    left: int
    top: int
    mask: Mask
    frame: Frame
    features: Floats

    @property
    def window(self) -> tuple[slice, slice]:
        rows, columns = self.mask.shape
        return slice(self.top, self.top + rows), slice(self.left, self.left + columns)

    @cached_property
    def outline(self) -> Polygon:
        return trace(self.mask, self.frame, (self.left, self.top))


@dataclass(frozen=True, slots=True)
class Circle:
    """A region's centroid and the radius of a circle of its area, in working pixels from the image's corner."""

    x: float
    y: float
    radius: float

    @classmethod
    def of(cls, mask: Mask, pixel: float, left: float, top: float) -> "Circle":
        moments = cv2.moments(mask.view(np.uint8))
        x, y = (moments[name] / moments["m00"] + 0.5 for name in ("m10", "m01"))
        return cls(left + x * pixel, top + y * pixel, pixel * (moments["m00"] / np.pi) ** 0.5)

    @property
    def pixel(self) -> float:
        return self.radius / RADIUS

    def patch_to(self, shrink: int) -> Floats:
        """The affine map from this circle's patch to the grid of that many working pixels a pixel."""
        zoom = self.pixel / shrink
        x, y = (centre / shrink - 0.5 - MIDDLE * zoom for centre in (self.x, self.y))
        return np.array([[zoom, 0, x], [0, zoom, y]])

    def cut(self, image: Floats | Integers, shrink: int) -> Floats:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(image, self.patch_to(shrink), (SIDE, SIDE), None, flags, cv2.BORDER_REPLICATE))

    def patch(self, breast: Breast) -> Floats:
        shrink = max(level for level in breast.plain.levels if level <= max(1.4 * self.pixel, 1))
        return self.cut(breast.plain.levels[shrink], shrink)


def refine(breast: Breast, superpixels: Superpixels, indices: Integers, settings: CandidateSettings) -> list[Region]:
    """Outline the candidates with these numbers by Chan-Vese, and measure the last stage's features of each."""
    return [_refine(breast, scale, mask, settings.shrink[scale]) for scale, mask in superpixels.masks(indices)]


def _refine(breast: Breast, scale: int, superpixel: Mask, shrink: int) -> Region:
    left, top, width, height = cv2.boundingRect(superpixel.view(np.uint8))
    first = Circle.of(superpixel[top : top + height, left : left + width], shrink, left * shrink, top * shrink)
    start = first.cut(superpixel.view(np.uint8) * np.uint8(255), shrink) > 127
    start[SIDE // 2, SIDE // 2] = True
    patch = first.patch(breast)
    flat = patch - _background_slope(patch)
    mask = chan_vese(np.asarray(cv2.GaussianBlur(flat, (0, 0), 1.0)), start, REACH | start)

    circle = Circle.of(mask, first.pixel, first.x - SIDE / 2 * first.pixel, first.y - SIDE / 2 * first.pixel)
    features = _outline_features(mask, start) | {"refined_radius": np.log(circle.radius * breast.pixel_mm)}
    features |= isocontour_features(np.asarray(cv2.GaussianBlur(patch, (0, 0), 1.5)), mask)
    features |= margin_features(circle.patch(breast), MIDDLE, MIDDLE, RADIUS)
    left, top, placed = _place(mask, first, breast)
    values = np.array(list(features.values()), np.float32)
    return Region(scale, left, top, placed, breast.frame_at(HEAT_SHRINK), values)


_OFFSETS = (np.indices((SIDE, SIDE)) - MIDDLE).astype(np.float32)
_AROUND = _OFFSETS * (REACH & (np.hypot(*_OFFSETS) > 1.3 * RADIUS))
_SLOPES = (_AROUND / (_AROUND[0] ** 2).sum()).reshape(2, -1)


def _background_slope(patch: Floats) -> Floats:
    """The plane through the tissue around the candidate: two flat parts cannot describe a mass on a slope."""
    down, across = _SLOPES @ patch.ravel()
    return down * _OFFSETS[0] + across * _OFFSETS[1]


def _outline_features(mask: Mask, start: Mask) -> dict[str, float]:
    contour = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0][0]
    moments = cv2.moments(mask.view(np.uint8))
    area, start_area = moments["m00"], np.count_nonzero(start)
    spread = moments["mu20"] + moments["mu02"] + 1
    return {
        "refined_circularity": 4 * np.pi * area / (cv2.arcLength(contour, True) + np.pi) ** 2,
        "refined_solidity": (cv2.contourArea(contour) + 1) / (cv2.contourArea(cv2.convexHull(contour)) + 1),
        "refined_elongation": np.hypot(moments["mu20"] - moments["mu02"], 2 * moments["mu11"]) / spread,
        "refined_growth": np.log(area / start_area),
        "refined_agreement": 2 * np.count_nonzero(mask & start) / (area + start_area),
    }


def _place(mask: Mask, circle: Circle, breast: Breast) -> tuple[int, int, Mask]:
    """A patch's mask on the heat map's grid, cropped to its box."""
    rows, columns = breast.plain.levels[HEAT_SHRINK].shape
    transform = circle.patch_to(HEAT_SHRINK)
    start = np.maximum(transform[:, 2], 0).astype(int)
    end = np.minimum(transform @ (SIDE, SIDE, 1) + 1, (columns, rows)).astype(int)
    transform[:, 2] -= start
    cover = cv2.warpAffine(mask.astype(np.float32), transform, (end - start).tolist())
    placed = cover >= min(0.5, cover.max())
    left, top, width, height = cv2.boundingRect(placed.view(np.uint8))
    return int(start[0]) + left, int(start[1]) + top, placed[top : top + height, left : left + width].copy()
