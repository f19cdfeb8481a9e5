"""The paper's Wide ResNets, and the classifier over their pooled features."""

from collections.abc import Sequence

import torch
from torch import nn

from mammocad.models.curriculum.settings import SCALES, CurriculumSettings
from mammocad.training.hardware.devices import mixed_precision

WIDTHS = (16, 32, 48, 64, 96)
FEATURES = WIDTHS[-1]
STRIDE = 3 * 2 ** (len(WIDTHS) - 1)


class Block(nn.Module):
    """Two 3 × 3 convolutions, each after batch normalisation and ReLU, beside a shortcut."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.shortcut = nn.Conv2d(inputs, outputs, 1, bias=False) if inputs != outputs else nn.Identity()
        self.body = nn.Sequential(*self._unit(inputs, outputs), *self._unit(outputs, outputs))

    @staticmethod
    def _unit(inputs: int, outputs: int) -> list[nn.Module]:
        return [nn.BatchNorm2d(inputs), nn.ReLU(inplace=True), nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.body(x).add_(self.shortcut(x))


class WideResNet(nn.Module):
    """Patches to the last feature map: N × 96 × 5 × 5 for patches of 256 pixels."""

    def __init__(self, blocks: int) -> None:
        super().__init__()
        layers: list[nn.Module] = [nn.Conv2d(1, WIDTHS[0], 5, stride=3, padding=2, bias=False)]
        for group, (inputs, width) in enumerate(zip((WIDTHS[0], *WIDTHS), WIDTHS, strict=False)):
            layers += [nn.AvgPool2d(2)] if group else []
            layers += [Block(width if block else inputs, width) for block in range(blocks)]
        self.layers = nn.Sequential(*layers, nn.BatchNorm2d(FEATURES), nn.ReLU(inplace=True))

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        with mixed_precision(patches.device):
            return self.layers(patches).float()


class CurriculumNetwork(nn.Module):
    """A Wide ResNet a scale. One logit stands for the paper's two-way softmax, which it equals.

    References
    ----------
    Lotter, Sorensen and Cox, "A Multi-Scale CNN and Curriculum Learning Strategy for Mammogram Classification",
    arXiv 1707.06978.
    """

    def __init__(self, settings: CurriculumSettings) -> None:
        super().__init__()
        self.pooling = settings.pooling
        self.scales = nn.ModuleList(WideResNet(settings.of(kind).blocks) for kind in SCALES)
        self.classifier = nn.Linear(FEATURES * len(SCALES), 1)
        self.lesion_heads = nn.ModuleList(nn.Conv2d(FEATURES, 1, 1) for _ in SCALES)

    def pool(self, features: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        """Tiles × features × cells × cells to one vector. The mean takes the weights of `tiling.tile`."""
        if self.pooling == "maximum":
            return features.amax((0, 2, 3))
        return (features * weights[:, None]).sum((0, 2, 3))

    def classify(self, pooled: Sequence[torch.Tensor]) -> torch.Tensor:
        """The logit of cancer, from each scale's (96,) pooled features."""
        return self.classifier(torch.cat(list(pooled)))[0]

    @torch.no_grad()
    def outline_by_classifier(self, index: int, tile_share: float) -> None:
        """Make a scale's lesion head a class activation map: what a tile full of such cells adds to the logit."""
        head = self.lesion_heads[index]
        weights = self.classifier.weight[0].split(FEATURES)[index] * (tile_share if self.pooling == "mean" else 1)
        head.load_state_dict({"weight": weights.view(1, FEATURES, 1, 1), "bias": self.classifier.bias})
