"""A backbone's feature maps, merged into two maps of logits: a lesion is here, and it is malignant."""

import torch
from torch import nn
from torch.nn import functional

from mammocad.core.errors import UserError
from mammocad.networks.backbones import create_backbone
from mammocad.networks.dense.recipe import Scale
from mammocad.networks.devices import mixed_precision

STRIDE = 8
WIDTH = 64
PRIOR_LOGIT = -4.0


class DenseNetwork(nn.Module):
    def __init__(self, scale: Scale, weights: str = "none") -> None:
        super().__init__()
        with torch.device("meta"):
            stages = create_backbone(scale.backbone, "none", features_only=True).feature_info.reduction()  # type: ignore[union-attr,operator]
        if not set(scale.strides) <= set(stages):
            raise UserError(f"params.yaml: dense.backbone {scale.backbone} has no features at strides {scale.strides}")
        wanted = [stages.index(stride) for stride in scale.strides]
        self.backbone = create_backbone(scale.backbone, weights, features_only=True, out_indices=wanted, in_chans=1)
        channels = self.backbone.feature_info.channels()  # type: ignore[union-attr,operator]
        self.laterals = nn.ModuleList(nn.Conv2d(count, WIDTH, 1) for count in channels)
        self.head = nn.Sequential(nn.ReLU(), nn.Conv2d(WIDTH, WIDTH, 3, padding=1), nn.BatchNorm2d(WIDTH), nn.ReLU())
        self.logits = nn.Conv2d(WIDTH, 2, 1)
        nn.init.constant_(self.logits.get_parameter("bias"), PRIOR_LOGIT)

    @torch.no_grad()
    def outline_by_malignancy(self) -> None:
        """Where no marks taught the lesion map, the malignancy map takes its place."""
        for parameter in self.logits.parameters():
            parameter[0] = parameter[1]

    def forward(self, pictures: torch.Tensor) -> torch.Tensor:
        """N × 1 × H × W from 0 to 1, to N × 2 × H/8 × W/8."""
        with mixed_precision(pictures.device):
            levels = self.backbone((pictures - 0.35) * 5)
            first, *deeper = (lateral(level) for lateral, level in zip(self.laterals, levels, strict=True))
            merged = sum((functional.interpolate(level, first.shape[2:], mode="bilinear") for level in deeper), first)
            features = self.head(merged)
        return self.logits(features.float())
