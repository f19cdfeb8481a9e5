"""One synthetic mammogram. Brightness adds up like thickness; lengths are in millimetres.

Benign and malignant lesions overlap in size and contrast. Normal tissue has lumps, strands, a bright muscle and lone
calcifications for a model to mistake.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from mammocad.core.records import FindingKind, Lesion
from mammocad.datasets.marks.shapes import polygon

Plane = NDArray[np.float32]

PIXEL_MM = 0.2
BITS = 12


@dataclass(frozen=True, slots=True)
class PhantomLesion:
    """What the two views of a lesion share."""

    kind: FindingKind
    malignant: bool
    diameter_mm: float = 14
    depth: float = 0.45
    """From the chest wall (0) to the nipple (1)."""


@dataclass(frozen=True, slots=True, eq=False)
class Phantom:
    """A synthetic mammogram with its lesions."""

    pixels: NDArray[np.uint16]
    """12 bits, dense tissue bright, background 0."""
    lesions: tuple[Lesion, ...]
    pixel_mm: float


def phantom_image(
    seed: int | Sequence[int] = 0,
    lesions: Sequence[PhantomLesion] = (),
    *,
    view: str = "CC",
    density: float = 0.4,
    mirrored: bool = False,
    pixel_mm: float = PIXEL_MM,
    breast_mm: tuple[float, float] = (100, 60),
) -> Phantom:
    """`density` runs from 0 (fatty) to 1. `breast_mm` is height and depth. The chest wall is left unless mirrored."""
    rng = np.random.default_rng(seed)
    height, depth = (length / pixel_mm for length in breast_mm)
    shape = (round(1.16 * height), round(1.3 * depth))
    y = (np.arange(shape[0], dtype=np.float32)[:, None] - shape[0] / 2) / np.float32(height / 2)
    x = np.arange(shape[1], dtype=np.float32)[None, :] / np.float32(depth)
    sag = rng.uniform(0.1, 0.25) if view == "MLO" else rng.uniform(-0.08, 0.08)
    reach = x**2 + (y - sag * x) ** 2
    thickness = np.sqrt(np.sqrt(np.clip(2.5 * (1 - reach), 0, 1)))
    plane = _tissue(rng, reach, density, pixel_mm)
    if view == "MLO":
        plane += 0.2 * np.clip((rng.uniform(0.24, 0.32) - x - 0.26 * (y + 1)) * 40, 0, 1)

    marks = []
    first_side = rng.choice((-1, 1))
    for index, lesion in enumerate(lesions):
        # Lesions take turns on either side of the nipple line, so that two do not cover each other.
        across = first_side * (-1) ** index * rng.uniform(0.2, 0.55) * np.sqrt(1 - lesion.depth**2) + sag * lesion.depth
        centre = np.array([lesion.depth * depth, shape[0] / 2 + across * height / 2])
        draw = _add_mass if lesion.kind == "mass" else _add_cluster
        outline = draw(plane, rng, centre, lesion, pixel_mm)
        if mirrored:
            outline[:, 0] = shape[1] - 1 - outline[:, 0]
        marks.append(Lesion(lesion.kind, "outline", polygon(outline), lesion.malignant))

    plane += 0.008 * rng.standard_normal(shape, np.float32)
    levels = np.clip(plane * thickness * rng.uniform(0.8, 0.95), 0, 1) * (2**BITS - 1)
    return Phantom(np.ascontiguousarray(levels[:, ::-1] if mirrored else levels, np.uint16), tuple(marks), pixel_mm)


def _noise(rng: np.random.Generator, shape: tuple[int, ...], grain: float) -> Plane:
    """Smooth noise whose blobs are about `grain` pixels wide."""
    coarse = rng.standard_normal([int(length / max(grain, 1)) + 2 for length in shape], np.float32)
    return np.asarray(cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC), np.float32)


def _tissue(rng: np.random.Generator, reach: Plane, density: float, pixel_mm: float) -> Plane:
    shape = reach.shape
    # Like real parenchyma, the texture is stronger the coarser it is.
    texture = sum(grain**0.45 * _noise(rng, shape, grain / pixel_mm) for grain in (13, 6, 2.8, 1.3, 0.6)) / np.float32(
        4.5
    )
    gland = np.clip(0.5 + 0.3 * texture + 0.8 * (density - 0.45) - 0.5 * reach**2, 0, 1)
    strands = np.clip(1 - 6 * np.abs(_noise(rng, shape, 5 / pixel_mm)), 0, 1) * np.clip(texture + 0.6, 0, 1)
    plane = np.asarray(0.36 + 0.2 * gland + 0.018 * texture + 0.025 * strands, np.float32)
    for _ in range(rng.integers(0, 4)):
        _add_speck(plane, rng.uniform((0.05, 0.25), (0.55, 0.75)) * shape[::-1], 0.22 / pixel_mm, rng.uniform(0.1, 0.3))
    return plane


def _window(plane: Plane, centre: NDArray[np.float64], reach: float) -> tuple[Plane, Plane, Plane]:
    """A writable square around a point, and its pixels' x and y from that point."""
    left, top = np.maximum(centre - reach, 0).astype(int)
    right, bottom = (centre + reach + 2).astype(int)
    window = plane[top:bottom, left:right]
    offsets = np.indices(window.shape, np.float32)
    return window, offsets[1] + np.float32(left - centre[0]), offsets[0] + np.float32(top - centre[1])


