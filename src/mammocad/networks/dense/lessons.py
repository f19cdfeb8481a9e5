"""One scale's training: lesions from patches, then cancer from the most suspicious places of whole images."""

from collections.abc import Sequence
from dataclasses import astuple
from functools import lru_cache
from itertools import pairwise

import cv2
import numpy as np
import pandas as pd
import torch
from torch.nn import functional

from mammocad.core.mammogram import Sample
from mammocad.core.progress import tracked
from mammocad.networks.cutting import Arrays, HostCutter, Tensors, make_cutter, patch_maps
from mammocad.networks.dense.augment import MOST_SPOTS, add_spots, draw_cluster, draw_looks, restyle
from mammocad.networks.dense.model import scan
from mammocad.networks.dense.network import STRIDE, DenseNetwork
from mammocad.networks.dense.pictures import picture_for
from mammocad.networks.dense.recipe import Recipe
from mammocad.networks.dense.truth import NO, SEEN_BY, UNKNOWN, YES, truth_for
from mammocad.networks.loop import Loop, Optimisation, Phase
from mammocad.networks.sampling import Positions, draw_positions
from mammocad.networks.weights import for_scoring

LESIONS, SYNTHETIC, TISSUE, HARD_NEGATIVES, WITNESSES = range(5)
TARGET_STRIDE = 2
JITTER = 0.3
PICTURES_HELD = 700
PEAKS_AN_IMAGE = 3


