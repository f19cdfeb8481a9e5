"""A backbone's feature maps, merged into two maps of logits: a lesion is here, and it is malignant."""

from collections.abc import Sequence

import torch
from torch import nn
from torch.nn import functional

from mammocad.core.errors import UserError
from mammocad.core.records import FindingKind
from mammocad.models.dense.settings import DenseSettings
from mammocad.training.backbones import create_features, input_line
from mammocad.training.hardware.devices import mixed_precision

STRIDE = 8
CLASSIFIER = "classifier"


class DenseNetwork(nn.Module):
    """A detector. `settings` are resolved, and `weights` is as for `create_backbone`."""

    def __init__(self, settings: DenseSettings, deepest_stride: int, weights: str = "none") -> None:
        super().__init__()
        strides, width = [stride for stride in (8, 16, 32) if stride <= deepest_stride], settings.head_channels
        self.backbone, self.channels = create_features(settings.backbone, weights, strides)
        self.gain, self.offset = input_line(settings.backbone)
        self.laterals = nn.ModuleList(nn.Conv2d(count, width, 1) for count in self.channels)
        self.head = nn.Sequential(nn.ReLU(), nn.Conv2d(width, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU())
        self.logits = nn.Conv2d(width, 2, 1)
        nn.init.constant_(self.logits.get_parameter("bias"), settings.prior_logit)

    @torch.no_grad()
    def outline_by_malignancy(self) -> None:
        """Where no marks taught the lesion map, the malignancy map takes its place."""
        for parameter in self.logits.parameters():
            parameter[0] = parameter[1]

    def maps(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """As `forward`, and with the backbone's deepest features."""
        with mixed_precision(images.device):
            levels = self.backbone(images * self.gain + self.offset)
            first, *deeper = (lateral(level) for lateral, level in zip(self.laterals, levels, strict=True))
            merged = sum((functional.interpolate(level, first.shape[2:], mode="bilinear") for level in deeper), first)
            features = self.head(merged)
        return self.logits(features.float()), levels[-1]

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """N × 1 × H × W from 0 to 1, to N × 2 × H/8 × W/8."""
        return self.maps(images)[0]


class Classifier(DenseNetwork):
    """Scores a whole breast by its most suspicious cells, as a detector would, and by its mean features."""

    def __init__(self, settings: DenseSettings, weights: str = "none") -> None:
        super().__init__(settings, settings.classifier.deepest_stride, weights)
        self.top_cells = settings.classifier.top_cells
        self.pooled = nn.Linear(self.channels[-1], 1)
        # So that it starts with the answers of the detector whose tensors it is given.
        for layer in (self.pooled, *self.laterals[settings.mass.deepest_stride.bit_length() - 3 :]):
            for parameter in layer.parameters():
                nn.init.zeros_(parameter)
        nn.init.constant_(self.pooled.bias, -settings.prior_logit / 4)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """N × 1 × H × W from 0 to 1, to N logits of cancer."""
        logits, features = self.maps(images)
        mean = functional.layer_norm(features.float().mean((2, 3)), self.channels[-1:])
        cells = logits[:, 1].flatten(1)
        return cells.topk(min(self.top_cells, cells.shape[1])).values.mean(1) / 2 + self.pooled(mean)[:, 0]


def parts_of(finds: Sequence[FindingKind], has_classifier: bool) -> list[str]:
    """A model's networks, in the order in which they are stored."""
    return [*finds, *[CLASSIFIER] * has_classifier]


def make_network(settings: DenseSettings, part: str, weights: str = "none") -> DenseNetwork:
    """`part` is a kind of finding, or `CLASSIFIER`."""
    if part == CLASSIFIER:
        return Classifier(settings, weights)
    return DenseNetwork(settings, getattr(settings, part).deepest_stride, weights)


def check_backbone(settings: DenseSettings) -> None:
    """Raises `UserError` unless the backbone takes grey images of any size, and keeps its cells on a regular grid."""
    deepest = max(settings.classifier.deepest_stride, *(settings.of(kind).deepest_stride for kind in settings.finds))
    refusal = f"params.yaml: the backbone {settings.backbone} cannot be used"
    try:
        network = DenseNetwork(settings, deepest).eval()
        with torch.no_grad():
            shapes = [network(torch.zeros(1, 1, *size)).shape[2:] for size in ((64, 96), (160, 64))]
    except UserError:
        raise
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise UserError(f"{refusal}, since it does not take grey images of any size: {cause}") from None
    if shapes != [(8, 12), (20, 8)]:
        raise UserError(f"{refusal}, since it trims the edges of its feature maps")
