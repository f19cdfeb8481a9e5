"""One detector's training: lesions from patches, and cancer from the most suspicious places of whole images."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np
import pandas as pd
import torch

from mammocad.core.mammogram import Sample
from mammocad.core.progress import tracked
from mammocad.core.records import FindingKind
from mammocad.models.dense.augment import apply_jitter, draw_jitter
from mammocad.models.dense.losses import dense_loss
from mammocad.models.dense.mining import false_peaks, images_to_mine, top_peaks
from mammocad.models.dense.model import logit_maps
from mammocad.models.dense.network import STRIDE, DenseNetwork
from mammocad.models.dense.settings import DenseSettings
from mammocad.models.dense.targets import NO, mark_cluster, targets_for
from mammocad.training.inputs import normalised_input
from mammocad.training.loop import Loop, Optimisation, Phase
from mammocad.training.patches.clusters import add_spots, draw_clusters
from mammocad.training.patches.extraction import (
    IMAGES_HELD,
    Arrays,
    HostExtractor,
    Tensors,
    make_extractor,
    patch_affines,
)
from mammocad.training.patches.labels import SEEN_BY
from mammocad.training.patches.sampling import Positions, draw_positions
from mammocad.training.weights import for_scoring

LESIONS, SYNTHETIC, TISSUE, HARD_NEGATIVES, TOP_INSTANCES = range(5)
"""The groups of positions, in the order of `MixSettings`."""
TARGET_STRIDE = 2


class DetectorTraining:
    """Trains the network for one kind of finding.

    A positive image with no marked cause is a bag in the sense of multiple-instance learning: its top instance, the
    highest peak of malignancy, is trained towards the image's label.

    Parameters
    ----------
    table : DataFrame
        The samples' rows of the patch table.
    settings : DenseSettings
        Resolved.
    """

    def __init__(
        self, samples: Sequence[Sample], table: pd.DataFrame, settings: DenseSettings, kind: FindingKind, loop: Loop
    ) -> None:
        self.settings, self.kind, self.loop = settings, kind, loop
        self.detector, self.pixel_mm = settings.of(kind), settings.pixel_mm_of(kind)
        self.targets = [targets_for(sample, kind, settings.targets) for sample in samples]
        self.input_image = lru_cache(IMAGES_HELD)(
            lambda image: normalised_input(samples[image].load(), kind, self.pixel_mm, settings.inputs)
        )
        self.extractor = make_extractor(HostExtractor(self.input_image, self.detector.patch), len(samples), loop.device)
        tissue = table[table["role"] == "tissue"]
        gives_negatives = np.array([NO in targets.background for targets in self.targets])
        known, none = Positions.of(tissue[gives_negatives[tissue["image"]]]), Positions.of(tissue[:0])
        lesions, self.instance_groups = table[table["role"].isin(SEEN_BY[kind])], [TOP_INSTANCES]
        if lesions.empty and not self.detector.mix.synthetic:
            # A network that has seen no lesion would pick its instances by chance, so any positive tissue stands in.
            lesions = tissue[np.array([targets.unexplained for targets in self.targets])[tissue["image"]]]
            self.instance_groups.append(LESIONS)
        self.groups = [Positions.of(lesions), known, known, none, none]

    def draw(self, generator: np.random.Generator) -> Arrays:
        """One batch, on the host."""
        settings, detector, count, size = self.settings, self.detector, self.detector.batch, self.detector.patch
        positions, groups = draw_positions(self.groups, [share for _, share in detector.mix], count, generator)
        least, most = np.log((detector.min_zoom, detector.max_zoom))
        pixel_mm = self.pixel_mm / np.exp(generator.uniform(least, most, count))
        shift = settings.augmentation.shift
        centres = positions.centres + generator.uniform(-shift, shift, (count, 2)) * size * pixel_mm[:, None]
        angles, mirrored = generator.uniform(0, 2 * np.pi, count), generator.random(count) < 0.5
        affines = patch_affines(centres, pixel_mm, size, angles, mirrored)
        pairs = zip(positions.images, affines, strict=True)
        targets = np.stack([self.targets[image].rasterised(each, size, TARGET_STRIDE) for image, each in pairs])
        batch: Arrays = {
            "targets": targets,
            "jitter": draw_jitter(count, settings.augmentation, generator),
            "top_instance": np.isin(groups, self.instance_groups),
        }
        if detector.mix.synthetic:
            batch["spots"], hulls = draw_clusters(
                groups == SYNTHETIC, size, self.pixel_mm, settings.clusters, generator
            )
            rim = settings.targets.cluster_rim_mm / (TARGET_STRIDE * self.pixel_mm)
            for index, hull in hulls.items():
                mark_cluster(targets[index], hull / TARGET_STRIDE, rim)
        return batch | self.extractor.prepare(positions.images, affines)

    def loss(self, network: DenseNetwork, batch: Tensors) -> torch.Tensor:
        patches = self.extractor.extract(batch)
        if "spots" in batch:
            patches = add_spots(patches, batch["spots"])
        logits = network(apply_jitter(patches, batch["jitter"], self.kind))
        return dense_loss(logits, batch["targets"], batch["top_instance"], self.settings.loss)

    def mine(self, network: DenseNetwork, step: int) -> None:
        """Score whole images, and replace the hard negatives and the top instances with what they show."""
        task, scorer, cell_mm = f"{self.kind}_mining", for_scoring(network), STRIDE * self.pixel_mm
        mining = self.detector.mining
        limit = round(mining.images * max(1, self.settings.effort))
        chosen = images_to_mine(self.targets, limit, self.loop.generator(task, step))
        wrong, instances = [], []
        for image in tracked(chosen, task, len(chosen), self.loop.progress):
            targets = self.targets[image]
            logits = logit_maps(scorer, self.input_image(image), self.settings.scoring.pass_temperature)
            wrong += [(*peak, image) for peak in false_peaks(logits, targets, cell_mm, mining.peaks)]
            if targets.unexplained:
                instances += [(*peak, image) for peak in top_peaks(logits[..., 1].copy(), cell_mm, 1)]
        for group, found in ((HARD_NEGATIVES, sorted(wrong, reverse=True)[: len(chosen)]), (TOP_INSTANCES, instances)):
            self.groups[group] = Positions.of(pd.DataFrame(found, columns=["logit", "x", "y", "image"]))

    def run(self, network: DenseNetwork) -> None:
        """Train `network` in place, mining between runs of steps."""
        settings, mining = self.settings, self.detector.mining
        steps = max(2, round(self.detector.steps * settings.effort))
        optimisation = Optimisation("adamw", steps, settings.learning_rate, settings.warm_up, settings.weight_decay)
        phase = Phase(self.kind, optimisation, self.draw, lambda batch: self.loss(network, batch))
        pauses = (int(share * steps) for share in np.linspace(mining.first, mining.last, mining.rounds))
        for start, stop in pairwise(sorted({0, *pauses, steps})):
            if start:
                self.mine(network, start)
            self.loop.run(network, phase, start, stop)