class Lessons:
    def __init__(self, samples: Sequence[Sample], table: pd.DataFrame, recipe: Recipe, loop: Loop) -> None:
        self.recipe, self.loop, self.kind = recipe, loop, recipe.scale.kind
        self.truths = [truth_for(sample, self.kind) for sample in samples]
        self.picture = lru_cache(PICTURES_HELD)(lambda image: picture_for(samples[image].load(), recipe.scale))
        self.cutter = make_cutter(HostCutter(self.picture, recipe.patch), len(samples), loop.device)
        tissue = table[table["role"] == "tissue"]
        teaches = np.array([NO in truth.background for truth in self.truths])
        known = Positions.of(tissue[teaches[tissue["image"]]])
        lesions = table[table["role"].isin(SEEN_BY[self.kind] if recipe.others else [self.kind])]
        self.groups = [Positions.of(lesions), known, known, Positions.of(tissue[:0]), Positions.of(tissue[:0])]

    def draw(self, generator: np.random.Generator) -> Arrays:
        recipe, count, size = self.recipe, self.recipe.batch, self.recipe.patch
        positions, groups = draw_positions(self.groups, astuple(recipe.mix), count, generator)
        pixel_mm = recipe.scale.pixel_mm / np.exp(generator.uniform(*np.log(recipe.zoom), count))
        centres = positions.centres + generator.uniform(-JITTER, JITTER, (count, 2)) * size * pixel_mm[:, None]
        maps = patch_maps(
            centres, pixel_mm, size, generator.uniform(0, 2 * np.pi, count), generator.random(count) < 0.5
        )
        pairs = zip(positions.images, maps, strict=True)
        targets = np.stack([self.truths[image].painted(each, size, TARGET_STRIDE) for image, each in pairs])
        batch = {
            "targets": targets,
            "looks": draw_looks(count, generator, recipe.sharpen),
            "witness": groups == WITNESSES,
        }
        if self.kind == "calcification":
            batch["spots"] = np.tile(np.array([0, 0, 1, 0], np.float32), (count, MOST_SPOTS, 1))
            for index in np.flatnonzero(groups == SYNTHETIC):
                batch["spots"][index], points = draw_cluster(size, recipe.scale.pixel_mm, generator)
                hull = cv2.convexHull((points / TARGET_STRIDE).astype(np.int32))
                for canvas in targets[index]:
                    cv2.polylines(canvas, [hull], True, (UNKNOWN,), 10)
                    cv2.fillPoly(canvas, [hull], (YES,))
        elif recipe.mix.synthetic:
            donors = np.where(
                groups == SYNTHETIC, generator.integers(max(1, (groups == LESIONS).sum()), size=count), -1
            )
            batch["paste"] = np.zeros(targets[:, :1].shape, np.float32)
            for index in np.flatnonzero(donors >= 0):
                shape = targets[donors[index], 0] == YES
                batch["paste"][index] = cv2.GaussianBlur(
                    cv2.dilate(shape.astype(np.float32), None, iterations=2), (0, 0), 1.5
                )
                targets[index][:, shape] = targets[donors[index]][:, shape]
            batch["donors"] = donors.clip(0)
        return batch | self.cutter.order(positions.images, maps)

    def loss(self, network: DenseNetwork, batch: Tensors) -> torch.Tensor:
        patches = self.cutter.deliver(batch)
        if "paste" in batch:
            soft, donor = (
                functional.interpolate(batch["paste"], scale_factor=2, mode="bilinear"),
                patches[batch["donors"]],
            )
            ring = soft * (1 - soft) + 1e-6
            shift = ((patches - donor) * ring).sum((2, 3), keepdim=True) / ring.sum((2, 3), keepdim=True)
            patches = patches + soft * (donor + shift - patches) * (patches > 0)
        if "spots" in batch:
            patches = add_spots(patches, batch["spots"])
        coarse = network(restyle(patches, batch["looks"], is_detail=self.kind == "calcification"))
        logits = functional.interpolate(coarse.contiguous(), batch["targets"].shape[2:], mode="bilinear")
        known, wanted = (batch["targets"] != UNKNOWN).float(), (batch["targets"] == YES).float()
        entropy = functional.binary_cross_entropy_with_logits(logits, wanted, known)
        heat = logits.sigmoid() * known
        dice = 1 - (2 * (heat * wanted).sum((0, 2, 3)) + 1) / ((heat + wanted).sum((0, 2, 3)) + 1)
        witnessed = functional.softplus(-coarse[:, 1].amax((1, 2))) * batch["witness"]
        total = 2 * entropy + dice.mean() + witnessed.mean()
        if self.recipe.peak_loss:
            # FROC counts peaks, however small the lesion.
            hit = functional.softplus(-(logits - 99 * (1 - wanted)).amax((2, 3))) * wanted.amax((2, 3))
            near = functional.max_pool2d((batch["targets"] != NO).float(), 4)
            near = functional.max_pool2d(near, 3, 1, 1)
            false = functional.softplus((coarse - 99 * near).amax((2, 3)))
            total = total + self.recipe.peak_loss * (hit + false).mean()
        return total

    def mine(self, network: DenseNetwork, step: int) -> None:
        """Scan whole images. The peaks known to be wrong become hard negatives; the top peak of a positive image
        with no marked cause becomes its witness, which is trained towards the image's label."""
        scorer, cell_mm = for_scoring(network), STRIDE * self.recipe.scale.pixel_mm
        shuffled = self.loop.generator(f"{self.kind}_mining", step).permutation(len(self.truths)).tolist()
        useful = [i for i in shuffled if self.truths[i].unexplained or NO in self.truths[i].background]
        limit = self.recipe.mined_images
        chosen = sorted(useful, key=lambda i: not self.truths[i].unexplained)[: limit // 2]
        chosen += [i for i in useful if i not in chosen][: limit - len(chosen)]
        wrong, witnesses = [], []
        for image in tracked(chosen, f"{self.kind}_mining", len(chosen), self.loop.progress):
            truth, logits = self.truths[image], scan(scorer, self.picture(image), flips=1)
            if truth.unexplained:
                row, column = np.unravel_index(logits[..., 1].argmax(), logits.shape[:2])
                witnesses.append((image, (column + 0.5) * cell_mm, (row + 0.5) * cell_mm))
            cells = np.array([[cell_mm, 0, cell_mm / 2], [0, cell_mm, cell_mm / 2]])
            labels = truth.painted(cells, max(logits.shape), 1)[:, : logits.shape[0], : logits.shape[1]]
            doubtful = cv2.dilate((labels != NO).view(np.uint8).transpose(1, 2, 0), np.ones((5, 5), np.uint8))
            heat = np.where(doubtful, -99, logits).max(2)
            rows, columns = np.nonzero(heat >= cv2.dilate(heat, np.ones((5, 5), np.uint8)))
            for peak in np.argsort(-heat[rows, columns], kind="stable")[:PEAKS_AN_IMAGE]:
                wrong.append(
                    (heat[rows[peak], columns[peak]], image, *((np.array([columns[peak], rows[peak]]) + 0.5) * cell_mm))
                )
        hardest = [row[1:] for row in sorted(wrong, reverse=True)[: len(chosen)]]
        for group, found in ((HARD_NEGATIVES, hardest), (WITNESSES, witnesses)):
            self.groups[group] = Positions.of(pd.DataFrame(found, columns=["image", "x", "y"]))

    def run(self, network: DenseNetwork, learning_rate: float, weight_decay: float) -> None:
        steps = self.recipe.steps
        optimisation = Optimisation("adamw", steps, learning_rate, weight_decay)
        phase = Phase(self.kind, optimisation, self.draw, lambda batch: self.loss(network, batch))
        for start, stop in pairwise(sorted({0, *(int(share * steps) for share in self.recipe.mining), steps})):
            if start:
                self.mine(network, start)
            self.loop.run(network, phase, start, stop)
