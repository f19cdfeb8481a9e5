"""One detector's training: lesions from patches, and cancer from the most suspicious places of whole images."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
import torch

from mammocad.core.mammogram import Sample
from mammocad.core.progress import tracked
from mammocad.core.records import FindingKind, Outcome, Prediction
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.imaging.geometry import resample
from mammocad.metrics.bootstrap import observed
from mammocad.metrics.cohort import Cohort
from mammocad.models.dense.fitting.augment import apply_jitter, draw_jitter
from mammocad.models.dense.fitting.context import Context
from mammocad.models.dense.fitting.losses import dense_loss, distillation_loss
from mammocad.models.dense.fitting.mining import false_peaks, images_to_mine, top_peaks
from mammocad.models.dense.fitting.targets import NO, mark_cluster, targets_for
from mammocad.models.dense.maps import Detection, logit_maps
from mammocad.models.dense.model import detector_input
from mammocad.models.dense.network import STRIDE, DenseNetwork
from mammocad.training.averaging import Validated
from mammocad.training.input_cache import InputCache
from mammocad.training.loop import Phase
from mammocad.training.patches.clusters import add_spots, draw_clusters
from mammocad.training.patches.extraction import Arrays, HostExtractor, Tensors, make_extractor, patch_affines
from mammocad.training.patches.labels import SEEN_BY
from mammocad.training.patches.sampling import Positions, draw_positions
from mammocad.training.patches.table import read_patch_table
from mammocad.training.validation import breast_auc
from mammocad.training.weights import for_scoring

LESIONS, SYNTHETIC, TISSUE, HARD_NEGATIVES, TOP_INSTANCES = range(5)
"""The groups of positions, in the order of `MixSettings`."""
TARGET_STRIDE = 2
TEACHER = "teacher"
TEACHER_COST = 4.0
"""Its work on a pixel, roughly, as a multiple of its student's."""
VALIDATION_FPIS = (0.25, 0.5, 1.0)


