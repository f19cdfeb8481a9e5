"""Batch normalisation and ReLU as one step, for training in bfloat16 on a CPU.

The Wide ResNets are so narrow that PyTorch's separate passes over memory cost half as much as the convolutions.
"""

from typing import Any

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from mammocad.core.arrays import Floats

Halves = NDArray[np.uint16]
"""The bits of bfloat16 numbers, an image row to a line. The kernels take one value for each place in such a line."""
kernel = numba.njit(cache=True, nogil=True, fastmath=True)


def norm_relu(norm: nn.Module, x: torch.Tensor) -> torch.Tensor:
    if norm.training and x.is_cpu and x.dtype == torch.bfloat16:
        return _NormRelu.apply(x, norm.weight, norm.bias, norm)
    return norm(x).relu_()


class _NormRelu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, norm: Any) -> torch.Tensor:
        x, count = x.contiguous(memory_format=torch.channels_last), x.numel() // len(weight)
        mean, square = _by_channel(_moments(_lines(x)), x) / count
        variance = (square - mean**2).clamp(min=0)
        norm.running_mean.lerp_(mean, norm.momentum)
        norm.running_var.lerp_(variance * count / max(1, count - 1), norm.momentum)
        inverse = (variance + norm.eps).rsqrt()
        scale = weight * inverse
        shift, y = bias - mean * scale, torch.empty_like(x)
        _rectify(_lines(x), _by_place(x, scale, shift), _lines(y))
        context.save_for_backward(x, mean, inverse, scale, shift)
        return y

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor, None]:
        x, mean, inverse, scale, shift = context.saved_tensors
        of_y, count = _lines(gradients[0].contiguous(memory_format=torch.channels_last)), x.numel() // len(mean)
        of_bias, with_x = _by_channel(_passed_moments(_lines(x), of_y, _by_place(x, scale, shift)), x)
        of_weight, of_x = (with_x - mean * of_bias) * inverse, torch.empty_like(x)
        slope = -scale * inverse * of_weight / count
        offset = -scale * of_bias / count - slope * mean
        _input_gradient(_lines(x), of_y, _by_place(x, scale, shift, slope, offset), _lines(of_x))
        return of_x, of_weight, of_bias, None


def _lines(x: torch.Tensor) -> Halves:
    return x.detach().permute(0, 2, 3, 1).view(torch.uint16).numpy().reshape(-1, x.shape[1] * x.shape[3])


def _by_place(x: torch.Tensor, *by_channel: torch.Tensor) -> Floats:
    return torch.stack(by_channel).repeat(1, x.shape[3]).numpy()


def _by_channel(sums: Floats, x: torch.Tensor) -> torch.Tensor:
    return torch.from_numpy(sums).view(len(sums), -1, x.shape[1]).sum(1)


@kernel
def _wide(half: np.uint16) -> np.float32:
    return np.uint32(half << 16).view(np.float32)


@kernel
def _half(value: np.float32) -> np.uint16:
    return np.uint16((np.float32(value).view(np.uint32) + np.uint32(0x8000)) >> 16)


@kernel
def _moments(x: Halves) -> Floats:
    sums = np.zeros((2, x.shape[1]), np.float32)
    for line in range(len(x)):
        for at in range(x.shape[1]):
            value = _wide(x[line, at])
            sums[0, at] += value
            sums[1, at] += value * value
    return sums


@kernel
def _rectify(x: Halves, terms: Floats, y: Halves) -> None:
    for line in range(len(x)):
        for at in range(x.shape[1]):
            y[line, at] = _half(max(_wide(x[line, at]) * terms[0, at] + terms[1, at], np.float32(0)))


@kernel
def _passed_moments(x: Halves, of_y: Halves, terms: Floats) -> Floats:
    sums = np.zeros((2, x.shape[1]), np.float32)
    for line in range(len(x)):
        for at in range(x.shape[1]):
            value = _wide(x[line, at])
            passed = _wide(of_y[line, at]) * np.float32(value * terms[0, at] + terms[1, at] > 0)
            sums[0, at] += passed
            sums[1, at] += passed * value
    return sums


@kernel
def _input_gradient(x: Halves, of_y: Halves, terms: Floats, of_x: Halves) -> None:
    for line in range(len(x)):
        for at in range(x.shape[1]):
            value = _wide(x[line, at])
            passed = _wide(of_y[line, at]) * np.float32(value * terms[0, at] + terms[1, at] > 0)
            of_x[line, at] = _half(passed * terms[0, at] + value * terms[2, at] + terms[3, at])
