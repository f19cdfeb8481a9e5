"""What the stages of one fit share."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import nn

from mammocad.core.mammogram import Sample
from mammocad.core.workspace import Workspace
from mammocad.models.dense.network import DenseNetwork
from mammocad.models.dense.settings import ClassifierSettings, DenseSettings, DetectorSettings
from mammocad.training.loop import Loop, Optimisation


@dataclass(frozen=True, slots=True)
class Context:
    """`settings` are resolved."""

    settings: DenseSettings
    workspace: Workspace
    loop: Loop
    training: Sequence[Sample]
    validation: Sequence[Sample]

    def steps(self, stage: DetectorSettings | ClassifierSettings, images: int) -> int:
        """The length of a stage whose epoch has this many images."""
        return max(2, round(self.settings.effort * max(stage.least_steps, stage.epochs * images / stage.batch)))

    def optimisation(self, network: DenseNetwork, steps: int, rate_factor: float) -> Optimisation:
        settings = self.settings
        if not any(isinstance(layer, nn.BatchNorm2d) for layer in network.backbone.modules()):
            rate_factor *= settings.layer_norm_rate_factor
        return Optimisation(
            "adamw", steps, settings.learning_rate * rate_factor, settings.warm_up, settings.weight_decay
        )
