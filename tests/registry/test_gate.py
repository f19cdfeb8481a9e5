import random
import shutil
from dataclasses import replace

import pytest
from support import outcomes as made_up
from support.registry import EVALUATE, cli, nudged

from mammocad.core.progress import silent
from mammocad.core.records import Lesion
from mammocad.metrics.summary import summarise
from mammocad.promotion.pairing import pair
from mammocad.registry.locate import locate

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


def missing(outcomes, count):
    """The same model, but blind to the first of the malignant breasts."""
    blind = list(dict.fromkeys(row.case.breast_key for row in outcomes if row.case.malignant))[:count]
    return [
        replace(row, prediction=replace(row.prediction, score=0.0)) if row.case.breast_key in blind else row
        for row in outcomes
    ]


def test_small_drops_cannot_add_up_unless_one_is_forced(study):
    study.set_gate("{tolerances: {breast_auc: 0.08}}")
    study.register(GOOD)
    study.register(missing(GOOD, 1))
    assert cli("promote").exit_code == 0
    study.register(missing(GOOD, 2))

    refused = cli("promote")

    against_champion, against_best = (line for line in refused.stdout.splitlines() if "breast_auc" in line)
    assert against_champion.endswith("ok") and against_best.endswith("more than 0.08, against version 1")
    assert (refused.exit_code, study.champion()) == (1, 2)
    assert cli("promote", "--force", "--reason", "agreed").exit_code == 0
    study.register(nudged(missing(GOOD, 2), 1))
    assert cli("gate").exit_code == 0
    assert (cli("rollback").exit_code, cli("gate").exit_code) == (0, 1)


@pytest.mark.parametrize("left", [(), (made_up.finding(0.9, 300, 300, kind="calcification"),)])
def test_losing_the_calcifications_fails_with_the_first_default_tolerances_spelt_out(study, left):
    def with_clusters(found):
        cluster = Lesion("calcification", "outline", made_up.square(200, 200))
        return [
            replace(
                row,
                case=replace(row.case, lesions=(*row.case.lesions, cluster), annotated=("mass", "calcification")),
                prediction=replace(row.prediction, findings=(*found, *row.prediction.findings)),
            )
            for row in GOOD
        ]

    study.set_gate("{tolerances: {tpr_mean: 0.03, breast_auc: 0.03}}")
    study.register(with_clusters([made_up.finding(1.0, 200, 200, kind="calcification")]))
    study.register(with_clusters(left))
    result = cli("gate")
    assert result.exit_code == 1
    assert ["calcification_tpr_mean", "1.000", "0.000"] in [line.split()[2:5] for line in result.stdout.splitlines()]


def test_two_patients_give_no_verdict(study):
    pair_of_women = [made_up.outcome(name, malignant=name == "a", score=0.9 if name == "a" else 0.1) for name in "ab"]
    study.register(pair_of_women)
    study.register(nudged(pair_of_women, 1))
    result = cli("promote")
    assert (result.exit_code, study.champion()) == (2, 1)
    assert "Too few patients" in result.stdout


def test_a_first_version_must_meet_floors_that_are_spelt_right(study):
    for floors, code, said in (
        ("{set: {breast_auc: 1}}", 1, "below the floor"),
        ("{ste: {breast_auc: 0}}", 2, "'ste'"),
    ):
        study.set_gate(f"{{floors: {floors}}}")
        registered, result = study.register(missing(GOOD, 1)), cli("promote")
        assert said in str(registered) and said in result.stdout
        assert (result.exit_code, study.entry().aliases) == (code, {"challenger": 1})
    study.set_gate("{floors: {Set: {breast_auc: 0.6}}}")
    assert study.register(missing(GOOD, 1)).is_champion


def test_a_changed_truth_and_operating_point_are_shown_with_both_sensitivities(study):
    corrected = with_cases(GOOD[:4], malignant=not GOOD[0].case.malignant) + GOOD[4:]
    relabelled = sum(new.case != old.case for new, old in zip(corrected, GOOD, strict=True))
    strict = EVALUATE.model_copy(update={"operating_fpi": 0.02})
    study.register(GOOD)
    study.register(corrected, evaluate=strict)

    shown = cli("gate").stdout

    assert f"the truth changed: the labels of {relabelled} of 120 images" in shown
    assert "operating point changed from 0.5 to 0.02" in shown
    expected = [f"{summarise(GOOD, settings)['set']['mass_sensitivity']:.3f}" for settings in (EVALUATE, strict)]
    assert expected[0] > expected[1]
    assert ["mass_sensitivity", *expected] in [line.split()[2:5] for line in shown.splitlines()]
