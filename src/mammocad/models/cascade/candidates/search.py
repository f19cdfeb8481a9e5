"""From a breast to its candidate masses, with the features that every stage sees."""

from dataclasses import dataclass

import cv2
import numpy as np

from mammocad.core.arrays import Floats, Integers, Mask
from mammocad.models.cascade.candidates.enhancement import Breast, equalise
from mammocad.models.cascade.candidates.sifting import sift
from mammocad.models.cascade.candidates.superpixels import bright_regions, slic
from mammocad.models.cascade.features.rings import zone_means
from mammocad.models.cascade.features.shape import shape_features
from mammocad.models.cascade.features.texture import glcm_features, histogram_features
from mammocad.models.cascade.settings import CandidateSettings

DARK = 0.02
"""Added to the divisor of a ratio, which would otherwise be noise in dark regions."""


@dataclass(frozen=True, slots=True, eq=False)
class Superpixels:
    """A label image a scale, in which regions count from 1. Candidates are numbered through the scales from 0."""

    labels: tuple[Integers, ...]

    @property
    def counts(self) -> list[int]:
        return [int(labels.max()) for labels in self.labels]

    def masks(self, indices: Integers) -> list[tuple[int, Mask]]:
        """The scale of each of these candidates, and its mask on that scale's grid."""
        starts = np.cumsum([0, *self.counts])
        scales = np.searchsorted(starts, indices, side="right") - 1
        numbers = (indices - starts[scales] + 1).tolist()
        return [(scale, self.labels[scale] == number) for scale, number in zip(scales.tolist(), numbers, strict=True)]


def find_candidates(breast: Breast, settings: CandidateSettings) -> tuple[Superpixels, Floats]:
    """The pruned superpixels of all scales, and a row of features for each."""
    labels, tables = zip(*describe_scales(breast, settings), strict=True)
    features = np.vstack([np.column_stack(list(table.values())) for table in tables])
    return Superpixels(labels), features.astype(np.float32)


def describe_scales(breast: Breast, settings: CandidateSettings) -> list[tuple[Integers, dict[str, Floats]]]:
    """Each scale's label image and its features by name."""
    equalised = equalise(breast, settings)
    scales = []
    for scale, shrink in enumerate(settings.shrink):
        pixel_mm = settings.pixel_mm * shrink
        plain, clahe, inside = breast.plain.levels[shrink], equalised.levels[shrink], breast.cover.levels[shrink] > 0.5
        short, long = (length / pixel_mm for length in settings.line_mm[scale : scale + 2])
        response, least = sift(clahe, short, long, settings.angles)
        sifted = response / max(float(response.max()), 1e-6)

        step = max(settings.superpixel_mm[scale] / pixel_mm, 2)
        smooth = np.asarray(cv2.GaussianBlur(sifted, (0, 0), settings.smoothing_mm[scale] / pixel_mm), np.float32)
        clusters = slic(smooth, step, settings.compactness[scale])
        labels = bright_regions(clusters, inside, sifted, step, settings.prune_mm2[scale] / pixel_mm**2)

        table = shape_features(labels, pixel_mm)
        table["scale"] = np.full_like(table["area"], scale)
        table |= histogram_features(labels, clahe)
        table |= {f"sifted_{name}": values for name, values in histogram_features(labels, sifted).items()}
        table |= glcm_features(labels, clahe, max(1, round(settings.texture_mm / pixel_mm)))
        images = {"plain": plain, "clahe": clahe, "sifted": sifted, "response": response, "least": least}
        table |= _surroundings(labels, inside, images, settings.ring_mm[scale] / pixel_mm, pixel_mm)
        scales.append((labels, table))
    return scales


def _surroundings(
    labels: Integers, inside: Mask, images: dict[str, Floats], ring: float, pixel_mm: float
) -> dict[str, Floats]:
    """How regions stand out from what is around them, and where in the breast they lie."""
    rows, columns = inside.shape
    y, x = np.indices((rows, columns), np.float32)
    skin = cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 3)
    images = images | {"skin": np.minimum(skin, columns, dtype=np.float32), "x": x, "y": y}
    stack = np.asarray(cv2.merge(list(images.values())), np.float32)
    whole, core, rim, outer = (
        dict(zip(images, zone.T, strict=True)) for zone in zone_means(labels, inside, stack, ring)
    )
    table = {}
    for name in ("plain", "clahe", "sifted"):
        table[f"{name}_core_ratio"] = (core[name] - rim[name]) / (core[name] + DARK)
        table[f"{name}_rim_ratio"] = (rim[name] - outer[name]) / (rim[name] + DARK)
    for name in ("plain", "response", "least"):
        step = whole[name] - outer[name]
        table[f"{name}_level"] = np.sqrt(whole[name])
        table[f"{name}_step"] = np.sign(step) * np.sqrt(np.abs(step))
    return table | {
        "isotropy": whole["least"] / (whole["response"] + 1e-4),
        "skin_distance": np.sqrt(whole["skin"] * pixel_mm),
        "chest_distance": np.sqrt(whole["x"] * pixel_mm),
        "height": np.abs(whole["y"] / rows - 0.5),
    }
