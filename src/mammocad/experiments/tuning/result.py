"""What tuning hands to training."""

from dataclasses import dataclass, field

from pydantic import JsonValue

from mammocad.experiments.card import Trial


@dataclass(frozen=True, slots=True)
class TuningResult:
    """Every search of one model: its trials, and the settings that it chose."""

    best: dict[str, dict[str, JsonValue]] = field(default_factory=dict)
    """By search, the values that replace those of params.yaml."""
    trials: tuple[Trial, ...] = ()
    notes: tuple[str, ...] = ()
    split: str = ""
    """A hash of the split that the searches were nested in."""
