"""One scale's training on patches: first whether there is a lesion, then whether it is malignant."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.nn import functional

from mammocad.core.arrays import Floats, Mask
from mammocad.core.mammogram import Sample
from mammocad.core.records import FindingKind
from mammocad.models.curriculum.network import FEATURES, STRIDE
from mammocad.models.curriculum.schedule import detection_phases, malignancy_patches
from mammocad.models.curriculum.settings import CurriculumSettings
from mammocad.models.curriculum.tiling import cell_count, file_size_mm, resize_range, scale_input
from mammocad.training.input_cache import InputCache
from mammocad.training.loop import Loop, Optimisation, Phase
from mammocad.training.patches.clusters import add_spots, draw_clusters
from mammocad.training.patches.extraction import Arrays, Extractor, Tensors, patch_affines
from mammocad.training.patches.labels import is_target, may_hide_cancer
from mammocad.training.patches.sampling import Positions, draw_positions, fill_outline, outline_mm

FINE = 6
"""A cell's share of a lesion is counted on FINE × FINE points."""
NORMAL, BENIGN, MALIGNANT, SYNTHETIC = range(4)


class ScaleImages:
    """The training images as one scale sees them, under resolved settings."""

    def __init__(
        self, samples: Sequence[Sample], settings: CurriculumSettings, kind: FindingKind, scratch: Path | None = None
    ) -> None:
        self.samples, self.settings, self.kind = samples, settings, kind
        self.ranges = np.array([resize_range(settings, kind, file_size_mm(sample)) for sample in samples])
        key = kind + settings.model_dump_json(include={kind, "sizing", "normalise", "inputs"})
        self.input_image = InputCache(samples, lambda image: scale_input(image, settings, kind), key, scratch)

    def factors(self, images: Sequence[int], zoom: tuple[float, float], generator: np.random.Generator) -> Floats:
        """For each image a random resize factor, in network pixels per mm, times a random zoom in this range."""
        low, high = self.ranges[images].T
        if not self.settings.size_augmentation:
            return (low + high) / 2
        return generator.uniform(low, high) * generator.uniform(*zoom, len(low))


