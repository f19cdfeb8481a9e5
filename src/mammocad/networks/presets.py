"""What `preset: auto` means."""

from collections.abc import Sequence

from mammocad.core.mammogram import Sample
from mammocad.core.records import PHANTOM_DATASET


def resolve_preset(preset: str, samples: Sequence[Sample]) -> str:
    if preset != "auto":
        return preset
    return "quick" if all(sample.case.dataset == PHANTOM_DATASET for sample in samples) else "two-core"
