from dataclasses import replace

import pytest
from support.outcomes import outcome, study

from mammocad.metrics.cohort import Cohort
from mammocad.metrics.reliability import cross_fitted, reliability_of


def test_a_folds_labels_do_not_reach_its_own_scores():
    def scores(outcomes, fold):
        return [score for one, score in cross_fitted(Cohort(outcomes, 0.2)) if one.fold == fold]

    outcomes = study(20)
    spoilt = [replace(one, case=replace(one.case, malignant=True)) if one.fold == 0 else one for one in outcomes]
    assert scores(spoilt, 0) == scores(outcomes, 0)
    assert scores(spoilt, 1) != scores(outcomes, 1)


def test_bins_and_brier_score_on_paper():
    pairs = [(False, 0.1), (False, 0.3), (True, 0.6), (False, 0.8)]
    bins = reliability_of([(outcome("a", malignant=label), score) for label, score in pairs])
    assert [*bins.predicted, *bins.observed, bins.brier] == pytest.approx([0.2, 0.7, 0, 0.5, 0.225])