class PatchStages:
    """Trains one scale's network and lesion head. `table` holds the images' rows of the patch table."""

    def __init__(
        self, images: ScaleImages, table: pd.DataFrame, extractor: Extractor, network: nn.Module, lesion_head: nn.Module
    ) -> None:
        self.images, self.table, self.extractor = images, table, extractor
        self.network, self.lesion_head = network, lesion_head
        self.settings, self.kind = images.settings, images.kind
        self.scale, self.stage = self.settings.of(self.kind), self.settings.patch_stages

    @cached_property
    def has_marks(self) -> bool:
        return bool((self.table["role"] == self.kind).any()) and len(self._clear_tissue()) > 0

    @property
    def has_locations(self) -> bool:
        """Whether any patch, marked or synthetic, says where its lesion is."""
        return self.has_marks or bool(self.scale.synthetic)

    @cached_property
    def marked(self) -> Mask:
        """For each image, whether all that lies outside its marks is normal at this scale."""
        kind, cases = self.kind, (sample.case for sample in self.images.samples)
        return np.array([case.is_marked(kind) and not may_hide_cancer(case, kind) for case in cases])

    @cached_property
    def gives_negatives(self) -> Mask:
        """For each image. A scale without marks learns only what is malignant, and a negative breast holds none."""
        negative = np.array([not sample.case.malignant for sample in self.images.samples])
        return self.marked if self.has_marks else self.marked | negative

    def _clear_tissue(self) -> pd.DataFrame:
        """Tissue of marked images, far enough from a lesion that no patch shows it."""
        kind, table = self.kind, self.table
        tissue = table[(table["role"] == "tissue") & self.marked[table["image"]]]
        reach = self.stage.clearance * self.stage.patch / self.images.ranges[tissue["image"], 0]
        return tissue[tissue[f"{kind}_mm"] >= np.minimum(reach, tissue[f"{kind}_mm"].quantile(0.5))]

    @cached_property
    def groups(self) -> list[Positions]:
        """From NORMAL to SYNTHETIC. With no lesion to show, any tissue takes the label of its image."""
        table, kind, cases = self.table, self.kind, [sample.case for sample in self.images.samples]
        tissue, lesions = table[table["role"] == "tissue"], table[table["role"] == kind]
        positive = np.array([case.malignant for case in cases])[tissue["image"]]
        if not self.has_locations:
            return [Positions.of(part) for part in (tissue[~positive], tissue[:0], tissue[positive], tissue[:0])]
        normal = pd.concat([self._clear_tissue(), tissue[(self.gives_negatives & ~self.marked)[tissue["image"]]]])
        parts = normal, lesions[~lesions["malignant"] & self.has_marks], lesions[lesions["malignant"]], normal
        return [Positions.of(part) for part in parts]

    @cached_property
    def outlines(self) -> list[list[Floats]]:
        kind = self.kind
        return [
            [outline_mm(lesion, sample) for lesion in sample.case.lesions_of(kind) if is_target(lesion)]
            for sample in self.images.samples
        ]

    def draw(self, shares: Sequence[float], generator: np.random.Generator) -> Arrays:
        """`shares` are of normal, benign and malignant patches."""
        stage = self.stage
        size, count, synthetic = stage.patch, stage.batch, self.scale.synthetic
        normal, *real = shares
        shares = normal, *(share * (1 - synthetic) for share in real), (1 - normal) * synthetic
        positions, groups = draw_positions(self.groups, shares, count, generator)
        pixel_mm = 1 / self.images.factors(positions.images.tolist(), (stage.min_zoom, stage.max_zoom), generator)
        reach = size * pixel_mm * (groups > NORMAL)
        shifts = generator.uniform(-stage.shift, stage.shift, (count, 2)) * reach[:, None]
        angles = generator.uniform(-math.radians(stage.rotation), math.radians(stage.rotation), count)
        affines = patch_affines(positions.centres + shifts, pixel_mm, size, angles, generator.random(count) < 0.5)
        side = cell_count(size) * FINE
        lesions = np.zeros((count, side, side), np.uint8)
        for canvas, image, affine in zip(lesions, positions.images, affines, strict=True):
            for outline in self.outlines[image] if self.stage.cell_loss else ():
                fill_outline(canvas, outline, affine, STRIDE / FINE, 1)
        batch: Arrays = {
            "groups": np.minimum(groups, MALIGNANT),
            "lesions": lesions,
            "gives_negatives": self.gives_negatives[positions.images],
        }
        if synthetic:
            clusters = self.settings.clusters
            batch["spots"], hulls = draw_clusters(groups == SYNTHETIC, size, pixel_mm, clusters, generator)
            for index, hull in hulls.items():
                cv2.fillPoly(lesions[index], [(hull * FINE / STRIDE).astype(np.int32)], (1,))
        return batch | self.extractor.prepare(positions.images, affines)

    def run(self, loop: Loop) -> None:
        """The detection phases, then the malignancy phase."""
        scale, benign, malignant = self.scale, len(self.groups[BENIGN]), len(self.groups[MALIGNANT])
        detection = nn.ModuleList([self.network, self.lesion_head])
        for number, (patches, share) in enumerate(detection_phases(self.settings, self.kind), 1):
            shares = (1 - share, *(share * count / max(1, benign + malignant) for count in (benign, malignant)))
            loop.run(detection, self.phase(f"detection_{number}", patches, shares, None))
        head = nn.Linear(FEATURES, 3 if scale.three_way else 2).to(loop.device)
        lesions, patches = 1 - scale.normal_share, malignancy_patches(self.settings, self.kind)
        shares = scale.normal_share, lesions * (1 - scale.malignant_share), lesions * scale.malignant_share
        phase = self.phase("malignancy", patches, shares, head, self.stage.malignancy_rate_factor)
        loop.run(nn.ModuleList([*detection, head]), phase)

    def settle_statistics(self, loop: Loop) -> None:
        """Learn nothing, but give batch normalisation the statistics that the whole-image stage holds fixed."""
        phase = self.phase("statistics", self.stage.statistics_steps * self.stage.batch, (1, 0, 0), None, rate_factor=0)
        loop.run(nn.ModuleList([self.network, self.lesion_head]), phase)

    def phase(
        self, name: str, patches: int, shares: Sequence[float], head: nn.Linear | None, rate_factor: float = 1
    ) -> Phase:
        """A phase over this many patches: of detection or, with a classifier `head`, of malignancy."""
        settings, stage = self.settings, self.stage

        def loss(batch: Tensors) -> torch.Tensor:
            shown, groups = self.extractor.extract(batch), batch["groups"]
            features = self.network(add_spots(shown, batch["spots"]) if "spots" in batch else shown)
            cells = self.lesion_head(features)[:, 0]
            if head is None:
                total = functional.binary_cross_entropy_with_logits(cells.mean((1, 2)), (groups > NORMAL).float())
            else:
                labels = groups if head.out_features == 3 else (groups == MALIGNANT).long()
                total = functional.cross_entropy(head(features.mean((2, 3))), labels)
            if not (stage.cell_loss and self.has_locations):
                return total
            covered = functional.avg_pool2d(batch["lesions"].float(), FINE)
            targets = covered / covered.amax((1, 2), keepdim=True).clamp(min=1e-3)
            known = (batch["gives_negatives"][:, None, None] | (covered > 0)).float()
            on_cells = stage.cell_loss * functional.binary_cross_entropy_with_logits(cells, targets, known)
            return on_cells if head is None else total + on_cells

        rate, steps = (
            stage.learning_rate * settings.learning_rate_factor * rate_factor,
            math.ceil(patches / stage.batch),
        )
        optimisation = Optimisation(settings.optimiser, steps, rate, settings.warm_up, stage.weight_decay)
        return Phase(f"{self.kind}_{name}", optimisation, lambda rng: self.draw(shares, rng), loss)
