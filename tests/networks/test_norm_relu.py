import pytest
import torch
from torch import nn

from mammocad.networks.curriculum.norm_relu import norm_relu


@pytest.mark.parametrize("shape", [(4, 16, 9, 7), (3, 48, 5, 5), (8, 96, 1, 1)])
@pytest.mark.parametrize("layout", [torch.channels_last, torch.contiguous_format])
def test_the_fused_step_equals_pytorchs_two_in_float32(shape, layout):
    results = []
    for dtype in (torch.bfloat16, torch.float32):
        torch.manual_seed(0)
        norm = nn.BatchNorm2d(shape[1])
        for parameter in norm.parameters():
            nn.init.normal_(parameter)
        x, gradient = ((2 * torch.randn(shape) + 1).bfloat16().to(dtype, memory_format=layout) for _ in range(2))
        y = norm_relu(norm, x.requires_grad_())
        y.backward(gradient)
        results.append([y, x.grad, norm.weight.grad, norm.bias.grad, norm.running_mean, norm.running_var])
    for fused, plain in zip(*results, strict=True):
        torch.testing.assert_close(fused.float(), plain, atol=1e-3, rtol=2**-8)
