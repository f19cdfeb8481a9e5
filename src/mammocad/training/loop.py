"""The one training loop."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from torch import nn

from mammocad.core.errors import UserError
from mammocad.core.model import CurvePoint
from mammocad.core.progress import Progress, silent
from mammocad.training.checkpoints import Checkpoints
from mammocad.training.cuda_graphs import GraphedStep
from mammocad.training.devices import best_device, keep_freed_memory
from mammocad.training.patches.extraction import Arrays, Tensors

CURVE_POINTS = 20


@dataclass(frozen=True, slots=True)
class Optimisation:
    """RMSProp runs at a constant rate; AdamW warms up and then decays along a cosine."""

    method: Literal["rmsprop", "adamw"]
    steps: int
    learning_rate: float
    warm_up: float
    weight_decay: float = 0.0

    def rate_at(self, step: int) -> float:
        """The learning rate of a step. Unlike torch's schedulers this has no state, so a checkpoint needs none."""
        if self.method == "rmsprop":
            return self.learning_rate
        done = (step + 0.5) / self.steps
        decay = np.cos(np.pi / 2 * (done - self.warm_up) / (1 - self.warm_up)) ** 2
        return self.learning_rate * min(done / self.warm_up, decay)

    def optimiser(self, network: nn.Module, device: torch.device) -> torch.optim.Optimizer:
        # A captured step reads its rate from a tensor.
        graphed = device.type == "cuda"
        rate = torch.tensor(self.learning_rate, device=device)
        if self.method == "rmsprop":
            return torch.optim.RMSprop(network.parameters(), rate, alpha=0.9, capturable=graphed)
        return torch.optim.AdamW(
            network.parameters(), rate, weight_decay=self.weight_decay, fused=True, capturable=graphed
        )


@dataclass(frozen=True)
class Phase:
    """A run of steps: `draw` makes a batch on the host, and `loss` scores it on the device."""

    name: str
    optimisation: Optimisation
    draw: Callable[[np.random.Generator], Arrays]
    loss: Callable[[Tensors], torch.Tensor]
    freeze_statistics: bool = False


@dataclass
class Loop:
    """Runs one fit's phases. A step's randomness depends on its number alone, so a resumed fit ends the same."""

    seed: int
    device: torch.device
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    progress: Progress = silent
    curves: list[CurvePoint] = field(default_factory=list)

    @classmethod
    def begin(cls, seed: int, checkpoints: Path | None, progress: Progress) -> "Loop":
        """On the best device, with torch seeded for the networks that are made next."""
        torch.manual_seed(seed)
        return cls(seed, best_device(), Checkpoints(checkpoints), progress)

    def generator(self, name: str, step: int = 0) -> np.random.Generator:
        """Random numbers that depend on the seed, this name and this step alone."""
        return np.random.default_rng([self.seed % 2**32, zlib.crc32(name.encode()), step])

    def run(self, network: nn.Module, phase: Phase, start: int = 0, stop: int | None = None) -> None:
        """Train through the phase, or from `start` to `stop` so that the caller can mine or validate between."""
        keep_freed_memory()
        steps = phase.optimisation.steps
        stop = steps if stop is None else stop
        if start == 0:
            self.optimiser = phase.optimisation.optimiser(network, self.device)
        name = f"{phase.name}-{stop}"
        start, losses = self.checkpoints.restore(name, network, self.optimiser) or (start, torch.zeros(steps))
        losses = losses.to(self.device)
        take_step = self._stepper(phase)
        network.train(not phase.freeze_statistics)
        for step in range(start, stop):
            self.optimiser.param_groups[0]["lr"].fill_(phase.optimisation.rate_at(step))
            losses[step] = take_step(phase.draw(self.generator(phase.name, step)))
            self.progress(phase.name, step + 1, steps)
            if step + 1 == stop or self.checkpoints.due():
                self.checkpoints.save(name, network, self.optimiser, step + 1, losses)
        network.eval()
        self._record(phase, losses.cpu())

    def _stepper(self, phase: Phase) -> Callable[[Arrays], torch.Tensor]:
        def step(batch: Tensors) -> torch.Tensor:
            self.optimiser.zero_grad()
            loss = phase.loss(batch)
            loss.backward()
            self.optimiser.step()
            return loss.detach()

        if self.device.type == "cuda":
            return GraphedStep(step, self.device)
        return lambda batch: step({name: torch.from_numpy(array) for name, array in batch.items()})

    def _record(self, phase: Phase, losses: torch.Tensor) -> None:
        if not losses.isfinite().all():
            raise UserError(f"the loss of {phase.name} is not finite: lower the learning rate")
        for steps in losses.nonzero()[:, 0].split(max(1, len(losses) // CURVE_POINTS)):
            if len(steps):
                self.curves.append(CurvePoint(f"{phase.name}_loss", int(steps[-1]) + 1, float(losses[steps].mean())))
