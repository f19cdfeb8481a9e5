"""A network's tensors on disk, and its faster form for scoring."""

import copy
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

import torch
from safetensors.torch import save
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from mammocad.core.storage import atomic

N = TypeVar("N", bound=nn.Module)
WEIGHTS_FILE, CONFIG_FILE = "network.safetensors", "network.json"


def save_tensors(tensors: Mapping[str, torch.Tensor], path: Path) -> None:
    """Write a safetensors file, whole or not at all."""
    with atomic(path) as partial:
        partial.write_bytes(save({name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}))


def placed(network: N, device: torch.device) -> N:
    """The network on `device`, with channels last in memory."""
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def for_scoring(network: N) -> N:
    """A frozen copy, with each batch normalisation that directly follows a convolution folded into it."""
    frozen = copy.deepcopy(network).eval().requires_grad_(False)
    for parent in list(frozen.modules()):
        for (first, convolution), (second, norm) in pairwise(list(parent.named_children())):
            # Only these pairs are known to run one after the other. Subclasses may hold an activation too.
            in_order = isinstance(parent, nn.Sequential) or second == first.replace("conv", "bn")
            if in_order and type(convolution) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                setattr(parent, first, fuse_conv_bn_eval(convolution, norm))
                setattr(parent, second, nn.Identity().eval())
    return frozen
