"""Where networks run, and in what precision."""

import ctypes
import platform
from functools import cache

import torch

from mammocad.core.compute.parallel import worker_count


@cache
def best_device() -> torch.device:
    """An NVIDIA GPU, else Apple's, else the processor."""
    return torch.device("cuda" if torch.cuda.is_available() else "mps" if torch.mps.is_available() else "cpu")


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has it; emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device) -> torch.autocast:
    """A context that computes in bfloat16 where the hardware has it."""
    # CUDA graphs cannot replay the cache of cast weights.
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device), cache_enabled=False)


@cache
def keep_freed_memory() -> None:
    """Stop glibc from returning large blocks, since faulting them in again slows a training step by 7 to 19%.

    The setting holds for the whole process, so only training calls this.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 2**30)
        ctypes.CDLL(None).mallopt(mmap_threshold, 2**25)


def fits_at_once() -> int:
    """A core for each fit is faster than all cores on one, but a GPU is not shared."""
    return worker_count() if best_device().type == "cpu" else 1
