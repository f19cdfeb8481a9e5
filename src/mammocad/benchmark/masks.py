"""Breast masks on a real data set, against a plain threshold and against the set's own marks.

python -m mammocad.benchmark.masks PATH [--out worst.png]
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import typer
from numpy.typing import NDArray
from scipy import ndimage

from mammocad.core.arrays import Mask
from mammocad.core.compute.parallel import parallel_map
from mammocad.core.errors import UserError
from mammocad.core.grouping import grouped
from mammocad.core.mammogram import Frame
from mammocad.core.records import Case
from mammocad.core.settings.prepare import PrepareSettings
from mammocad.datasets.layouts import read_dataset
from mammocad.imaging.geometry import rasterise
from mammocad.imaging.read import decode_image, read_mammogram

SETTINGS = PrepareSettings(pixel_mm=0.5)
TILE = 180
Image = NDArray[Any]
CURVES: dict[str, Callable[[Image], Image]] = {
    "gamma 0.5": np.sqrt,
    "gamma 2": np.square,
    "sigmoid": lambda grey: np.tanh(4 * grey - 2),
    "logarithm": lambda grey: np.log1p(20 * grey),
    "narrow window": lambda grey: np.clip(grey, 0.05, 0.8),
}


@dataclass(frozen=True, slots=True)
class MaskCheck:
    """How the mask did on one form of one image."""

    form: str
    refused: bool
    kept: float
    """The share of the reference, or of the worst-kept lesion, that lies inside the mask."""
    wrong_side: bool
    tile: Image


def check_set(path: Path, out: Path | None = None) -> None:
    """A set without marks is held to a threshold, and one with marks to its lesions. --out shows the worst fifty."""
    dataset = read_dataset(path)
    marked = [case for case in dataset.cases if case.lesions]
    job = partial(_against_lesions if marked else _against_threshold, dataset.root)
    checks = [check for group in parallel_map(job, marked or dataset.cases, "Masks") for check in group]
    for form, rows in grouped(checks, lambda check: check.form).items():
        kept = np.array([row.kept for row in rows])
        print(
            f"{form}: {len(rows)} images, {sum(row.refused for row in rows)} refused, "
            f"{sum(row.wrong_side for row in rows)} turned wrongly, {(kept < 0.85).sum()} keep under 85%, "
            f"{(kept < 0.5).sum()} under half, the least {kept.min():.0%}"
        )
    if out:
        worst = [check.tile for check in sorted(checks, key=lambda check: check.kept - check.wrong_side)[:50]]
        worst += [np.zeros_like(worst[0])] * (-len(worst) % 10)
        out.write_bytes(cv2.imencode(".png", np.vstack(np.split(np.hstack(worst), len(worst) // 10, 1)))[1].tobytes())


def _against_threshold(root: Path, case: Case) -> list[MaskCheck]:
    """For 8-bit digital pictures: the breast is the largest thing that differs from the commonest grey of the edges."""
    pixels = _grey((root / case.path).read_bytes())
    air = np.bincount(np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])).argmax()
    labels, _ = ndimage.label(ndimage.binary_opening(abs(pixels.astype(int) - air) > 8, iterations=len(pixels) // 80))
    breast = labels == 1 + np.bincount(labels.ravel())[1:].argmax()
    is_right = bool(np.nonzero(breast)[1].mean() > breast.shape[1] / 2)
    enlarged = cv2.imencode(".jpg", cv2.resize(pixels, (640, 640), interpolation=cv2.INTER_CUBIC))[1].tobytes()
    box = ndimage.find_objects(breast.astype(int))[0]
    large = cv2.resize(breast.astype(np.uint8), (640, 640), interpolation=cv2.INTER_NEAREST) > 0
    return [
        _check("as given", _png(pixels), None, [breast], is_right),
        _check("640-pixel JPEG", enlarged, None, [large], is_right),
        _check("cropped", _png(pixels[box]), 275 / len(pixels), [breast[box]], is_right),
    ]


def _against_lesions(root: Path, case: Case) -> list[MaskCheck]:
    """The chest wall must stay where it was found without a curve."""
    plain = read_mammogram(root / case.path, SETTINGS, case.hints)
    pixels = decode_image(root / case.path, case.hints).pixels
    step = max(1, int(0.3 / plain.acquisition.pixel_mm))
    pixels = pixels[::step, ::step]
    frame = Frame(0, 0, step, step, plain.frame.file_columns, plain.frame.file_rows)
    lesions = [rasterise(lesion.outline, frame, pixels.shape) & (pixels > 0) for lesion in case.lesions]
    check = partial(_check, pixel_mm=step * plain.acquisition.pixel_mm, wanted=lesions, is_right=plain.frame.step_x < 0)
    checks = [check("as given", _png(pixels))]
    for name, curve in CURVES.items():
        table = curve(np.linspace(0, 1, int(pixels.max()) + 1))
        table = np.rint((table - table.min()) / np.ptp(table) * np.iinfo(pixels.dtype).max).astype(pixels.dtype)
        checks.append(check(name, _png(table[pixels])))
    return checks


def _grey(content: bytes) -> Image:
    return np.asarray(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_GRAYSCALE))


def _png(pixels: Image) -> bytes:
    return cv2.imencode(".png", pixels)[1].tobytes()


def _check(form: str, content: bytes, pixel_mm: float | None, wanted: list[Mask], is_right: bool) -> MaskCheck:
    pixels = _grey(content)
    refusal = MaskCheck(form, True, 0, False, cv2.cvtColor(cv2.resize(pixels, (TILE, TILE)), cv2.COLOR_GRAY2BGR))
    try:
        mammogram = read_mammogram(content, SETTINGS, pixel_mm=pixel_mm)
    except UserError:
        return refusal
    frame = mammogram.frame
    to_file = np.array([[frame.step_x, 0, frame.origin_x], [0, frame.step_y, frame.origin_y]], float)
    mask = cv2.warpAffine(mammogram.mask.astype(np.uint8), to_file, pixels.shape[::-1], flags=cv2.INTER_NEAREST)
    outlines, _ = cv2.findContours(cv2.resize(mask, (TILE, TILE)), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    cv2.drawContours(refusal.tile, outlines, -1, (0, 0, 255))
    kept = min((float(mask[region].mean()) for region in wanted if region.any()), default=1)
    return replace(refusal, refused=False, kept=kept, wrong_side=(frame.step_x < 0) != is_right)


if __name__ == "__main__":
    typer.run(check_set)