def _add_speck(plane: Plane, centre: NDArray[np.float64], sigma: float, contrast: float) -> None:
    sigma = max(sigma, 0.5)
    window, x, y = _window(plane, centre, 3 * sigma)
    window += contrast * np.exp(-(x**2 + y**2) / (2 * sigma**2))


def _add_mass(
    plane: Plane, rng: np.random.Generator, centre: NDArray[np.float64], mass: PhantomLesion, pixel_mm: float
) -> NDArray[np.float64]:
    """Benign: a smooth oval with a sharp edge. Malignant: lobed, denser, with a blurred edge and spicules."""
    angles = np.linspace(-np.pi, np.pi, 64, endpoint=False)
    lobes = {2: 0.12, 3: 0.1, 5: 0.08, 7: 0.06} if mass.malignant else {2: 0.1, 3: 0.015}
    wobble = sum(size * rng.uniform(0.5, 1.2) * np.cos(n * angles + rng.uniform(0, 7)) for n, size in lobes.items())
    radius = mass.diameter_mm / 2 / pixel_mm
    edge = radius * (1 + np.asarray(wobble))
    window, x, y = _window(plane, centre, 2.2 * radius)
    bearing = np.arctan2(y, x)
    distance = np.hypot(x, y) / np.interp(bearing, angles, edge, period=2 * np.pi)
    softness = 0.3 if mass.malignant else 0.14
    body = np.clip((1 - distance) / softness + 0.5, 0, 1) * (1 - 0.3 * np.minimum(distance, 1) ** 2)
    contrast = rng.uniform(0.14, 0.25) if mass.malignant else rng.uniform(0.11, 0.2)
    for direction in rng.uniform(-np.pi, np.pi, rng.integers(9, 16) if mass.malignant else 0):
        along, across = x * np.cos(direction) + y * np.sin(direction), y * np.cos(direction) - x * np.sin(direction)
        taper = np.clip(1.5 - 1.5 * along / (radius * rng.uniform(1.6, 2.2)), 0, 0.6) * (along > 0)
        body = np.maximum(body, taper * np.exp(-((across * pixel_mm / 0.45) ** 2)))
    window += contrast * body
    return centre + edge[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])


def _add_cluster(
    plane: Plane, rng: np.random.Generator, centre: NDArray[np.float64], cluster: PhantomLesion, pixel_mm: float
) -> NDArray[np.float64]:
    """Benign: a few coarse, round specks. Malignant: many fine ones, some drawn out into rods."""
    count = rng.integers(18, 32) if cluster.malignant else rng.integers(5, 10)
    turns = np.exp(2j * np.pi * rng.uniform(size=count))
    spread = np.sqrt(rng.uniform(size=count)) * cluster.diameter_mm / 2 / pixel_mm
    specks = centre + spread[:, None] * np.column_stack([turns.real, turns.imag])
    for speck in specks:
        sigma = (rng.uniform(0.12, 0.22) if cluster.malignant else rng.uniform(0.26, 0.42)) / pixel_mm
        _add_speck(plane, speck, sigma, rng.uniform(0.16, 0.32))
        if cluster.malignant and rng.uniform() < 0.4:
            _add_speck(plane, speck + rng.normal(0, 0.25 / pixel_mm, 2), sigma, rng.uniform(0.1, 0.2))
    margin = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)]) * 1.2 / pixel_mm
    return cv2.convexHull((specks[:, None] + margin).reshape(-1, 2).astype(np.float32))[:, 0].astype(np.float64)