class DetectorStage:
    """Trains the network for one kind of finding.

    A positive image with no marked cause is a bag in the sense of multiple-instance learning: its top instance, the
    highest peak of malignancy, is trained towards the image's label.
    """

    def __init__(self, context: Context, kind: FindingKind) -> None:
        settings = context.settings
        self.context, self.settings, self.kind, self.loop = context, settings, kind, context.loop
        self.detector, self.pixel_mm = settings.of(kind), settings.pixel_mm_of(kind)
        self.samples, self.validation = (
            [sample for sample in some if sample.pixel_mm <= self.detector.coarsest_mm]
            for some in (context.training, context.validation)
        )
        self.targets = [targets_for(sample, kind, settings.targets) for sample in self.samples]
        self.input_image = self._inputs(self.samples)
        self.teacher: DenseNetwork | None = None
        table = read_patch_table(context.workspace.cache, self.samples)
        self.has_marks = bool((table["role"] == kind).any())
        marking = sum(sample.case.is_marked(kind) or bool(sample.case.lesions_of(kind)) for sample in self.samples)
        self.steps = context.steps(self.detector, marking * self.has_marks)
        tissue = table[table["role"] == "tissue"]
        gives_negatives = np.array([NO in targets.background for targets in self.targets], bool)
        known, none = Positions.of(tissue[gives_negatives[tissue["image"]]]), Positions.of(tissue[:0])
        lesions, self.instance_groups = table[table["role"].isin(SEEN_BY[kind])], [TOP_INSTANCES]
        if lesions.empty and not self.detector.mix.synthetic:
            # A network that has seen no lesion would pick its instances by chance, so any positive tissue stands in.
            lesions = tissue[np.array([targets.unexplained for targets in self.targets], bool)[tissue["image"]]]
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
        patches = apply_jitter(patches, batch["jitter"], self.kind)
        logits = network(patches)
        loss = dense_loss(logits, batch["targets"], batch["top_instance"], self.settings.loss)
        return loss + distillation_loss(logits, self.teacher(patches), self.settings.teacher) if self.teacher else loss

    def mine(self, network: DenseNetwork, name: str, steps: int, step: int) -> None:
        """Score whole images, and replace the hard negatives and the top instances with what they show."""
        task, scorer, cell_mm = f"{name}_mining_{step}", for_scoring(network), STRIDE * self.pixel_mm
        mining = self.detector.mining
        chosen = images_to_mine(self.targets, self._mined_images(steps), self.loop.generator(f"{name}_mining", step))
        wrong, instances = [], []
        for image in tracked(chosen, task, len(chosen), self.loop.progress):
            targets = self.targets[image]
            logits = logit_maps(scorer, self.input_image(image), self.settings.scoring.pass_temperature)
            wrong += [(*peak, image) for peak in false_peaks(logits, targets, cell_mm, mining.peaks)]
            if targets.unexplained:
                instances += [(*peak, image) for peak in top_peaks(logits[..., 1].copy(), cell_mm, 1)]
        for group, found in ((HARD_NEGATIVES, sorted(wrong, reverse=True)[: len(chosen)]), (TOP_INSTANCES, instances)):
            self.groups[group] = Positions.of(pd.DataFrame(found, columns=["logit", "x", "y", "image"]))

    def validate(self, inputs: InputCache, network: DenseNetwork) -> dict[str, float]:
        """The breast AUC of this detector alone and, where it has lesions to find, the share that it finds."""
        scoring, outcomes = self.settings.scoring, []
        for index, sample in enumerate(self.validation):
            logits = logit_maps(network, inputs(index), scoring.pass_temperature, self.detector.test_sizes)
            detection = Detection(logits, self.kind, self.settings)
            is_marked = sample.case.is_marked(self.kind)
            findings = detection.findings(resample(sample.load(), scoring.heat_mm)) if is_marked else []
            prediction = Prediction(detection.evidence(), tuple(findings))
            outcomes.append(Outcome(sample.case, prediction, sample.acquisition.pixel_mm))
        metrics = {"auc": breast_auc(self.validation, [outcome.prediction.score for outcome in outcomes])}
        cohort = Cohort(outcomes, EvaluateSettings().min_dice)
        if (froc := cohort.froc(self.kind)).exists:
            metrics["tpr"] = float(np.mean(observed(partial(froc.rates, limits=VALIDATION_FPIS), cohort.patients)))
        return metrics

    def costs(self, has_teacher: bool, continues: bool) -> dict[str, float]:
        """Each task's work, in pixels passed forward through a network."""
        mm2 = np.mean([sample.load().pixels.size * sample.pixel_mm**2 for sample in self.samples[:50]])
        depth, batch = (self.detector.deepest_stride / 16) ** 0.6, self.detector.batch * self.detector.patch**2
        image, costs = depth * float(mm2) / self.pixel_mm**2, {}
        runs = [
            (self.kind, self.steps, 1.0, continues),
            *[(TEACHER, self._teacher_steps, TEACHER_COST, False)] * has_teacher,
        ]
        for name, steps, size, at_once in runs:
            taught = TEACHER_COST * (has_teacher and name != TEACHER)
            checked = self.settings.validation.checks * len(self.validation) * self.has_marks
            costs[name] = steps * (3 * size + taught) * batch * depth + size * checked * image
            for step in self._pauses(steps, at_once):
                costs[f"{name}_mining_{step}"] = size * self._mined_images(steps) * image
        return costs

    def run(self, network: DenseNetwork, teacher: DenseNetwork | None, continues: bool) -> list[str]:
        """Train `network` in place, after its teacher. One that `continues` a parent mines before its first step."""
        loop, notes = self.loop, []
        self.input_image.fill(loop.threads, loop.progress)
        self.extractor = make_extractor(
            HostExtractor(self.input_image, self.detector.patch), len(self.samples), loop.device
        )
        if teacher:
            unmined = list(self.groups)
            notes += self._train(
                teacher, TEACHER, self._teacher_steps, self.settings.teacher.learning_rate_factor, False
            )
            self.groups, self.teacher = unmined, for_scoring(teacher)
        factor = self.settings.fine_tuning_rate_factor if continues else 1
        return notes + self._train(network, self.kind, self.steps, factor, continues)

    def _train(
        self, network: DenseNetwork, name: str, steps: int, rate_factor: float, mines_at_once: bool
    ) -> list[str]:
        phase = Phase(
            name, self.context.optimisation(network, steps, rate_factor), self.draw, partial(self.loss, network)
        )
        # Labels say too little of a detector that learns synthetic clusters to choose its weights by them.
        is_judged = self.has_marks or not self.detector.mix.synthetic
        measure = partial(self.validate, self._inputs(self.validation)) if is_judged else None
        mine = partial(self.mine, network, name, steps)
        validated = Validated(self.loop, self.validation, self.settings.validation)
        return validated.train(network, phase, measure, self._pauses(steps, mines_at_once), mine)

    @property
    def _teacher_steps(self) -> int:
        return max(2, round(self.steps * self.settings.teacher.steps_factor))

    def _pauses(self, steps: int, at_once: bool) -> list[int]:
        mining = self.detector.mining
        pauses = {int(share * steps) for share in np.linspace(mining.first, mining.last, mining.rounds)} - {0}
        return sorted(pauses | {0}) if at_once and mining.rounds else sorted(pauses)

    def _mined_images(self, steps: int) -> int:
        more = max(1, steps / self.detector.least_steps) ** 0.5
        return min(len(self.samples), round(self.detector.mining.images * more))

    def _inputs(self, samples: Sequence[Sample]) -> InputCache:
        key = f"{self.kind} {self.pixel_mm} {self.settings.inputs.model_dump_json()}"
        make = partial(detector_input, kind=self.kind, settings=self.settings)
        return InputCache(samples, make, key, self.context.workspace.scratch)
