"""Patch training at the paper's size: the project's loop beside an ordinary PyTorch one."""

import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader

from mammocad.core.mammogram import Sample
from mammocad.core.records import FindingKind
from mammocad.models.curriculum.network import FEATURES, WideResNet
from mammocad.models.curriculum.patch_stages import PatchStages, ScaleImages
from mammocad.models.curriculum.settings import CurriculumSettings
from mammocad.training.hardware.devices import best_device
from mammocad.training.loop import Loop
from mammocad.training.patches.extraction import FULL_SCALE, Arrays, HostExtractor, make_extractor
from mammocad.training.patches.table import read_patch_table
from mammocad.training.weights import placed

PAPER = CurriculumSettings(preset="paper").resolved([])
SHARES = (0.5, 0.25, 0.25)
WARM_UP_STEPS = 5
GPU_LOADER_WORKERS = 4


class _Stopwatch:
    """Times the steps after the warm-up."""

    def __init__(self, steps: int) -> None:
        self.steps = steps
        self.marks: list[float] = []

    def __call__(self, task: str, done: int, total: int) -> None:
        if done in (WARM_UP_STEPS, WARM_UP_STEPS + self.steps):
            if best_device().type == "cuda":
                torch.cuda.synchronize()
            self.marks.append(time.perf_counter())

    @property
    def seconds_a_step(self) -> float:
        return (self.marks[1] - self.marks[0]) / self.steps


class _Batches(torch.utils.data.Dataset[Arrays]):
    def __init__(self, stages: PatchStages, count: int) -> None:
        self.stages, self.count = stages, count

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, step: int) -> Arrays:
        return self.stages.draw(SHARES, np.random.default_rng(step))


def patch_training_seconds(
    samples: Sequence[Sample], patch_table: Path, scales: Sequence[FindingKind], steps: int
) -> tuple[list[float], list[float]]:
    """For each scale, seconds a step of 32 patches, sampling included: plain, and the project's.

    Every plain loop runs first, since the project's changes how the process allocates memory.
    """
    table = read_patch_table(patch_table, samples)
    plain = [_plain(_stages(samples, table, scale), steps) for scale in scales]
    return plain, [_ours(_stages(samples, table, scale), steps) for scale in scales]


def _stages(samples: Sequence[Sample], table: pd.DataFrame, scale: FindingKind) -> PatchStages:
    images, device = ScaleImages(samples, PAPER, scale), best_device()
    for image in range(len(samples)):
        images.input_image(image)
    network, head = WideResNet(PAPER.of(scale).blocks).to(device), nn.Conv2d(FEATURES, 1, 1).to(device)
    return PatchStages(images, table, HostExtractor(images.input_image, PAPER.patch_stages.patch), network, head)


def _plain(stages: PatchStages, steps: int) -> float:
    """Float32, eager, with patches cut on the CPU."""
    device, watch = best_device(), _Stopwatch(steps)
    network = nn.Sequential(stages.network.get_submodule("layers"), stages.lesion_head)
    optimiser = torch.optim.RMSprop(network.parameters(), PAPER.patch_stages.learning_rate, alpha=0.9)
    on_gpu, batches = device.type == "cuda", _Batches(stages, WARM_UP_STEPS + steps)
    loader = DataLoader(batches, None, num_workers=GPU_LOADER_WORKERS * on_gpu, pin_memory=on_gpu)
    for step, batch in enumerate(loader, 1):
        patches = batch["patches"].to(device, non_blocking=True).float()[..., 0].unsqueeze(1) / FULL_SCALE
        labels = (batch["groups"].to(device, non_blocking=True) > 0).float()
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(network(patches).mean((1, 2, 3)), labels).backward()
        optimiser.step()
        watch("plain", step, len(batches))
    return watch.seconds_a_step


def _ours(stages: PatchStages, steps: int) -> float:
    device, watch = best_device(), _Stopwatch(steps)
    stages.extractor = make_extractor(
        HostExtractor(stages.images.input_image, PAPER.patch_stages.patch), len(stages.images.samples), device
    )
    phase = stages.phase("timed", (WARM_UP_STEPS + steps) * PAPER.patch_stages.batch, SHARES, None)
    Loop(0, device, progress=watch).run(placed(nn.ModuleList([stages.network, stages.lesion_head]), device), phase)
    return watch.seconds_a_step
