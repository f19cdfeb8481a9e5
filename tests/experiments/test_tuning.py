from dataclasses import replace

import pytest
from support.toy_family import toy_family, toy_samples

from mammocad.core.settings.split import SplitSettings
from mammocad.datasets.splits import make_folds
from mammocad.experiments.cohort import partitions_of
from mammocad.experiments.tuning.nested import tune

SAMPLES = toy_samples()


def parts(samples=SAMPLES, **split):
    return partitions_of(make_folds([sample.case for sample in samples], SplitSettings(**split)))


def tuned(family, chosen, folder, samples=SAMPLES, log=lambda trials: None):
    return tune(family, samples, chosen, f"sqlite:///{folder / 'optuna.db'}", folder, log)


@pytest.mark.parametrize("split", [{"folds": 3}, {"method": "holdout", "validation_fraction": 0.3}])
def test_trials_never_see_a_patient_whose_prediction_they_shape(tmp_path, split):
    for part in parts(**split):
        family = toy_family(tmp_path / part.name, trials=2)
        tuned(family, [part], family.work)
        assert set().union(*family.seen()) == {patient for _, patient in part.training}
        assert not part.training & part.test


def test_the_test_patients_labels_cannot_change_their_folds_search(tmp_path):
    fold = parts(folds=3)[0]
    flipped = [
        replace(s, case=replace(s.case, malignant=not s.case.malignant)) if s.case.patient_key in fold.test else s
        for s in SAMPLES
    ]
    first, second = toy_family(tmp_path / "first"), toy_family(tmp_path / "second")
    assert tuned(first, [fold], first.work) == tuned(second, [fold], second.work, flipped)


def test_each_fold_and_the_refit_get_a_search_whatever_the_workers(tmp_path):
    logged = []
    alone, together = toy_family(tmp_path / "alone"), toy_family(tmp_path / "together", workers=2)
    result = tuned(alone, parts(folds=2), alone.work, log=logged.extend)
    assert list(result.best) == ["fold-0", "fold-1", "refit"]
    for name, best in result.best.items():
        values = {trial.value: trial.settings for trial in reversed(result.trials) if trial.search == name}
        assert best == values[max(filter(None, values))] != {}
    assert [trial.settings for trial in result.trials if trial.number == 0] == [{}] * 3
    assert len(logged) == len(result.trials) == 12
    assert tuned(together, parts(folds=2), together.work) == result


def test_a_finished_search_is_reused_and_can_be_extended(tmp_path):
    logged, refit = [], parts()[-1:]
    first = tuned(toy_family(tmp_path), refit, tmp_path)
    assert tuned(toy_family(tmp_path), refit, tmp_path, log=logged.extend) == first
    longer = tuned(toy_family(tmp_path, trials=5), refit, tmp_path, log=logged.extend)
    assert longer.trials[:4] == first.trials
    assert [trial.number for trial in logged] == [4]
    tuned(toy_family(tmp_path, metric="image_auc"), refit, tmp_path, log=logged.extend)
    assert len(logged) == 5


def test_a_single_split_shares_one_search_with_its_refit(tmp_path):
    result = tuned(toy_family(tmp_path), parts(method="holdout", validation_fraction=0.3), tmp_path)
    assert result.best["refit"] == result.best["fold-0"]
    assert len(result.trials) == 4


def test_too_few_patients_keep_the_defaults_and_say_so(tmp_path):
    few = toy_samples(4)
    result = tuned(toy_family(tmp_path), parts(few, folds=2)[:2], tmp_path, few)
    assert result.best == {}
    assert "too few" in result.notes[0]
