"""A backbone's feature maps, merged into two maps of logits: a lesion is here, and it is malignant."""

import torch
from torch import nn
from torch.nn import functional

from mammocad.core.errors import UserError
from mammocad.core.records import FindingKind
from mammocad.models.dense.settings import DenseSettings
from mammocad.training.backbones import create_backbone
from mammocad.training.devices import mixed_precision

STRIDE = 8


class DenseNetwork(nn.Module):
    """The detector for one kind of finding. `settings` are resolved, and `weights` is as for `create_backbone`."""

    def __init__(self, settings: DenseSettings, kind: FindingKind, weights: str = "none") -> None:
        super().__init__()
        name, width = settings.backbone, settings.head_channels
        strides = [stride for stride in (8, 16, 32) if stride <= settings.of(kind).deepest_stride]
        with torch.device("meta"):
            stages = create_backbone(name, "none", features_only=True).feature_info.reduction()  # type: ignore[union-attr,operator]
        if not set(strides) <= set(stages):
            raise UserError(f"params.yaml: dense.backbone {name} has no features at strides {strides}")
        wanted = [stages.index(stride) for stride in strides]
        self.backbone = create_backbone(name, weights, features_only=True, out_indices=wanted, in_chans=1)
        channels = self.backbone.feature_info.channels()  # type: ignore[union-attr,operator]
        self.laterals = nn.ModuleList(nn.Conv2d(count, width, 1) for count in channels)
        self.head = nn.Sequential(nn.ReLU(), nn.Conv2d(width, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU())
        self.logits = nn.Conv2d(width, 2, 1)
        nn.init.constant_(self.logits.get_parameter("bias"), settings.prior_logit)

    @torch.no_grad()
    def outline_by_malignancy(self) -> None:
        """Where no marks taught the lesion map, the malignancy map takes its place."""
        for parameter in self.logits.parameters():
            parameter[0] = parameter[1]

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """N × 1 × H × W from 0 to 1, to N × 2 × H/8 × W/8."""
        with mixed_precision(images.device):
            levels = self.backbone((images - 0.35) * 5)
            first, *deeper = (lateral(level) for lateral, level in zip(self.laterals, levels, strict=True))
            merged = sum((functional.interpolate(level, first.shape[2:], mode="bilinear") for level in deeper), first)
            features = self.head(merged)
        return self.logits(features.float())
