"""The processes that `torchrun` starts. Each trains whole fits, so the result is that of one process."""

import os
from collections.abc import Callable
from datetime import timedelta

LONGEST_FIT = timedelta(days=30)


def is_under_torchrun() -> bool:
    """Whether this process is one of torchrun's ranks."""
    return "TORCHELASTIC_RUN_ID" in os.environ


def share_out(work: Callable[[slice], None]) -> bool:
    """Give `work` this rank's slice of a list, and wait for the other ranks. True on the rank that goes on."""
    import torch
    from torch import distributed

    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    # No tensor passes between ranks, so gloo serves for GPUs too.
    distributed.init_process_group("gloo", timeout=LONGEST_FIT)
    try:
        rank = distributed.get_rank()
        work(slice(rank, None, distributed.get_world_size()))
        distributed.barrier()
    finally:
        distributed.destroy_process_group()
    return rank == 0
