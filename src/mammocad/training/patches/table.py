"""The patch cache: a table of positions and labels over the memory-mapped images, never pixels."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from mammocad.core.code.fingerprint import code_fingerprint
from mammocad.core.compute.parallel import parallel_map
from mammocad.core.errors import UserError
from mammocad.core.mammogram import Mammogram, Sample
from mammocad.core.progress import Progress, silent
from mammocad.core.records import FINDING_KINDS
from mammocad.core.storage import atomic, digest, file_digest
from mammocad.imaging.geometry import rasterise, resample
from mammocad.training.patches.labels import SEEN_BY, is_malignant, is_target
from mammocad.training.settings import PatchSettings

TABLE = "patches.parquet"
FAR_MM = 1000.0
IMAGES_AT_ONCE = 256
"""The table is written in groups of this many images, so memory does not grow with their number."""
SCHEMA = pa.schema(
    {"role": pa.string(), "malignant": pa.bool_()}
    | dict.fromkeys(["x", "y", *(f"{kind}_mm" for kind in FINDING_KINDS)], pa.float32())
    | dict.fromkeys(["key", "version"], pa.string())
)


def row_key(sample: Sample) -> str:
    """Changes with the pixels and with all of the case's truth."""
    return digest(sample.key, repr(sample.case))


def build_patch_table(
    samples: Sequence[Sample], settings: PatchSettings, folder: Path, progress: Progress = silent
) -> None:
    """Write a row for each position, keeping the rows of images that have not changed."""
    version = digest(settings.model_dump_json(), code_fingerprint(__name__))
    wanted = {row_key(sample): sample for sample in samples}
    keys, path = sorted(wanted), folder / TABLE
    kept = _keys(path, version) if path.exists() else set()
    missing = [wanted[key] for key in keys if key not in kept]
    new = parallel_map(partial(image_rows, settings=settings), missing, "patches", progress, prefer="threads")
    with atomic(path) as file, pq.ParquetWriter(file, SCHEMA) as writer:
        for start in range(0, len(keys), IMAGES_AT_ONCE):
            group = keys[start : start + IMAGES_AT_ONCE]
            parts = [next(new) for key in group if key not in kept]
            if old := [key for key in group if key in kept]:
                parts.append(
                    pd.read_parquet(path, filters=[("key", ">=", old[0]), ("key", "<=", old[-1]), ("key", "in", old)])
                )
            table = pd.concat(parts).assign(version=version).sort_values("key", kind="stable")
            writer.write_table(pa.Table.from_pandas(table, SCHEMA, preserve_index=False))
        next(new, None)  # Lets it report the last image.


def read_patch_table(folder: Path, samples: Sequence[Sample]) -> pd.DataFrame:
    """The rows of these samples alone, with `image` as an index into them."""
    wanted = [row_key(sample) for sample in samples]
    table = _read(folder / TABLE, [name for name in SCHEMA.names if name != "version"])
    keys = table["key"].cat
    images = pd.DataFrame({"key": keys.categories.get_indexer(pd.Index(wanted)), "image": range(len(samples))})
    if (images["key"] < 0).any():
        raise UserError(f"{folder}: the patch table is out of date for these images and labels; run `dvc repro`")
    return images.merge(table.assign(key=keys.codes), on="key").drop(columns="key")


def _keys(path: Path, version: str) -> set[str]:
    """The images whose rows still hold: none in a table that another release laid out."""
    if pq.read_schema(path).names != SCHEMA.names:
        return set()
    labels = _read(path, ["key", "version"])
    return set(labels["key"][labels["version"] == version].unique())


def _read(path: Path, columns: list[str]) -> pd.DataFrame:
    """As categories: as texts, these columns would take five times the memory of a row's numbers."""
    return pd.read_parquet(path, columns=columns, read_dictionary=["role", "key", "version"])


def otsu_mask(mammogram: Mammogram) -> NDArray[np.bool_]:
    """Otsu's threshold, with as much background as breast so that it parts those two and not fat from gland."""
    levels = (mammogram.pixels >> 8).astype(np.uint8)
    inside = levels[mammogram.mask]
    threshold, _ = cv2.threshold(np.concatenate([inside, np.zeros_like(inside)]), 0, 255, cv2.THRESH_OTSU)
    above = levels > threshold
    return above if above.any() else mammogram.mask


def image_rows(sample: Sample, settings: PatchSettings) -> pd.DataFrame:
    """One image's positions, a row each.

    `x` and `y` are in mm, `role` is tissue or a lesion's kind, and `<kind>_mm` is the distance to the nearest mark
    that shows at that scale.
    """
    grid = resample(sample.load(), settings.grid_mm)
    # Not seeded by the row's key, or any edit to the imaging code would move every position.
    content = sample.case.content or file_digest(sample.pixels_path)
    generator = np.random.default_rng(int(digest(content), 16) + settings.seed)
    lesions = sample.case.lesions
    masks = [rasterise(lesion.outline, grid.frame, grid.pixels.shape) for lesion in lesions]
    distances = {}
    for kind in FINDING_KINDS:
        outside = ~np.any(
            [np.zeros_like(grid.mask), *(m for m, n in zip(masks, lesions, strict=True) if n.kind in SEEN_BY[kind])], 0
        )
        distances[f"{kind}_mm"] = cv2.distanceTransform(outside.view(np.uint8), cv2.DIST_L2, 3).clip(0, FAR_MM)

    def positions(mask: NDArray[np.bool_], count: int, role: str, malignant: bool) -> pd.DataFrame:
        rows, columns = generator.choice(np.argwhere(mask), count).T
        lengths = {"x": columns + 0.5, "y": rows + 0.5} | {name: far[rows, columns] for name, far in distances.items()}
        in_mm = {name: (length * settings.grid_mm).astype(np.float32) for name, length in lengths.items()}
        return pd.DataFrame({"role": role, "malignant": malignant, **in_mm})

    parts = [positions(otsu_mask(grid), settings.per_image, "tissue", False)]
    parts += [
        positions(mask & grid.mask, settings.per_lesion, lesion.kind, is_malignant(lesion, sample.case))
        for lesion, mask in zip(lesions, masks, strict=True)
        if is_target(lesion) and (mask & grid.mask).any()
    ]
    return pd.concat(parts).assign(key=row_key(sample))
