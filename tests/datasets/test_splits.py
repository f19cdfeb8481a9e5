from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mammocad.core.errors import UserError
from mammocad.core.records import Case, Lesion
from mammocad.core.settings.split import SplitSettings
from mammocad.datasets.splits import inner_split, make_folds

MASS = Lesion("mass", "point", ((1, 1),))


def cohort(positive, negative, dataset="a"):
    """Two images a patient, of which one tells the label. Every third patient has a mass."""
    return [
        Case(dataset, f"{n}-{view}", str(n), "", n < positive and view == 0, lesions=(MASS,) * (n % 3 == 0))
        for n in range(positive + negative)
        for view in (0, 1)
    ]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(2, 30), st.integers(5, 30), st.integers(2, 7), st.integers(0, 99), st.randoms())
def test_folds_test_everyone_once_and_share_out_each_stratum(positive, negative, count, seed, random):
    cases = cohort(positive, negative) + cohort(negative, positive, "b")
    folds = make_folds(cases, SplitSettings(folds=count, seed=seed))
    patients = sorted({case.patient_key for case in cases})
    assert sorted(patient for fold in folds for patient in fold.test) == patients
    assert all(sorted(fold.train + fold.test) == patients for fold in folds)

    cancers = {case.patient_key for case in cases if case.malignant}
    for stratum in (
        lambda key: key[0],
        lambda key: (key[0], key in cancers),
        lambda key: (key[0], key in cancers, int(key[1]) % 3 == 0),
    ):
        tallies = [Counter(map(stratum, fold.test)) for fold in folds]
        for name in set(map(stratum, patients)):
            assert max(tally[name] for tally in tallies) - min(tally[name] for tally in tallies) <= 1

    random.shuffle(cases)
    assert make_folds(cases, SplitSettings(folds=count, seed=seed)) == folds


def test_the_seed_deals_anew():
    assert make_folds(cohort(10, 20), SplitSettings(seed=1)) != make_folds(cohort(10, 20), SplitSettings())


def test_holdout_is_87_5_8_in_each_label():
    (fold,) = make_folds(cohort(100, 300), SplitSettings(method="holdout"))
    parts = fold.train, fold.validation, fold.test
    assert [len(part) for part in parts] == [348, 20, 32]
    assert [sum(int(patient) < 100 for _, patient in part) for part in parts] == [87, 5, 8]
    assert len(set().union(*parts)) == 400


def test_across_sets_tests_each_set_on_the_others_alone():
    folds = make_folds(cohort(3, 4) + cohort(2, 2, "b"), SplitSettings(method="across-sets"))
    assert [(Counter(name for name, _ in fold.train), Counter(name for name, _ in fold.test)) for fold in folds] == [
        ({"b": 4}, {"a": 7}),
        ({"a": 7}, {"b": 4}),
    ]


def test_official_split():
    cases = [
        replace(case, official_split="test" if case.image in ("0-0", "9-0", "9-1") else "train")
        for case in cohort(3, 7)
    ]
    (fold,) = make_folds(cases + cohort(1, 1, "b"), SplitSettings(method="official"))
    assert (fold.test, fold.on_both_sides, len(fold.train)) == ((("a", "0"), ("a", "9")), (("a", "0"),), 10)


@pytest.mark.parametrize(
    ("cases", "options", "message"),
    [
        (cohort(0, 9), {}, "has 0 and 9"),
        (cohort(9, 1), {}, "has 9 and 1"),
        (cohort(2, 2), {}, "4 patients are too few for 5 folds"),
        (cohort(2, 9), {"method": "holdout"}, "at least 3"),
        (cohort(5, 5), {"method": "across-sets"}, "two data sets"),
        (cohort(5, 5), {"method": "official"}, "official test patients"),
    ],
)
def test_cohorts_that_cannot_be_split(cases, options, message):
    with pytest.raises(UserError, match=message):
        make_folds(cases, SplitSettings(**options))


@pytest.mark.parametrize(("positive", "negative", "held"), [(20, 80, (4, 16)), (2, 2, (1, 1)), (1, 5, (0, 1))])
def test_inner_split(positive, negative, held):
    fit, held_out = inner_split(cohort(positive, negative), 0.2, seed=3)
    cancers = sum(int(patient) < positive for _, patient in held_out)
    assert (cancers, len(held_out) - cancers) == held
    assert (len(fit | held_out), fit & held_out) == (positive + negative, set())
