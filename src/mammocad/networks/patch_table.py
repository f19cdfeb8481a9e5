"""The patch cache: a table of positions and labels over the memory-mapped images, never pixels."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mammocad.core.fingerprint import code_fingerprint
from mammocad.core.mammogram import Mammogram, Sample
from mammocad.core.parallel import parallel_map
from mammocad.core.progress import Progress, silent
from mammocad.core.records import FINDING_KINDS
from mammocad.core.settings.networks import PatchSettings
from mammocad.core.storage import atomic, digest
from mammocad.imaging.geometry import rasterise, resample

TABLE = "patches.parquet"
GRID_MM = 0.56
FAR_MM = 1000.0


def row_key(sample: Sample) -> str:
    return digest(sample.key, repr(sample.case.lesions))


def build_patch_table(
    samples: Sequence[Sample], settings: PatchSettings, folder: Path, progress: Progress = silent
) -> None:
    """Write a row for each position, keeping the rows of images that have not changed."""
    recipe = digest(settings.model_dump_json(), code_fingerprint("networks.patch_table"))
    wanted = {row_key(sample): sample for sample in samples}
    parts = []
    if (folder / TABLE).exists():
        old = pd.read_parquet(folder / TABLE)
        parts.append(old[(old["recipe"] == recipe) & old["key"].isin(list(wanted))])
    kept = set(parts[0]["key"]) if parts else set()
    missing = [sample for key, sample in wanted.items() if key not in kept]
    parts += parallel_map(partial(image_rows, settings=settings), missing, "patches", progress, prefer="threads")
    table = pd.concat(parts).assign(recipe=recipe).sort_values("key", kind="stable")
    with atomic(folder / TABLE) as path:
        table.to_parquet(path, index=False)


def read_patch_table(folder: Path, samples: Sequence[Sample]) -> pd.DataFrame:
    """The rows of these samples alone, with `image` as an index into them."""
    images = pd.DataFrame({"key": [row_key(sample) for sample in samples], "image": range(len(samples))})
    return images.merge(pd.read_parquet(folder / TABLE), on="key").drop(columns=["key", "recipe"])


def otsu_mask(mammogram: Mammogram) -> NDArray[np.bool_]:
    """Otsu's threshold, with as much background as breast so that it parts those two and not fat from gland."""
    levels = (mammogram.pixels >> 8).astype(np.uint8)
    inside = levels[mammogram.mask]
    threshold, _ = cv2.threshold(np.concatenate([inside, np.zeros_like(inside)]), 0, 255, cv2.THRESH_OTSU)
    above = levels > threshold
    return above if above.any() else mammogram.mask


def image_rows(sample: Sample, settings: PatchSettings) -> pd.DataFrame:
    """`role` is tissue or a lesion's kind. `<kind>_mm` is the way to the nearest lesion of that kind."""
    grid = resample(sample.load(), GRID_MM)
    key = row_key(sample)
    generator = np.random.default_rng(int(key, 16))
    lesions = sample.case.lesions
    masks = [rasterise(lesion.outline, grid.frame, grid.pixels.shape) for lesion in lesions]
    distances = {}
    for kind in FINDING_KINDS:
        outside = ~np.any(
            [np.zeros_like(grid.mask), *(m for m, n in zip(masks, lesions, strict=True) if n.kind == kind)], 0
        )
        distances[f"{kind}_mm"] = cv2.distanceTransform(outside.view(np.uint8), cv2.DIST_L2, 3).clip(0, FAR_MM)

    def positions(mask: NDArray[np.bool_], count: int, role: str, malignant: bool) -> pd.DataFrame:
        rows, columns = generator.choice(np.argwhere(mask), count).T
        lengths = {"x": columns + 0.5, "y": rows + 0.5} | {name: far[rows, columns] for name, far in distances.items()}
        in_mm = {name: (length * GRID_MM).astype(np.float32) for name, length in lengths.items()}
        return pd.DataFrame({"role": role, "malignant": malignant, **in_mm})

    parts = [positions(otsu_mask(grid), settings.per_image, "tissue", False)]
    parts += [
        positions(mask & grid.mask, settings.per_lesion, lesion.kind, is_malignant(lesion.malignant, sample))
        for lesion, mask in zip(lesions, masks, strict=True)
        if (mask & grid.mask).any()
    ]
    return pd.concat(parts).assign(key=key)


def is_malignant(label: bool | None, sample: Sample) -> bool:
    """A lesion with no label of its own takes its breast's."""
    return sample.case.malignant if label is None else label
