"""The processes that `torchrun` starts."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

from mammocad.core.compute.parallel import worker_count

LONGEST_FIT = timedelta(days=30)


@dataclass(frozen=True, slots=True)
class Rank:
    """Process `number` of `ranks`, of which `local_ranks` share its machine."""

    number: int
    ranks: int
    local_ranks: int = 1

    def cores(self, fits: int) -> int:
        """As many as a fit has without torchrun, so that the result is the same, unless ranks share the fits."""
        return max(1, worker_count() // max(fits, self.local_ranks))

    @contextmanager
    def in_groups(self, count: int) -> Iterator[None]:
        """Within this, the ranks whose numbers are equal modulo `count` train networks together. All must enter."""
        import torch
        from torch import distributed

        from mammocad.training.hardware.distributed import REPLICAS, Replicas

        members = [list(range(first, self.ranks, count)) for first in range(count)]
        backend = "nccl" if torch.cuda.is_available() else "gloo"
        group, _ = distributed.new_subgroups_by_enumeration(members, timeout=LONGEST_FIT, backend=backend)
        assert isinstance(group, distributed.ProcessGroup)
        token = REPLICAS.set(Replicas(self.number // count, len(members[self.number % count]), group))
        try:
            yield
        finally:
            REPLICAS.reset(token)


def is_under_torchrun() -> bool:
    """Whether this process is one of torchrun's ranks."""
    return "TORCHELASTIC_RUN_ID" in os.environ


def share_out(work: Callable[[Rank], None]) -> bool:
    """Do `work` as this process's rank, and wait for the other ranks. True on the rank that goes on."""
    import torch
    from torch import distributed

    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    # Tensors pass only within the groups that `Rank.in_groups` makes, so gloo serves for GPUs too.
    distributed.init_process_group("gloo", timeout=LONGEST_FIT)
    try:
        rank = Rank(distributed.get_rank(), distributed.get_world_size(), int(os.environ["LOCAL_WORLD_SIZE"]))
        work(rank)
        distributed.barrier()
    finally:
        distributed.destroy_process_group()
    return rank.number == 0
