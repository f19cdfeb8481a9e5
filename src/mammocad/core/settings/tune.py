"""Hyperparameter searches."""

from typing import Any, Literal, Self

from pydantic import Field, model_serializer, model_validator

from mammocad.core.settings.base import Section
from mammocad.core.settings.fields import advanced

Choice = bool | int | float | str | None


class Dimension(Section):
    """The values that one setting may take: a range or a list."""

    low: int | float | None = None
    high: int | float | None = None
    log: bool = False
    choices: tuple[Choice, ...] = ()

    @model_validator(mode="after")
    def _is_a_range_or_a_list(self) -> Self:
        if self.choices and self.low is None and self.high is None:
            return self
        if self.choices or self.low is None or self.high is None:
            raise ValueError("give either low and high, or choices")
        if self.low > self.high or (self.log and self.low <= 0):
            raise ValueError("low must not exceed high, and must be above 0 on a log scale")
        return self

    @model_serializer
    def _as_written(self) -> dict[str, Any]:
        return {"choices": self.choices} if self.choices else {"low": self.low, "high": self.high, "log": self.log}


class SearchSettings(Section):
    """One model's search, run inside each fold and once more for the refit."""

    trials: int = Field(0, ge=0)
    """Trials that train the model, the first with its settings as they stand. 0 switches the search off."""
    inner_folds: int = advanced(2, ge=2, le=20)
    """Folds within a search's own patients. A trial that lags after one of them is pruned."""
    metric: Literal["tpr_mean", "breast_auc", "image_auc"] = "breast_auc"
    """What the search maximises."""
    min_gain: float = advanced(0.03, ge=0, le=1)
    """How far a trial must beat the first to replace it, since the best of many noisy trials flatters itself."""
    space: dict[str, Dimension] = advanced({})
    """Dotted keys of the model's section, each with {low, high, log} or {choices}."""
    quick_trials: int = advanced(0, ge=0)
    """Further trials that keep the best fit and move only the settings that need no new one, if the family has any."""

    @model_validator(mode="after")
    def _has_something_to_search(self) -> Self:
        if self.trials and not self.space:
            raise ValueError("a search needs a space; to switch it off, set trials to 0")
        return self
