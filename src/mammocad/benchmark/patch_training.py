"""Patch training at the paper's size: the project's loop beside an ordinary PyTorch one."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader

from mammocad.core.mammogram import Sample
from mammocad.networks.curriculum.network import FEATURES, WideResNet
from mammocad.networks.curriculum.patch_stages import PatchStages, ScaleImages
from mammocad.networks.curriculum.schedule import PRESETS
from mammocad.networks.cutting import Arrays, HostCutter, make_cutter
from mammocad.networks.devices import best_device
from mammocad.networks.loop import Loop
from mammocad.networks.patch_table import read_patch_table
from mammocad.networks.weights import placed

PAPER = PRESETS["paper"]
SHARES = (0.5, 0.25, 0.25)
WARM_UP_STEPS = 5
GPU_LOADER_WORKERS = 4


class _Stopwatch:
    """Times the steps after the warm-up."""

    def __init__(self, clock: Callable[[], float], device: torch.device, steps: int) -> None:
        self.clock, self.device, self.steps = clock, device, steps
        self.marks: list[float] = []

    def __call__(self, task: str, done: int, total: int) -> None:
        if done in (WARM_UP_STEPS, WARM_UP_STEPS + self.steps):
            if self.device.type == "cuda":
                torch.cuda.synchronize()
            self.marks.append(self.clock())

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
    samples: Sequence[Sample],
    patch_table: Path,
    scale_index: int,
    steps: int,
    clock: Callable[[], float] = time.perf_counter,
) -> tuple[float, float]:
    """Seconds a step of 32 patches, sampling included: plain float32 eager with a CPU loader, and the project's."""
    device, scale = best_device(), PAPER.layout.scales[scale_index]
    images, table = ScaleImages(samples, scale, size_augmentation=True), read_patch_table(patch_table, samples)
    host = HostCutter(images.picture, PAPER.patch)
    for image in range(len(samples)):
        images.picture(image)
    plain, fast = _Stopwatch(clock, device, steps), _Stopwatch(clock, device, steps)
    total = WARM_UP_STEPS + steps

    network, head = WideResNet(scale.blocks).to(device), nn.Conv2d(FEATURES, 1, 1).to(device)
    optimiser = torch.optim.RMSprop([*network.parameters(), *head.parameters()], PAPER.learning_rate, alpha=0.9)
    batches = _Batches(PatchStages(images, table, host, PAPER, network, head), total)
    on_gpu = device.type == "cuda"
    for step, batch in enumerate(
        DataLoader(batches, None, num_workers=GPU_LOADER_WORKERS * on_gpu, pin_memory=on_gpu), 1
    ):
        patches = batch["patches"].to(device, non_blocking=True).float()[..., 0].unsqueeze(1) / 65535
        logits = head(network.layers(patches)).mean((1, 2, 3))
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(
            logits, (batch["groups"].to(device, non_blocking=True) > 0).float()
        ).backward()
        optimiser.step()
        plain("plain", step, total)

    network, head = placed(WideResNet(scale.blocks), device), nn.Conv2d(FEATURES, 1, 1).to(device)
    stages = PatchStages(images, table, make_cutter(host, len(samples), device), PAPER, network, head)
    Loop(0, device, progress=fast).run(
        nn.ModuleList([network, head]), stages.phase("timed", total * PAPER.batch, SHARES, None)
    )
    return plain.seconds_a_step, fast.seconds_a_step
