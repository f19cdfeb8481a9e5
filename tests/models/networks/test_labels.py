"""What single calcifications and incomplete marks may teach."""

import numpy as np
import torch
from support.networks import disc, sample, with_truth
from torch import nn

from mammocad.core.records import Lesion
from mammocad.models.curriculum.network import STRIDE
from mammocad.models.curriculum.patch_stages import MALIGNANT, NORMAL, SYNTHETIC, PatchStages, ScaleImages
from mammocad.models.curriculum.settings import CurriculumSettings
from mammocad.models.dense.fitting.mining import false_peaks
from mammocad.models.dense.fitting.targets import NO, UNKNOWN, targets_for
from mammocad.models.dense.settings import TargetSettings
from mammocad.training.patches.extraction import HostExtractor, patch_affines
from mammocad.training.patches.table import build_patch_table, read_patch_table
from mammocad.training.settings import PatchSettings

KIND = "calcification"


def with_mark(base, shape, **truth):
    outline = disc(*base.frame.to_file((100, 160)).tolist(), 2 if shape == "point" else 12)
    return with_truth(base, **{"lesions": (Lesion(KIND, shape, outline),), "annotated": (KIND,)} | truth)


def stages_for(samples, folder, network=None):
    build_patch_table(samples, PatchSettings(), folder)
    images = ScaleImages(samples, CurriculumSettings(size_augmentation=False).resolved(samples), KIND)
    extractor, table = HostExtractor(images.input_image, 3 * STRIDE), read_patch_table(folder, samples)
    return PatchStages(images, table, extractor, network, nn.Identity())


def test_a_single_calcification_is_neither_a_lesion_nor_normal(tmp_path):
    marked = with_mark(sample(tmp_path, 1), "point")
    stages = stages_for([marked], tmp_path)
    assert set(stages.table["role"]) == {"tissue"}
    assert stages.outlines == [[]]
    assert np.hypot(*(stages.groups[NORMAL].centres - (25, 40)).T).min() > 10
    labels = targets_for(marked, KIND, TargetSettings()).rasterised(patch_affines([(25, 40)], 0.25, 64)[0], 64, 1)
    assert set(labels[:, 32, 32]) == {UNKNOWN} and set(labels.ravel()) == {NO, UNKNOWN}


def test_only_fully_marked_images_give_the_curriculum_negatives(tmp_path):
    samples = [
        with_mark(sample(tmp_path, 1), "outline"),
        with_mark(sample(tmp_path, 3), "outline", unlocated=(KIND,)),
        with_truth(sample(tmp_path, 0), annotated=(KIND,), unlocated=(KIND,)),
        with_truth(sample(tmp_path, 2), annotated=()),
    ]
    cells = torch.zeros(16, 1, 2, 2, requires_grad=True)
    stages = stages_for(samples, tmp_path, lambda patches: cells)
    assert [set(stages.groups[group].images) for group in (NORMAL, SYNTHETIC, MALIGNANT)] == [{0}, {0}, {0, 1}]

    phase = stages.phase("detection", 16, (0, 0, 1), None)
    batch = phase.draw(np.random.default_rng(0))
    phase.loss({name: torch.from_numpy(array) for name, array in batch.items()}).backward()
    off_lesion = ~batch["lesions"].reshape(16, 2, 6, 2, 6).any((2, 4))
    taught, complete = cells.grad[:, 0].numpy() != 0, batch["gives_negatives"][:, None, None]
    assert set(taught[off_lesion & ~complete]) == {False} and set(taught[off_lesion & complete]) == {True}


def test_mining_finds_no_false_lesion_where_marks_are_incomplete(tmp_path):
    logits = np.full((20, 20, 2), -40, np.float32)
    logits[10, 10, 0] = 5
    changes = [{}, {"unlocated": ("mass",)}, {"annotated": ()}]
    truths = [targets_for(with_truth(sample(tmp_path, 0), **change), "mass", TargetSettings()) for change in changes]
    assert [len(false_peaks(logits, truth, 3.6, 3)) for truth in truths] == [1, 0, 0]
