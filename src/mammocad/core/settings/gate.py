"""What a challenger must meet."""

from typing import Annotated

from pydantic import Field

from mammocad.core.model import ModelName
from mammocad.core.settings.base import Section

RATE_NAMES = (
    r"^((breast|image|mass_malignancy)_auc|mass_dice"
    r"|(calcification_|mass_free_)?tpr_(mean|at_(0_1|0_25|0_5|1|2|4)_fpi))$"
)
Metric = Annotated[str, Field(pattern=RATE_NAMES)]
Rate = Annotated[float, Field(ge=0, le=1)]


class ModelLimits(Section):
    """Limits for one model. They take the place of the common ones, metric by metric."""

    tolerances: dict[Metric, Rate] = Field(default_factory=dict)
    floors: dict[str, dict[Metric, Rate]] = Field(default_factory=dict)


class GateSettings(Section):
    """What a challenger must meet to become champion."""

    tolerances: dict[Metric, Rate] = Field(default={"tpr_mean": 0.03, "breast_auc": 0.03}, min_length=1)
    """The metrics judged, each with the drop it may show on any data set."""
    floors: dict[str, dict[Metric, Rate]] = Field(default_factory=dict)
    """Lowest values allowed, by data set, such as {inbreast: {breast_auc: 0.85}}."""
    models: dict[ModelName, ModelLimits] = Field(default_factory=dict)
    """Other limits for one model, such as {dense: {tolerances: {tpr_mean: 0.1}}}."""
    min_patients: int = Field(10, ge=2)
    """Fewest patients to pair on when only part of the champion's data set can be compared."""

    def tolerances_for(self, model: str) -> dict[str, float]:
        return self.tolerances | self._limits_of(model).tolerances

    def floors_for(self, model: str) -> dict[str, dict[str, float]]:
        own = self._limits_of(model).floors
        return {dataset: self.floors.get(dataset, {}) | own.get(dataset, {}) for dataset in self.floors | own}

    def _limits_of(self, model: str) -> ModelLimits:
        return next((limits for name, limits in self.models.items() if name == model), ModelLimits())
