"""How patients are divided."""

from typing import Literal

from pydantic import Field

from mammocad.core.settings.base import Section


class SplitSettings(Section):
    """How patients are divided."""

    method: Literal["kfold", "holdout", "official", "across-sets"] = "kfold"
    """Who is tested: everyone once, one share, the data sets' own test patients, or each set from the others."""
    folds: int = Field(5, ge=2, le=100)
    """Folds of kfold. The cascade paper has 10."""
    validation_fraction: float = Field(0.05, ge=0, lt=0.5)
    """Share of patients that holdout sets aside for validation."""
    test_fraction: float = Field(0.08, gt=0, le=0.5)
    """Share of patients that holdout tests on."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Another seed deals the same patients anew."""
