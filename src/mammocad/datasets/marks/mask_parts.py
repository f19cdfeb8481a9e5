"""Which pixels of a mask are which lesion.

A mask is crisp, and then every value but the background's is a lesion, or its edges are graded by antialiasing,
resizing or JPEG, and then a lesion ends where it has fallen to half its height.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage.measure import label

from mammocad.core.arrays import Mask
from mammocad.core.errors import UserError

Array = NDArray[Any]

FAINT = 1 / 8
"""In a graded mask, less than this share of the greatest height is noise, unless it is a plateau."""
RINGING_REACH = 24
"""Pixels. JPEG rings within its blocks of 16, and a little beyond when the colours are enlarged again."""
PLATEAU = 9
"""Pixels: wider than a JPEG block's brightness, so only a lesion's inside is this flat."""
MOST_SHADED = 0.02
MOST_PARTS = 5000
NOT_A_MASK = "is a picture in shades of grey, not a mask"


def mask_contours(pixels: Array, lossy: bool = False) -> list[Array]:
    """The (x, y) chain around each lesion. `pixels` is rows × columns × channels, of any type; a fourth is alpha."""
    planes = _planes(pixels)
    background = _commonest(planes)
    differs = np.any([plane != value for plane, value in zip(planes, background, strict=True)], axis=0)
    if not differs.any():
        return []
    left, top, width, height = cv2.boundingRect(differs.view(np.uint8))
    window = np.s_[max(top - 1, 0) : top + height + 1, max(left - 1, 0) : left + width + 1]
    planes = [plane[window].astype(np.result_type(plane, np.float32)) for plane in planes]
    heights = np.max([abs(plane - value) for plane, value in zip(planes, background, strict=True)], axis=0)
    if len(planes) == 4 and background[3] == 0:
        # On a transparent layer, opacity says where the paint is, and its colour which lesion.
        heights, planes = planes[3], planes[:3]
    shaded = (heights > FAINT * heights.max()) & (heights < (1 - FAINT) * heights.max()) & ~_flat(heights, 3)
    if _eroded(shaded, 3).sum() > MOST_SHADED * differs.size:
        raise UserError(NOT_A_MASK)
    marked, cores = _marked(heights, _colours(planes, heights > 0), lossy)
    parts, count = ndimage.label(marked, np.ones((3, 3)))
    if count > MOST_PARTS:
        raise UserError(NOT_A_MASK)
    tolerance = FAINT * heights.max() if lossy else 0
    return [
        chain + np.array([window[1].start + box[1].start, window[0].start + box[0].start])
        for number, box in enumerate(ndimage.find_objects(parts), 1)
        for chain in _split(parts[box] == number, cores[box], [plane[box] for plane in planes], tolerance)
    ]


def _planes(pixels: Array) -> list[Array]:
    planes = list(np.moveaxis(np.nan_to_num(pixels), 2, 0))
    if len(planes) == 4 and planes[3].min() != planes[3].max():
        return [plane * (planes[3] > 0) for plane in planes]  # editors leave any colour under a transparent pixel
    return planes[:3]


def _commonest(planes: list[Array]) -> list[float]:
    step = max(1, min(planes[0].shape) // 100)
    samples = [plane[::step, ::step].ravel() for plane in planes]
    numbers = _numbered(samples)
    index = np.argmax(numbers == np.bincount(numbers).argmax())
    return [sample[index] for sample in samples]


def _numbered(planes: list[Array]) -> Array:
    """A number from 1 for each colour."""
    numbers = np.zeros(planes[0].shape, np.int64)
    for plane in planes:
        values, ranks = np.unique(plane, return_inverse=True)
        numbers = np.unique(numbers * len(values) + ranks, return_inverse=True)[1] if numbers.any() else ranks
    return numbers + 1


def _colours(planes: list[Array], painted: Mask) -> Array:
    colours = np.zeros(painted.shape, np.float32)
    colours[painted] = _numbered([plane[painted] for plane in planes])
    return colours


def _marked(heights: Array, colours: Array, lossy: bool) -> tuple[Mask, Mask]:
    """The lesions' pixels, and those among them whose colour is surely their lesion's own."""
    painted = heights > 0
    if not lossy and not _is_graded(heights):
        regions = label(colours.astype(np.int32))
        return painted, np.isin(regions, regions[painted & _flat(colours, 3)])
    clear = heights >= FAINT * heights.max()
    plateaus = _dilated(_flat(heights, PLATEAU) & _flat(colours, PLATEAU) & (clear if lossy else painted), PLATEAU)
    nearby = cv2.dilate(heights, np.ones((2 * RINGING_REACH + 1,) * 2, np.uint8))
    return plateaus | (clear & (2 * heights >= nearby)), plateaus


def _is_graded(heights: Array) -> bool:
    """Graded edges fall into many slivers of one value each, beside other values."""
    regions, count = label(_colours([heights], heights > 0).astype(np.int32), return_num=True)
    solid = regions[(heights > 0) & _flat(heights, 3)]
    highest = cv2.dilate(heights, np.ones((3, 3), np.uint8))
    slivers = np.setdiff1d(regions[(heights > 0) & (highest > heights)], solid)
    return 2 * len(slivers) > count


def _split(part: Mask, cores: Mask, planes: list[Array], tolerance: float) -> list[Array]:
    """Lesions that touch differ in colour. A pixel outside the cores belongs to the nearest."""
    cores = cores & part
    owners = np.zeros(part.shape, np.int32)
    while (free := cores & (owners == 0)).any():
        first = np.unravel_index(free.argmax(), free.shape)
        alike = np.all([abs(plane - plane[first]) <= tolerance for plane in planes], axis=0)
        owners[free & alike] = owners.max() + 1
        if owners.max() > MOST_PARTS:
            raise UserError(NOT_A_MASK)
    if owners.max() < 2:
        return _chains(part)
    nearest = ndimage.distance_transform_edt(~cores, return_distances=False, return_indices=True)
    owners = owners[tuple(nearest)] * part
    chains = [chain for owner in range(1, owners.max() + 1) for chain in _chains(owners == owner)]
    return _without_borders([chain for chain in chains if len(chain) > 2], owners)


def _without_borders(chains: list[Array], owners: Array) -> list[Array]:
    """A line of another colour around one lesion is a part of it, and around several is none."""
    spare = set()
    starts = np.array([chain[0, 0] for chain in chains])
    for index, chain in enumerate(chains):
        inside = cv2.fillPoly(np.zeros(owners.shape, np.uint8), [chain], (1,)) > 0
        enclosed = set(np.flatnonzero(inside[starts[:, 1], starts[:, 0]]).tolist()) - {index}
        if enclosed and np.mean(owners[inside] == owners[starts[index, 1], starts[index, 0]]) < 0.5:
            spare |= enclosed if len(enclosed) == 1 else {index}
    return [chain for index, chain in enumerate(chains) if index not in spare]


def _chains(mask: Mask) -> list[Array]:
    return list(cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0])


def _flat(values: Array, width: int) -> Mask:
    square = np.ones((width, width), np.uint8)
    return cv2.morphologyEx(values, cv2.MORPH_GRADIENT, square) == 0


def _eroded(mask: Mask, width: int) -> Mask:
    return cv2.erode(mask.view(np.uint8), np.ones((width, width), np.uint8)) > 0


def _dilated(mask: Mask, width: int) -> Mask:
    return ~_eroded(~mask, width)
