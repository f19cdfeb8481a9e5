from dataclasses import replace

import numpy as np
import pytest
from support.outcomes import outcome, study

from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.metrics.held_out import ModelOutcomes
from mammocad.metrics.paired import delong_p, paired_differences
from mammocad.metrics.summary import point_metrics

SETTINGS = EvaluateSettings(resamples=200)


def compared(challenger, baseline, settings=SETTINGS):
    return paired_differences(ModelOutcomes.of(challenger), ModelOutcomes.of(baseline), settings)


def test_an_equal_model_differs_by_nothing_on_the_shared_images():
    outcomes = study(20)
    renamed = [replace(one, case=replace(one.case, patient="x", image="y")) for one in outcomes[:48]][::-1]
    differences = compared(outcomes, renamed)["set"]
    assert {(one.difference, one.low, one.high, one.bootstrap_p) for one in differences.values()} == {(0, 0, 0, 1)}
    assert differences["breast_auc"].delong_p == 1
    assert differences["tpr_mean"].challenger == point_metrics(outcomes[:48], SETTINGS)["tpr_mean"]


def test_a_worse_model_lies_below_zero():
    differences = compared(study(60, skill=0), study(60, skill=2, seed=1))["set"]
    for name in ("breast_auc", "tpr_mean"):
        assert differences[name].low < differences[name].difference < differences[name].high < 0


def test_each_model_is_judged_by_its_own_breast_scores():
    plain = study(20, skill=0)
    perfect = [replace(one, breast_score=float(one.case.malignant)) for one in plain]
    expected = point_metrics(plain, SETTINGS)["breast_auc"]
    assert compared(perfect, plain)["set"]["breast_auc"].baseline == expected
    assert compared(plain, perfect)["set"]["breast_auc"].baseline == 1


def test_without_shared_images_there_is_nothing_to_compare():
    assert compared(study(3), study(3, dataset="other")) == {}


def test_delongs_test_equals_procs_and_the_bootstrap_agrees():
    """The figures are those of `roc.test(method="delong")` in R's pROC 1.19.1. The scores have many ties."""
    n = np.arange(60)
    labels = n % 3 == 0
    first = n * 37 % 23 + 9 * labels
    second = n * 11 % 17 + 3 * labels + first // 4
    models = ([outcome(i, score=own[i], malignant=bool(labels[i])) for i in n] for own in (first, second))
    auc = compared(*models, EvaluateSettings())["set"]["breast_auc"]
    assert (auc.challenger, auc.baseline, auc.delong_p) == pytest.approx((0.833125, 0.75375, 0.190212010564))
    assert auc.bootstrap_p == pytest.approx(auc.delong_p, abs=0.04)
    assert delong_p([True, False, False], [1, 2, 3], [3, 2, 1]) is None
