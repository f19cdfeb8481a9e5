"""One scale's training: lesions from patches, and cancer from the most suspicious places of whole images."""

from collections.abc import Sequence
from dataclasses import astuple
from functools import lru_cache
from itertools import pairwise

import numpy as np
import pandas as pd
import torch

from mammocad.core.mammogram import Sample
from mammocad.core.progress import tracked
from mammocad.networks.clusters import add_spots, draw_cluster, no_spots
from mammocad.networks.cutting import PICTURES_HELD, Arrays, HostCutter, Tensors, make_cutter, patch_maps
from mammocad.networks.dense.augment import draw_looks, restyle
from mammocad.networks.dense.losses import dense_loss
from mammocad.networks.dense.mining import false_peaks, images_to_scan, top_peaks
from mammocad.networks.dense.model import scan
from mammocad.networks.dense.network import STRIDE, DenseNetwork
from mammocad.networks.dense.recipe import Recipe
from mammocad.networks.dense.truth import NO, mark_cluster, truth_for
from mammocad.networks.labels import SEEN_BY
from mammocad.networks.loop import Loop, Optimisation, Phase
from mammocad.networks.pictures import picture_for
from mammocad.networks.sampling import JITTER, Positions, draw_positions
from mammocad.networks.weights import for_scoring

LESIONS, SYNTHETIC, TISSUE, HARD_NEGATIVES, WITNESSES = range(5)
"""The groups of positions, in the order of `Mix`."""
TARGET_STRIDE = 2


class Lessons:
    def __init__(self, samples: Sequence[Sample], table: pd.DataFrame, recipe: Recipe, loop: Loop) -> None:
        self.recipe, self.loop, self.kind = recipe, loop, recipe.scale.kind
        self.truths = [truth_for(sample, self.kind) for sample in samples]
        self.picture = lru_cache(PICTURES_HELD)(
            lambda image: picture_for(samples[image].load(), self.kind, recipe.scale.pixel_mm)
        )
        self.cutter = make_cutter(HostCutter(self.picture, recipe.patch), len(samples), loop.device)
        tissue = table[table["role"] == "tissue"]
        teaches = np.array([NO in truth.background for truth in self.truths])
        known, none = Positions.of(tissue[teaches[tissue["image"]]]), Positions.of(tissue[:0])
        lesions, self.witnessing = table[table["role"].isin(SEEN_BY[self.kind])], [WITNESSES]
        if lesions.empty and not recipe.mix.synthetic:
            # A network that has seen no lesion would pick its witnesses by chance, so any positive tissue stands in.
            lesions = tissue[np.array([truth.unexplained for truth in self.truths])[tissue["image"]]]
            self.witnessing.append(LESIONS)
        self.groups = [Positions.of(lesions), known, known, none, none]

    def draw(self, generator: np.random.Generator) -> Arrays:
        recipe, count, size = self.recipe, self.recipe.batch, self.recipe.patch
        positions, groups = draw_positions(self.groups, astuple(recipe.mix), count, generator)
        least, most = np.log(recipe.zoom)
        pixel_mm = recipe.scale.pixel_mm / np.exp(generator.uniform(least, most, count))
        centres = positions.centres + generator.uniform(-JITTER, JITTER, (count, 2)) * size * pixel_mm[:, None]
        angles, mirrored = generator.uniform(0, 2 * np.pi, count), generator.random(count) < 0.5
        maps = patch_maps(centres, pixel_mm, size, angles, mirrored)
        pairs = zip(positions.images, maps, strict=True)
        targets = np.stack([self.truths[image].painted(each, size, TARGET_STRIDE) for image, each in pairs])
        batch: Arrays = {
            "targets": targets,
            "looks": draw_looks(count, generator),
            "witness": np.isin(groups, self.witnessing),
        }
        if recipe.mix.synthetic:
            batch["spots"] = no_spots(count)
            for index in np.flatnonzero(groups == SYNTHETIC):
                hull = draw_cluster(batch["spots"][index], size, recipe.scale.pixel_mm, generator)
                mark_cluster(targets[index], hull / TARGET_STRIDE, TARGET_STRIDE * recipe.scale.pixel_mm)
        return batch | self.cutter.order(positions.images, maps)

    def loss(self, network: DenseNetwork, batch: Tensors) -> torch.Tensor:
        patches = self.cutter.deliver(batch)
        if "spots" in batch:
            patches = add_spots(patches, batch["spots"])
        return dense_loss(network(restyle(patches, batch["looks"], self.kind)), batch["targets"], batch["witness"])

    def mine(self, network: DenseNetwork, step: int) -> None:
        """Scan whole images. The peaks known to be wrong become hard negatives; the top peak of a positive image
        with no marked cause becomes its witness, which is trained towards the image's label."""
        task, scorer, cell_mm = f"{self.kind}_mining", for_scoring(network), STRIDE * self.recipe.scale.pixel_mm
        chosen = images_to_scan(self.truths, self.recipe.mined_images, self.loop.generator(task, step))
        wrong, witnesses = [], []
        for image in tracked(chosen, task, len(chosen), self.loop.progress):
            truth, logits = self.truths[image], scan(scorer, self.picture(image))
            wrong += [(*peak, image) for peak in false_peaks(logits, truth, cell_mm)]
            if truth.unexplained:
                witnesses += [(*peak, image) for peak in top_peaks(logits[..., 1].copy(), cell_mm, 1)]
        for group, found in ((HARD_NEGATIVES, sorted(wrong, reverse=True)[: len(chosen)]), (WITNESSES, witnesses)):
            self.groups[group] = Positions.of(pd.DataFrame(found, columns=["logit", "x", "y", "image"]))

    def run(self, network: DenseNetwork, learning_rate: float, weight_decay: float) -> None:
        steps = self.recipe.steps
        optimisation = Optimisation("adamw", steps, learning_rate, weight_decay)
        phase = Phase(self.kind, optimisation, self.draw, lambda batch: self.loss(network, batch))
        for start, stop in pairwise(sorted({0, *(int(share * steps) for share in self.recipe.mining), steps})):
            if start:
                self.mine(network, start)
            self.loop.run(network, phase, start, stop)
