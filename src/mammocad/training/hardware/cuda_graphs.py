"""Training steps replayed as CUDA graphs: these networks are so small that launching kernels is most of their time."""

from collections import Counter
from collections.abc import Callable

import torch

from mammocad.training.patches.extraction import Arrays, Tensors

Shapes = tuple[tuple[int, ...], ...]
EAGER_RUNS = 2


class GraphedStep:
    """Runs `step` eagerly the first times that it meets a batch's shapes, and replays a capture from then on."""

    def __init__(self, step: Callable[[Tensors], torch.Tensor], device: torch.device) -> None:
        self.step, self.device = step, device
        self.seen: Counter[Shapes] = Counter()
        self.captures: dict[Shapes, tuple[torch.cuda.CUDAGraph, Tensors, torch.Tensor]] = {}
        self.stream = torch.cuda.Stream(device)
        self.pool = torch.cuda.graph_pool_handle()

    def __call__(self, batch: Arrays) -> torch.Tensor:
        shapes = tuple(array.shape for array in batch.values())
        self.seen[shapes] += 1
        if shapes not in self.captures:
            inputs = {name: torch.from_numpy(array).to(self.device) for name, array in batch.items()}
            if self.seen[shapes] <= EAGER_RUNS:
                return self._warm_up(inputs)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool=self.pool, stream=self.stream, capture_error_mode="thread_local"):
                self.captures[shapes] = graph, inputs, self.step(inputs)
        graph, buffers, loss = self.captures[shapes]
        for name, array in batch.items():
            buffers[name].copy_(torch.from_numpy(array), non_blocking=True)
        graph.replay()
        return loss

    def _warm_up(self, inputs: Tensors) -> torch.Tensor:
        torch.cuda.synchronize(self.device)
        with torch.cuda.stream(self.stream):
            loss = self.step(inputs)
        torch.cuda.synchronize(self.device)
        return loss
