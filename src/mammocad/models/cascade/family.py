"""The cascade's entry in the table of families."""

from collections.abc import Sequence

from mammocad.core.records import Case
from mammocad.core.settings.tune import SearchSettings
from mammocad.models.cascade.settings import DEFAULT_SPACE, REFIT_KEYS, CandidateSettings, CascadeSettings
from mammocad.models.family import Cache, Family


def why_untrainable(training_sets: Sequence[Sequence[Case]]) -> str | None:
    marked = [any(case.lesions_of("mass") for case in cases) for cases in training_sets]
    if all(marked):
        return None
    lack = "a fold's training patients have none" if any(marked) else "this study's training patients have none"
    return f"The cascade is left out: it learns from marked masses, and {lack}."


FAMILY = Family(
    summary="Finds masses by morphological sifting, superpixels and a cascade of SVM ensembles.",
    settings=CascadeSettings,
    trainer="mammocad.models.cascade.training:trainer",
    loader="mammocad.models.cascade.model:load",
    cache=Cache(
        "candidates",
        "Sift each image and describe its superpixels, for the cascade.",
        CandidateSettings,
        "mammocad.models.cascade.candidates.cache:build_candidates",
    ),
    search=SearchSettings(trials=3, quick_trials=6, metric="tpr_mean", space=DEFAULT_SPACE),
    refit_keys=REFIT_KEYS,
    why_untrainable=why_untrainable,
)
