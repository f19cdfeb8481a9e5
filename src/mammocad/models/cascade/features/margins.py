"""How a region's margin looks along rays from its centre: contrast, sharpness, and gradients that point at it."""

from collections.abc import Iterable

import cv2
import numpy as np

from mammocad.core.arrays import Floats

RAYS = 48
STEPS = 30
EDGE = 12
"""The step at which a ray crosses the circle of the region's area."""
BANDS = {"core": slice(1, 7), "inner": slice(7, 11), "edge": slice(11, 15), "near": slice(15, 21), "far": slice(21, 29)}
QUANTILES = {"least": 2, "low": 12, "median": 24, "high": 42}
_BAND_MEANS = np.column_stack([np.isin(np.arange(STEPS), np.arange(STEPS)[band]) for band in BANDS.values()])
_BAND_MEANS = (_BAND_MEANS / _BAND_MEANS.sum(axis=0)).astype(np.float32)
_ANGLES = np.linspace(0, 2 * np.pi, RAYS, endpoint=False)[:, None]
_COS, _SIN = np.cos(_ANGLES).astype(np.float32), np.sin(_ANGLES).astype(np.float32)
_RADII = np.arange(STEPS, dtype=np.float32) / EDGE


def margin_features(image: Floats, x: float, y: float, radius: float) -> dict[str, float]:
    """Of the region with this centre and equivalent radius, in the image's pixels."""
    map_x, map_y = x + radius * _RADII * _COS, y + radius * _RADII * _SIN

    def along_rays(values: Floats) -> Floats:
        return np.asarray(cv2.remap(values, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))

    features: dict[str, float] = {}

    def add(name: str, parts: Iterable[str], values: Floats) -> None:
        features.update(zip((f"{name}_{part}" for part in parts), values.tolist(), strict=True))

    rays = along_rays(image)
    bands = rays @ _BAND_MEANS
    body = float(bands[:, :2].mean())
    spread = float(rays[:, EDGE + 3 :].std()) + 0.005
    quantiles = list(QUANTILES.values())
    add("profile", BANDS, _root(bands.mean(axis=0) - body))
    add("roughness", BANDS, np.log(rays.std(axis=0) @ _BAND_MEANS + 0.003))
    contrast = np.sort(body - bands[:, 3])[quantiles]
    add("contrast", QUANTILES, _root(contrast))
    add("salience", QUANTILES, np.arcsinh(contrast / spread))

    for name, sigma in (("fine", 0.7), ("coarse", 2.0)):
        smooth = cv2.GaussianBlur(image, (0, 0), sigma)
        across, down = (along_rays(np.asarray(cv2.Sobel(smooth, -1, dx, 1 - dx, scale=radius / 8))) for dx in (1, 0))
        inward = -(across * _COS + down * _SIN)
        steepness = np.sqrt(across * across + down * down) + 1e-3
        cosine = inward / steepness
        add(f"{name}_convergence", BANDS, cosine.mean(axis=0) @ _BAND_MEANS)
        add(f"{name}_radial_share", BANDS, (cosine * cosine).mean(axis=0) @ _BAND_MEANS)
        add(f"{name}_steepness", BANDS, np.log(steepness.mean(axis=0) @ _BAND_MEANS))
        add(f"{name}_sharpness", QUANTILES, _root(np.sort(inward[:, 7:19].max(axis=1))[quantiles]))
        add(f"{name}_closure", QUANTILES, np.sort(cosine[:, 6:16].mean(axis=1))[quantiles])
    return features


def _root(values: Floats) -> Floats:
    return np.sign(values) * np.sqrt(np.abs(values))
