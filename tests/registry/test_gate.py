import random
import shutil
from dataclasses import replace

import pytest
from support import outcomes as made_up
from support.registry import cli, nudged

from mammocad.core.progress import silent
from mammocad.registry.locate import locate
from mammocad.registry.pairing import pair

GOOD = made_up.study(30, skill=3)


def with_cases(outcomes, **changes):
    return [replace(row, case=replace(row.case, **changes)) for row in outcomes]


def shuffled(outcomes):
    """What a model that learnt from shuffled labels gives: answers unrelated to the truth."""
    answers = random.Random(0).sample([row.prediction for row in outcomes], len(outcomes))
    return [replace(row, prediction=answer) for row, answer in zip(outcomes, answers, strict=True)]


def test_shuffled_labels_are_refused_and_an_equal_model_passes(study):
    for model in ("cascade", "dense"):
        study.register(GOOD, model=model)
    assert cli("gate").exit_code == 0
    study.register(shuffled(GOOD))
    study.register(nudged(GOOD, 1), model="dense")

    every = cli("gate", "--markdown", "gate.md")

    assert every.exit_code == 1
    assert "cascade: regression" in every.stdout and "dense: passed" in every.stdout
    assert "+0.000 | +0.000 to +0.000 | ok |" in (study.root / "gate.md").read_text()
    assert study.entry().versions[2].tags["verdict"].startswith("regression")
    assert cli("promote").exit_code == 1
    assert (study.champion("cascade"), study.champion("dense")) == (1, 2)


def test_a_data_set_that_the_challenger_lacks_never_passes(study):
    study.register(GOOD + made_up.study(12, dataset="other"))
    study.register(GOOD)
    result = cli("gate")
    assert result.exit_code == 2
    assert "other: 0 patients have a prediction from both" in result.stdout


def test_a_metric_that_the_challenger_lacks_never_passes(study):
    study.register(GOOD)
    study.register(with_cases(GOOD, lesions=(), annotated=()))
    result = cli("gate")
    assert result.exit_code == 2
    assert "missing from the challenger" in result.stdout


def test_too_few_shared_patients_cannot_be_compared(study):
    study.register(GOOD[:60])
    study.register(GOOD[48:])
    result = cli("gate")
    assert result.exit_code == 2
    assert "set: 3 patients" in result.stdout and "10 are needed" in result.stdout


def test_a_renamed_set_pairs_by_its_images_on_the_newer_labels(study):
    study.register(GOOD)
    corrected = [replace(row, case=replace(row.case, malignant=not row.case.malignant)) for row in GOOD[:20]]
    study.register(with_cases(corrected + GOOD[20:], dataset="renamed"))

    for arguments in (["promote"], ["gate", "cascade", "--version", "1"]):
        result = cli(*arguments)
        assert result.exit_code == 0, result.output
        (row,) = [line.split() for line in result.stdout.splitlines() if "breast_auc" in line]
        newer = locate(study.store, "cascade/2").manifest.metrics["renamed"]["breast_auc"]
        assert row[1:5] == ["renamed", "breast_auc", f"{newer:.3f}", f"{newer:.3f}"]


def test_the_champion_predicts_new_patients_but_never_those_it_trained_on(study, trained):
    first, second, third, fourth = (trained.outcomes[start : start + 4] for start in range(0, 16, 4))
    shutil.copytree(trained.data, study.root / "data")
    # It saw one view of the second patient and has no prediction for her, so none of her views can be paired on.
    study.register(first, trained_on=[row.case for row in first + second[:1]])
    study.register(nudged(trained.outcomes, 1))

    new, old = pair(locate(study.store, "cascade/2"), locate(study.store, "cascade/1"), study.root / "data", silent)

    expected = first + third + fourth
    assert [row.case.content for row in old.paired] == [row.case.content for row in expected]
    assert [row.case for row in new.paired] == [row.case for row in old.paired]
    assert [row.prediction.score for row in old.paired] == pytest.approx([row.prediction.score for row in expected])
    assert "phantom: paired on 3 patients" in cli("gate").stdout


def test_nothing_registered_cannot_be_compared(study):
    result = cli("gate")
    assert (result.exit_code, result.stderr) == (2, "Error: No model is registered yet; run `dvc repro` first\n")
