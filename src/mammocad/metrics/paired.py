"""Two models on the same images and the same resamples of their patients."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mammocad.core.records import Outcome
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.metrics.bootstrap import interval
from mammocad.metrics.cohort import Cohort, by_dataset, counted_kinds, picture_key
from mammocad.metrics.summary import rates_of


@dataclass(frozen=True, slots=True)
class Difference:
    """One rate of both models, and the 95% interval of challenger − baseline."""

    challenger: float
    baseline: float
    low: float
    high: float

    @property
    def difference(self) -> float:
        return self.challenger - self.baseline


def paired_differences(
    challenger: Sequence[Outcome],
    baseline: Sequence[Outcome],
    settings: EvaluateSettings,
    *,
    all_baseline_kinds: bool = False,
) -> dict[str, dict[str, Difference]]:
    """Compare two models on the images that both predicted, with a paired bootstrap over patients.

    Args:
        challenger: One model's outcomes. Both models are judged on its truth, patients and data set names, so a
            corrected label moves both alike.
        baseline: The other model's outcomes. Images pair by `Case.content`.
        settings: The hit rule and the bootstrap.
        all_baseline_kinds: Whether a challenger that never reports a kind of finding, which the baseline does report,
            has missed every such lesion. Otherwise that kind's rates are left out.

    Returns:
        By data set and then by name, the rates that both models have.
    """
    answers = {picture_key(outcome.case): outcome.prediction for outcome in baseline}
    shared = (outcome for outcome in challenger if picture_key(outcome.case) in answers)
    old_kinds = counted_kinds(baseline)
    new_kinds = old_kinds if all_baseline_kinds else counted_kinds(challenger)
    differences = {}
    for dataset, outcomes in by_dataset(shared).items():
        counterparts = (replace(outcome, prediction=answers[picture_key(outcome.case)]) for outcome in outcomes)
        new = rates_of(Cohort(outcomes, settings.min_dice), new_kinds, settings)
        old = rates_of(Cohort(counterparts, settings.min_dice), old_kinds, settings)
        new_samples, old_samples, old_values = new.resampled(settings), old.resampled(settings), old.observed()
        differences[dataset] = {
            name: Difference(value, old_values[name], *interval(new_samples[name] - old_samples[name]).tolist())
            for name, value in new.observed().items()
            if name in old_values
        }
    return differences
