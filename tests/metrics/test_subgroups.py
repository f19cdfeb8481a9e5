from support.outcomes import finding, mass, outcome

from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.metrics.cohort import Cohort
from mammocad.metrics.subgroups import subgroups_of


def test_subgroups_share_the_threshold_of_the_whole_set():
    outcomes = [
        outcome("a", [mass(0, 0, 40)], [finding(0.9, 0, 0, 40)], view="CC", pixel_mm=0.5),
        outcome("b", [mass(0, 0, 10)], [finding(0.3, 0, 0, 10)], view="MLO", pixel_mm=0.5),
        outcome("c", [], [finding(0.6, 0, 0), finding(0.5, 50, 0)], view="CC", score=0.1),
    ]
    rows = subgroups_of(Cohort(outcomes, 0.2), EvaluateSettings(resamples=100))
    assert [(row.level, row.images, row.tpr.value, row.image_auc and row.image_auc.value) for row in rows] == [
        ("CC", 2, 1, 1),
        ("MLO", 1, 0, None),
        ("under 10 mm", None, 0, None),
        ("20 to 30 mm", None, 1, None),
    ]
