import json
from dataclasses import replace

import pytest
from support.toy_family import toy_family, toy_samples

from mammocad.core.settings.split import SplitSettings
from mammocad.datasets.splits import make_folds
from mammocad.experiments.cohort import partitions_of
from mammocad.experiments.cross_validation import cross_validate

SAMPLES = toy_samples()


def parts(samples=SAMPLES, **split):
    return partitions_of(make_folds([sample.case for sample in samples], SplitSettings(**split)))


def refit(result):
    return json.loads((result.weights / "model.json").read_text())


def test_every_image_is_predicted_once_and_the_refit_learns_from_everyone(tmp_path):
    result = cross_validate(toy_family(tmp_path / "diary"), SAMPLES, parts(folds=3), {}, tmp_path / "scratch")
    assert sorted(outcome.case.image for outcome in result.outcomes) == sorted(s.case.image for s in SAMPLES)
    assert {outcome.fold for outcome in result.outcomes} == {0, 1, 2}
    assert len(refit(result)["patients"]) == 24
    assert list(result.curves) == ["fold-0", "fold-1", "fold-2", "refit"]
    assert result.notes == ("Saw 24.",)


@pytest.mark.parametrize("method", ["holdout", "official"])
def test_a_single_split_trains_once_and_never_on_its_test_patients(tmp_path, method):
    samples = [
        replace(s, case=replace(s.case, official_split="test" if int(s.case.patient) < 4 else "train")) for s in SAMPLES
    ]
    family = toy_family(tmp_path / "diary")
    result = cross_validate(family, samples, parts(samples, method=method), {}, tmp_path / "scratch")
    tested = {outcome.case.patient for outcome in result.outcomes}
    assert tested
    assert set(refit(result)["patients"]) == {str(patient) for patient in range(24)} - tested
    assert {case.patient for case in result.training_cases} == set(refit(result)["patients"])
    assert len(family.seen("fit")) == 1


def test_each_fit_takes_the_settings_of_its_own_search(tmp_path):
    tuned = {"fold-1": {"learning_rate": 5.0}, "refit": {"learning_rate": 0.25}}
    result = cross_validate(toy_family(tmp_path / "diary"), SAMPLES, parts(folds=2), tuned, tmp_path / "scratch")
    assert refit(result)["skill"] == 0.25
    negatives = [[o.prediction.score for o in result.outcomes if o.fold == k and not o.case.malignant] for k in (0, 1)]
    assert max(negatives[1]) < 1 / 6 < max(negatives[0])


def test_an_interrupted_run_resumes_and_ends_like_a_whole_one_in_parallel(tmp_path):
    whole = cross_validate(toy_family(tmp_path / "other", workers=2), SAMPLES, parts(), {}, tmp_path / "whole")
    family = toy_family(tmp_path / "diary")
    (family.work / "crash").touch()
    with pytest.raises(KeyboardInterrupt):
        cross_validate(family, SAMPLES, parts(), {}, tmp_path / "scratch")
    (family.work / "crash").unlink()
    resumed = cross_validate(family, SAMPLES, parts(), {}, tmp_path / "scratch")
    assert len(family.seen("fit")) == 6
    assert replace(resumed, weights=None) == replace(whole, weights=None)
    assert refit(resumed) == refit(whole)


def test_finished_fits_are_not_reused_for_other_labels_or_settings(tmp_path):
    family = toy_family(tmp_path / "diary")
    relabelled = [replace(s, case=replace(s.case, malignant=not s.case.malignant)) for s in SAMPLES]
    for samples, tuned in [(SAMPLES, {}), (relabelled, {}), (relabelled, {"refit": {"learning_rate": 0.5}})]:
        cross_validate(family, samples, parts(folds=2), tuned, tmp_path / "scratch")
    assert len(family.seen("fit")) == 3 + 3 + 1
