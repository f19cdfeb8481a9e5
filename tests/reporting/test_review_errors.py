from support.outcomes import finding, mass, outcome

from mammocad.metrics.calibration import Calibration
from mammocad.reporting.review.errors import error_lists

KINDS = ("mass", "calcification")
AS_GIVEN = Calibration(1, 0, 0.5, dict.fromkeys(KINDS, 0.5), dict.fromkeys(KINDS, 0.0))


def listed(outcomes):
    lists = error_lists(outcomes, AS_GIVEN, 0.2)
    return [[each.views[0].case.image for each in one.found] for one in lists], lists


def labelled(dataset, cancers, negatives):
    scores = [(score, True) for score in cancers] + [(score, False) for score in negatives]
    return [outcome(f"{dataset}{score}", score=score, malignant=label, dataset=dataset) for score, label in scores]


def test_labels_are_doubted_by_each_data_sets_own_scores():
    low = labelled("a", [0.31, 0.32, 0.33, 0.34, 0.35, 0.36, 0.01], [0.02, 0.03, 0.04, 0.05, 0.06, 0.07, 0.315])
    high = labelled("b", [0.91, 0.92, 0.93, 0.94], [0.61, 0.62, 0.63, 0.64])
    (wrong, cancers, negatives, _), lists = listed(low + high)
    assert wrong == ["a0.01", "a0.315"]
    assert [one.reason for one in lists[0].found] == [
        "cancer, below 100% of negatives",
        "negative, above 29% of cancers",
    ]
    assert (cancers[:2], negatives[:2]) == (["a0.01", "a0.31"], ["b0.64", "b0.63"])
    assert "chance" not in lists[0].note


def test_a_model_that_is_no_help_or_a_single_label_doubts_nothing():
    names, lists = listed(labelled("a", [0.1, 0.2], [0.3, 0.4]))
    assert names[0] == [] and "On a the model is not clearly better than chance" in lists[0].note
    assert listed(labelled("a", [], [0.3, 0.4]))[0] == [[], [], ["a0.4", "a0.3"], []]


def test_a_lesion_is_missed_unless_a_marked_finding_hits_it():
    outcomes = [
        outcome("hit", [mass(0, 0)], [finding(0.9, 0, 0)]),
        outcome("weak", [mass(0, 0)], [finding(0.3, 0, 0)]),
        outcome("large benign", [mass(0, 0, 60)], malignant=False),
        outcome("large", [mass(0, 0, 40)], [finding(0.9, 200, 200)]),
    ]
    names, lists = listed(outcomes)
    assert names[3] == ["large", "weak", "large benign"]
    assert [one.reason for one in lists[3].found[:2]] == ["45 mm mass, not found", "23 mm mass, found only at 0.30"]
