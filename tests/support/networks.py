"""Small prepared cohorts made from arrays alone, so that the network tests run on a bare GPU machine."""

from dataclasses import replace

import cv2
import numpy as np

from mammocad.core.mammogram import Acquisition, Frame, Sample
from mammocad.core.records import Case, Lesion
from mammocad.training.patches.table import build_patch_table
from mammocad.training.settings import PatchSettings

ROWS, COLUMNS, PIXEL_MM = 320, 224, 0.25


def disc(x, y, radius):
    return tuple((x + radius * np.cos(a), y + radius * np.sin(a)) for a in np.linspace(0, 2 * np.pi, 24))


def sample(folder, index, marks=True):
    """Every second patient has a bright malignant disc. The file is a mirror image of the array."""
    rng = np.random.default_rng(index)
    y, x = np.mgrid[:ROWS, :COLUMNS]
    pixels = 25000 + 30000 * cv2.GaussianBlur(rng.normal(size=(ROWS, COLUMNS)), (0, 0), 3)
    frame = Frame(COLUMNS + 39, 10, -1, 1, COLUMNS + 40, ROWS + 20)
    lesions = ()
    if index % 2:
        centre = rng.uniform((40, 100), (130, 220))
        pixels += 22000 * cv2.GaussianBlur(1.0 * (np.hypot(x - centre[0], y - centre[1]) < 24), (0, 0), 2)
        lesions = (Lesion("mass", "outline", disc(*frame.to_file(centre).tolist(), 24), True),)
    breast = np.hypot(x / COLUMNS, 2 * y / ROWS - 1) < 1
    path = folder / f"image{index}.npy"
    np.save(path, (pixels.clip(1, 65535) * breast).astype(np.uint16))
    truth = {"lesions": lesions, "annotated": ("mass",)} if marks else {}
    case = Case("phantom", f"image{index}", f"patient{index}", path.name, bool(index % 2), **truth)
    return Sample(case, path, PIXEL_MM, frame, Acquisition(PIXEL_MM, "test"))


def with_truth(sample, **changes):
    return replace(sample, case=replace(sample.case, **changes))


def cohort(folder, count=20, marks=True):
    """Samples, with their patch table written to `folder`."""
    samples = [sample(folder, index, marks) for index in range(count)]
    build_patch_table(samples, PatchSettings(), folder)
    return samples
