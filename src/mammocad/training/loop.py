"""The one training loop."""

import zlib
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

import numpy as np
import torch
from torch import nn

from mammocad.core.errors import UserError
from mammocad.core.model import CurvePoint
from mammocad.core.progress import Progress, silent, with_overall
from mammocad.core.workspace import Workspace
from mammocad.training.checkpoints import Checkpoints
from mammocad.training.hardware.cuda_graphs import GraphedStep
from mammocad.training.hardware.devices import best_device, keep_freed_memory
from mammocad.training.hardware.distributed import REPLICAS, Replicas
from mammocad.training.patches.extraction import Arrays, Tensors

CURVE_POINTS = 20
MOST_LOADERS = 8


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
    """A run of steps: `draw` makes a batch on the host, in any thread, and `loss` scores it on the device."""

    name: str
    optimisation: Optimisation
    draw: Callable[[np.random.Generator], Arrays]
    loss: Callable[[Tensors], torch.Tensor]
    freeze_statistics: bool = False
    after_step: Callable[[], None] = lambda: None


@dataclass
class Loop:
    """Runs one fit's phases. A step's randomness depends on its number alone, so a resumed fit ends the same."""

    seed: int
    device: torch.device
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    progress: Progress = silent
    threads: int = 1
    replicas: Replicas = field(default_factory=REPLICAS.get)
    curves: list[CurvePoint] = field(default_factory=list)

    @classmethod
    def begin(cls, seed: int, workspace: Workspace, progress: Progress) -> "Loop":
        """On the best device, with torch seeded for the networks that are made next."""
        torch.manual_seed(seed)
        torch.set_num_threads(workspace.threads)
        checkpoints = Checkpoints(workspace.checkpoints, read_only=REPLICAS.get().rank > 0)
        return cls(seed, best_device(), checkpoints, progress, workspace.threads)

    def expect(self, costs: Mapping[str, float]) -> None:
        """Report overall progress from now on, given what each task will cost."""
        self.progress = with_overall(self.progress, costs)

    def generator(self, name: str, step: int = 0) -> np.random.Generator:
        """Random numbers that depend on the seed, this name and this step alone."""
        return np.random.default_rng([self.seed % 2**32, zlib.crc32(name.encode()), step])

    def has_finished(self, phase: Phase, stop: int) -> bool:
        """Whether a killed fit had already run the steps up to `stop`."""
        return self.checkpoints.steps_done(f"{phase.name}-{stop}") == stop

    def run(self, network: nn.Module, phase: Phase, start: int = 0, stop: int | None = None) -> None:
        """Train through the phase, or from `start` to `stop` so that the caller can mine or validate between.

        Each of n replicas takes every n-th batch, so that there are fewer and larger steps, at √n times the rate.
        """
        keep_freed_memory()
        steps, replicas = phase.optimisation.steps, self.replicas
        stop = steps if stop is None else stop
        if start == 0:
            self.optimiser = phase.optimisation.optimiser(network, self.device)
        name = f"{phase.name}-{stop}"
        start, losses = self.checkpoints.restore(name, network, self.optimiser) or (start, torch.zeros(steps))
        losses = losses.to(self.device)
        take_step = self._stepper(network, phase)
        network.train(not phase.freeze_statistics)
        numbers = range(start, stop, replicas.size)
        for step, batch in zip(numbers, self._batches(phase, numbers), strict=True):
            self.optimiser.param_groups[0]["lr"].fill_(phase.optimisation.rate_at(step) * replicas.size**0.5)
            # Forked, so that a layer which is made later is the same whether or not these steps were resumed.
            with torch.random.fork_rng(devices=[]):
                dropout = self.generator("dropout", step + replicas.rank)
                torch.default_generator.manual_seed(int(dropout.integers(2**63)))
                losses[step] = take_step(batch)
            phase.after_step()
            done = min(step + replicas.size, stop)
            self.progress(phase.name, done, steps)
            if done == stop or self.checkpoints.due():
                self.checkpoints.save(name, network, self.optimiser, done, losses)
        replicas.align(losses, *network.buffers())
        network.eval()
        self._record(phase, losses.cpu())

    def _batches(self, phase: Phase, steps: range) -> Iterator[Arrays]:
        """Drawn ahead by threads, while the network works."""
        loaders = min(self.threads, MOST_LOADERS)
        with ThreadPoolExecutor(loaders) as pool:
            drawn = (pool.submit(phase.draw, self.generator(phase.name, step + self.replicas.rank)) for step in steps)
            ahead = deque(islice(drawn, 2 * loaders))
            while ahead:
                ahead.extend(islice(drawn, 1))
                yield ahead.popleft().result()

    def _stepper(self, network: nn.Module, phase: Phase) -> Callable[[Arrays], torch.Tensor]:
        loss_of = self.replicas.shared(network, phase.loss)

        def step(batch: Tensors) -> torch.Tensor:
            self.optimiser.zero_grad()
            loss = loss_of(batch)
            loss.backward()
            self.optimiser.step()
            return loss.detach()

        if self.device.type == "cuda" and self.replicas.size == 1:
            return GraphedStep(step, self.device)
        return lambda batch: step({name: torch.from_numpy(array).to(self.device) for name, array in batch.items()})

    def _record(self, phase: Phase, losses: torch.Tensor) -> None:
        if not losses.isfinite().all():
            raise UserError(f"the loss of {phase.name} is not finite: lower the learning rate")
        for steps in losses.nonzero()[:, 0].split(max(1, len(losses) // CURVE_POINTS)):
            if len(steps):
                self.curves.append(CurvePoint(f"{phase.name}_loss", int(steps[-1]) + 1, float(losses[steps].mean())))
