"""Which candidates are masses, by their Dice with the truth."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mammocad.core.arrays import Floats, Mask
from mammocad.core.mammogram import Frame
from mammocad.core.records import Lesion
from mammocad.imaging.geometry import rasterise
from mammocad.models.cascade.candidates.search import Superpixels

COVERED_DICE = 0.45
"""The paper counts a mass as extracted above this Dice."""
FALLBACK_DICE = 0.2
"""A mass's best candidate is positive down to this Dice, so that loose circles and boxes teach too."""
TOUCHING = 0.1


@dataclass(frozen=True, slots=True, eq=False)
class Overlaps:
    """Candidates × masses."""

    dice: Floats
    shared: Floats
    """The common area as a part of the smaller of the two."""

    def masses_found(self, dice: float) -> Mask:
        """Candidates × masses: whether the candidate is a positive example of the mass."""
        best = self.dice == self.dice.max(axis=0, initial=0)
        return (self.dice > dice) | (best & (self.dice > FALLBACK_DICE))

    @property
    def clear(self) -> Mask:
        """The negative examples. A piece of a mass, or a region that swallows one, is neither kind."""
        return self.shared.max(axis=1, initial=0) < TOUCHING

    @property
    def covered(self) -> Mask:
        """For each mass, whether a candidate extracts it."""
        return self.dice.max(axis=0, initial=0) > COVERED_DICE


def measure_overlaps(
    superpixels: Superpixels, shrinks: Sequence[int], frame: Frame, masses: Sequence[Lesion]
) -> Overlaps:
    """Measured in working pixels, whose frame this is, whatever grid a scale uses."""
    shape = tuple(side * shrinks[0] for side in superpixels.labels[0].shape)
    truths = [np.nonzero(rasterise(mass.outline, frame, shape)) for mass in masses]
    mass_areas = np.array([max(len(y), 1) for y, _ in truths])
    dice, shared = [], []
    for labels, shrink in zip(superpixels.labels, shrinks, strict=True):
        areas = np.bincount(labels.ravel())[1:, None] * shrink**2
        common = np.zeros((len(areas), len(masses)))
        for column, (y, x) in enumerate(truths):
            common[:, column] = np.bincount(labels[y // shrink, x // shrink], minlength=len(areas) + 1)[1:]
        dice.append(2 * common / (areas + mass_areas))
        shared.append(common / np.minimum(areas, mass_areas))
    return Overlaps(np.vstack(dice), np.vstack(shared))
