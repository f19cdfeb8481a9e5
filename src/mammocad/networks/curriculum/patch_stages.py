"""One scale's lessons on patches: first whether there is a lesion, then whether it is malignant."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import cv2
import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.nn import functional

from mammocad.core.arrays import Floats, Mask
from mammocad.core.mammogram import Sample
from mammocad.networks.clusters import add_spots, draw_cluster, no_spots
from mammocad.networks.curriculum.network import FEATURES, STRIDE
from mammocad.networks.curriculum.schedule import Lessons, Scale, Schedule
from mammocad.networks.curriculum.tiling import Sheet, picture_at
from mammocad.networks.cutting import PICTURES_HELD, Arrays, Cutter, Picture, Tensors, patch_maps
from mammocad.networks.labels import is_target, may_hide_cancer
from mammocad.networks.loop import Loop, Optimisation, Phase
from mammocad.networks.sampling import JITTER, Positions, draw_positions, outline_mm, paint

MOST_ROTATION = math.radians(30)
RESCALING = (0.75, 1.25)
WEIGHT_DECAY = 0.05
FINE_TUNING = 0.3
"""Under AdamW, the malignancy stage's share of the detection stage's learning rate."""
FINE = 6
"""A cell's share of a lesion is counted on FINE × FINE points."""
NORMAL, BENIGN, MALIGNANT, SYNTHETIC = range(4)


class ScaleImages:
    """The training images as one scale sees them."""

    def __init__(self, samples: Sequence[Sample], scale: Scale, size_augmentation: bool) -> None:
        self.samples, self.scale, self.size_augmentation = samples, scale, size_augmentation
        self.sheets = [Sheet(sample.frame, sample.pixel_mm) for sample in samples]
        self.ranges = np.array([sheet.factors(scale) for sheet in self.sheets])
        self._shrunk = lru_cache(PICTURES_HELD)(self._shrink)

    def _shrink(self, image: int) -> Picture | None:
        picture = picture_at(self.samples[image].load(), self.scale)
        return None if isinstance(picture.pixels, np.memmap) else picture

    def picture(self, image: int) -> Picture:
        """Memory maps are opened anew, since each one that is held takes a file descriptor."""
        return self._shrunk(image) or picture_at(self.samples[image].load(), self.scale)

    def factors(self, images: Sequence[int], rescaling: tuple[float, float], generator: np.random.Generator) -> Floats:
        low, high = self.ranges[images].T
        if not self.size_augmentation:
            return (low + high) / 2
        return generator.uniform(low, high) * generator.uniform(*rescaling, len(low))


