from dataclasses import replace

from support.outcomes import study

from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.metrics.paired import paired_differences
from mammocad.metrics.summary import point_metrics

SETTINGS = EvaluateSettings(resamples=200)


def test_an_equal_model_differs_by_nothing_on_the_shared_images():
    outcomes = study(20)
    renamed = [replace(one, case=replace(one.case, patient="x", image="y")) for one in outcomes[:48]][::-1]
    differences = paired_differences(outcomes, renamed, SETTINGS)["set"]
    assert {(one.difference, one.low, one.high) for one in differences.values()} == {(0, 0, 0)}
    assert differences["tpr_mean"].challenger == point_metrics(outcomes[:48], SETTINGS)["tpr_mean"]


def test_a_worse_model_lies_below_zero():
    differences = paired_differences(study(60, skill=0), study(60, skill=2, seed=1), SETTINGS)["set"]
    for name in ("breast_auc", "tpr_mean"):
        assert differences[name].low < differences[name].difference < differences[name].high < 0


def test_without_shared_images_there_is_nothing_to_compare():
    assert paired_differences(study(3), study(3, dataset="other"), SETTINGS) == {}
