import pytest
from support.outcomes import finding, mass, outcome, square

from mammocad.core.records import Finding, Lesion
from mammocad.metrics.matching import dice, match, overlap_rule, region_of


def found(lesions, findings, kind="mass", min_dice=0.2, **case):
    matches = match(outcome("a", lesions, findings, **case), kind, overlap_rule(min_dice))
    return [hit and hit.score for _, hit in matches.pairs], [each.score for each in matches.false_positives]


def test_dice_is_exact_for_any_outline():
    region = region_of(square(0, 0))
    assert dice(square(10, 0), region) == 0.5
    assert dice(((0, 0), (20, 20), (20, 0), (0, 20)), region) == pytest.approx(2 / 3)
    assert dice(((5, 5),), region) == dice(((0, 0), (5, 5), (9, 9)), region) == 0


def test_an_outline_is_hit_from_the_least_dice_on():
    assert found([mass(0, 0)], [finding(0.9, 16, 0)]) == ([0.9], [])
    assert found([mass(0, 0)], [finding(0.9, 16.1, 0)]) == ([None], [0.9])
    assert found([mass(0, 0)], [finding(0.9, 16, 0)], min_dice=0.5) == ([None], [0.9])


@pytest.mark.parametrize("shape", ["box", "circle"])
def test_loose_truth_is_hit_by_the_centre_alone(shape):
    assert found([mass(0, 0, shape=shape)], [finding(0.9, 11, 0), finding(0.5, 5, 5, 1)]) == ([0.5], [0.9])


def test_a_second_finding_on_a_mass_is_false():
    assert found([mass(0, 0)], [finding(0.4, 0, 0), finding(0.8, 9, 0)]) == ([0.8], [0.4])


def test_a_finding_takes_only_the_mass_it_fits_best():
    assert found([mass(0, 0), mass(20, 0)], [finding(0.8, 12, 0)]) == ([None, 0.8], [])


def test_kinds_do_not_mix():
    assert found([mass(0, 0)], [finding(0.8, 0, 0, kind="calcification")]) == ([None], [])


def test_specks_within_ten_millimetres_are_one_cluster():
    specks = [Lesion("calcification", "point", ((x, 0),)) for x in (0, 90, 180, 300)]
    near = [Finding("calcification", score, square(x, 30, 4)) for score, x in ((0.9, 130), (0.8, 0))]
    hits, false = found(specks, near, "calcification", pixel_mm=0.1)
    assert (len(hits), set(hits), false) == (2, {0.9, None}, [0.8])