@dataclass
class PatchStages:
    images: ScaleImages
    table: pd.DataFrame
    cutter: Cutter
    schedule: Schedule
    network: nn.Module
    lesion_head: nn.Module
    lessons: Lessons

    @cached_property
    def has_marks(self) -> bool:
        return bool((self.table["role"] == self.images.scale.kind).any()) and len(self._clear_tissue()) > 0

    @property
    def knows_places(self) -> bool:
        return self.has_marks or bool(self.lessons.synthetic)

    @cached_property
    def marked(self) -> Mask:
        """For each image, whether all that lies outside its marks is normal at this scale."""
        kind, cases = self.images.scale.kind, (sample.case for sample in self.images.samples)
        return np.array([case.is_marked(kind) and not may_hide_cancer(case, kind) for case in cases])

    @cached_property
    def gives_negatives(self) -> Mask:
        """For each image. A scale without marks learns only what is malignant, and a negative breast holds none."""
        negative = np.array([not sample.case.malignant for sample in self.images.samples])
        return self.marked if self.has_marks else self.marked | negative

    def _clear_tissue(self) -> pd.DataFrame:
        """Tissue of marked images, far enough from a lesion that no patch shows it."""
        kind, table = self.images.scale.kind, self.table
        tissue = table[(table["role"] == "tissue") & self.marked[table["image"]]]
        reach = 0.6 * self.schedule.patch / self.images.ranges[tissue["image"], 0]
        return tissue[tissue[f"{kind}_mm"] >= np.minimum(reach, tissue[f"{kind}_mm"].quantile(0.5))]

    @cached_property
    def groups(self) -> list[Positions]:
        """From NORMAL to SYNTHETIC. With no lesion to show, any tissue takes the label of its image."""
        table, kind, cases = self.table, self.images.scale.kind, [sample.case for sample in self.images.samples]
        tissue, lesions = table[table["role"] == "tissue"], table[table["role"] == kind]
        positive = np.array([case.malignant for case in cases])[tissue["image"]]
        if not self.knows_places:
            return [Positions.of(part) for part in (tissue[~positive], tissue[:0], tissue[positive], tissue[:0])]
        normal = pd.concat([self._clear_tissue(), tissue[(self.gives_negatives & ~self.marked)[tissue["image"]]]])
        parts = normal, lesions[~lesions["malignant"] & self.has_marks], lesions[lesions["malignant"]], normal
        return [Positions.of(part) for part in parts]

    @cached_property
    def outlines(self) -> list[list[Floats]]:
        kind = self.images.scale.kind
        return [
            [outline_mm(lesion, sample) for lesion in sample.case.lesions_of(kind) if is_target(lesion)]
            for sample in self.images.samples
        ]

    def draw(self, shares: Sequence[float], generator: np.random.Generator) -> Arrays:
        """`shares` are of normal, benign and malignant patches."""
        size, count, synthetic = self.schedule.patch, self.schedule.batch, self.lessons.synthetic
        normal, *real = shares
        shares = normal, *(share * (1 - synthetic) for share in real), (1 - normal) * synthetic
        positions, groups = draw_positions(self.groups, shares, count, generator)
        pixel_mm = 1 / self.images.factors(positions.images.tolist(), RESCALING, generator)
        jitter = generator.uniform(-JITTER, JITTER, (count, 2)) * (size * pixel_mm * (groups > NORMAL))[:, None]
        angles = generator.uniform(-MOST_ROTATION, MOST_ROTATION, count)
        maps = patch_maps(positions.centres + jitter, pixel_mm, size, angles, generator.random(count) < 0.5)
        side = size // STRIDE * FINE
        lesions = np.zeros((count, side, side), np.uint8)
        for canvas, image, patch_map in zip(lesions, positions.images, maps, strict=True):
            for outline in self.outlines[image] if self.schedule.cell_loss else ():
                paint(canvas, outline, patch_map, STRIDE / FINE, 1)
        batch: Arrays = {
            "groups": np.minimum(groups, MALIGNANT),
            "lesions": lesions,
            "gives_negatives": self.gives_negatives[positions.images],
        }
        if synthetic:
            batch["spots"] = no_spots(count)
            for index in np.flatnonzero(groups == SYNTHETIC):
                hull = draw_cluster(batch["spots"][index], size, pixel_mm[index], generator)
                cv2.fillPoly(lesions[index], [(hull * FINE / STRIDE).astype(np.int32)], (1,))
        return batch | self.cutter.order(positions.images, maps)

    def run(self, loop: Loop) -> None:
        lessons, benign, malignant = self.lessons, len(self.groups[BENIGN]), len(self.groups[MALIGNANT])
        detection = nn.ModuleList([self.network, self.lesion_head])
        for number, (patches, share) in enumerate(lessons.detection, 1):
            shares = (1 - share, *(share * count / max(1, benign + malignant) for count in (benign, malignant)))
            loop.run(detection, self.phase(f"detection_{number}", patches, shares, None))
        head = nn.Linear(FEATURES, 3 if lessons.three_way else 2).to(loop.device)
        loop.run(nn.ModuleList([*detection, head]), self.phase("malignancy", lessons.malignancy, lessons.shares, head))

    def settle_statistics(self, loop: Loop) -> None:
        """Learn nothing, but give batch normalisation the statistics that the whole-image stage holds fixed."""
        phase = self.phase("statistics", 50 * self.schedule.batch, (1, 0, 0), None, rate_factor=0)
        loop.run(nn.ModuleList([self.network, self.lesion_head]), phase)

    def phase(
        self, name: str, patches: int, shares: Sequence[float], head: nn.Linear | None, rate_factor: float = 1
    ) -> Phase:
        schedule = self.schedule

        def loss(batch: Tensors) -> torch.Tensor:
            shown, groups = self.cutter.deliver(batch), batch["groups"]
            features = self.network(add_spots(shown, batch["spots"]) if "spots" in batch else shown)
            cells = self.lesion_head(features)[:, 0]
            if head is None:
                total = functional.binary_cross_entropy_with_logits(cells.mean((1, 2)), (groups > NORMAL).float())
            else:
                labels = groups if head.out_features == 3 else (groups == MALIGNANT).long()
                total = functional.cross_entropy(head(features.mean((2, 3))), labels)
            if not (schedule.cell_loss and self.knows_places):
                return total
            covered = functional.avg_pool2d(batch["lesions"].float(), FINE)
            targets = covered / covered.amax((1, 2), keepdim=True).clamp(min=1e-3)
            known = (batch["gives_negatives"][:, None, None] | (covered > 0)).float()
            on_cells = schedule.cell_loss * functional.binary_cross_entropy_with_logits(cells, targets, known)
            return on_cells if head is None else total + on_cells

        rate = schedule.learning_rate * rate_factor * (FINE_TUNING if head and schedule.method == "adamw" else 1)
        optimisation = Optimisation(schedule.method, math.ceil(patches / schedule.batch), rate, WEIGHT_DECAY)
        return Phase(f"{self.images.scale.kind}_{name}", optimisation, lambda rng: self.draw(shares, rng), loss)
