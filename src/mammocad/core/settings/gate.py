"""What a challenger must meet."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from mammocad.core.settings.base import Section
from mammocad.core.settings.evaluate import HEADLINES

RATE_NAMES = (
    r"^((breast|image|mass_malignancy|pr)_auc|mass_dice|sensitivity_at_90_specificity"
    r"|(mass_|calcification_)?sensitivity|specificity|ppv|npv"
    r"|((calcification_)?(cancer_)?|mass_free_)tpr_(mean|at_(0_1|0_25|0_5|1|2|4)_fpi))$"
)
DEFAULT_TOLERANCE = 0.03


def _is_rate(name: str) -> str:
    if not re.match(RATE_NAMES, name):
        raise ValueError(f"{name!r} is no rate in reports/metrics.json, such as breast_auc or tpr_mean")
    return name


Metric = Annotated[str, AfterValidator(_is_rate)]
Rate = Annotated[float, Field(ge=0, le=1)]


class ModelLimits(Section):
    """Limits for one model. They take the place of the common ones, metric by metric."""

    tolerances: dict[Metric, Rate] = Field(default_factory=dict)
    floors: dict[str, dict[Metric, Rate]] = Field(default_factory=dict)


class GateSettings(Section):
    """What a challenger must meet to become champion."""

    tolerances: dict[Metric, Rate] = Field(default=dict.fromkeys(HEADLINES, DEFAULT_TOLERANCE), min_length=1)
    """The metrics judged, each with the drop it may show. Unless listed, calcification_tpr_mean has tpr_mean's."""
    floors: dict[str, dict[Metric, Rate]] = Field(default_factory=dict)
    """Lowest values allowed, by data set, such as {inbreast: {breast_auc: 0.85}}."""
    models: dict[str, ModelLimits] = Field(default_factory=dict)
    """Other limits for one model, such as {dense: {tolerances: {tpr_mean: 0.1}}}."""
    min_patients: int = Field(10, ge=2)
    """Fewest patients of a data set that a verdict may rest on."""

    def listed_tolerances(self, model: str) -> dict[str, float]:
        """By metric, the tolerances that the settings give this model."""
        return self.tolerances | self._limits_of(model).tolerances

    def tolerances_for(self, model: str) -> dict[str, float]:
        """Calcifications are always judged: no other metric notices when a model stops finding them."""
        listed = self.listed_tolerances(model)
        return {"calcification_tpr_mean": listed.get("tpr_mean", DEFAULT_TOLERANCE)} | listed

    def floors_for(self, model: str) -> dict[str, dict[str, float]]:
        """By data set, in lower case."""
        floors: dict[str, dict[str, float]] = {}
        for dataset, limits in (*self.floors.items(), *self._limits_of(model).floors.items()):
            floors.setdefault(dataset.lower(), {}).update(limits)
        return floors

    def _limits_of(self, model: str) -> ModelLimits:
        return self.models.get(model, ModelLimits())
