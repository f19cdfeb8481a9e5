"""Several processes on one fit, through torch's DistributedDataParallel."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass

import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel

from mammocad.training.patches.extraction import Tensors

Loss = Callable[[Tensors], torch.Tensor]


class _LossModule(nn.Module):
    """DistributedDataParallel must be called for the forward pass, and a loss calls its network's parts itself."""

    def __init__(self, network: nn.Module, loss: Loss) -> None:
        super().__init__()
        self.network, self.loss = network, loss

    def forward(self, batch: Tensors) -> torch.Tensor:
        return self.loss(batch)


@dataclass(frozen=True, slots=True)
class Replicas:
    """The processes that train one network together. Rank 0 alone writes."""

    rank: int = 0
    size: int = 1
    group: "distributed.ProcessGroup | None" = None

    def shared(self, network: nn.Module, loss: Loss) -> Loss:
        """`loss`, with a backward pass that averages the gradients of all replicas."""
        if self.size == 1:
            return loss
        return DistributedDataParallel(
            _LossModule(network, loss), process_group=self.group, find_unused_parameters=True
        )

    def align(self, *tensors: torch.Tensor) -> None:
        """Give every replica the values of rank 0, in place."""
        for tensor in tensors if self.size > 1 else ():
            distributed.broadcast(tensor, group=self.group, group_src=0)


REPLICAS: ContextVar[Replicas] = ContextVar("replicas", default=Replicas())  # noqa: B039
