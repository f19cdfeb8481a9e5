import json
from dataclasses import replace

import pytest
from pydantic import TypeAdapter
from support.registry import EVALUATE, cli

from mammocad.core.errors import UserError
from mammocad.core.records import Case, HeaderIds
from mammocad.datasets.patients.clues import clue
from mammocad.datasets.store import load_dataset
from mammocad.metrics.calibration import fit_calibration
from mammocad.metrics.held_out import HeldOutCalibrations, ModelOutcomes
from mammocad.metrics.summary import measure
from mammocad.pipeline.external.data import ExternalData
from mammocad.pipeline.external.evaluation import evaluate_external
from mammocad.registry.locate import locate
from mammocad.registry.tables import query
from mammocad.scoring.training_patients import TrainingPatients


def case(dataset, patient, content):
    return Case(dataset, content, patient, f"{content}.png", False, content=content)


@pytest.mark.parametrize(
    ("cases", "seen"),
    [
        pytest.param([case("ours", "1", "new")], {"1"}, id="a new image of a known patient"),
        pytest.param([case("theirs", "9", "a"), case("theirs", "8", "new")], {"9"}, id="a known file under a new id"),
        pytest.param([case("renamed", "1", "a"), case("renamed", "2", "new")], {"1", "2"}, id="a renamed set"),
        pytest.param([case("theirs", "1", "x"), case("theirs", "2", "y")], set(), id="another set, numbered alike"),
        pytest.param([case("theirs", "9", "a"), case("theirs", "2", "y")], {"9"}, id="one stray file"),
    ],
)
def test_who_was_seen(cases, seen):
    trained_on = TrainingPatients.of([case("ours", "1", "a"), case("ours", "2", "b")])
    assert {patient for _, patient in trained_on.seen(cases)} == seen
    # The first lists had no secret: their salt made the pseudonyms.
    first = TrainingPatients(trained_on.secret, trained_on.datasets, trained_on.patient_of_file)
    assert {patient for _, patient in first.seen(cases)} == seen


def logged(trained_on):
    return TypeAdapter(TrainingPatients).validate_json(TypeAdapter(TrainingPatients).dump_json(trained_on))


def test_the_logged_list_confirms_no_guess_but_knows_a_cohort():
    cases = [case("ours", str(48_000 + n), f"file{n}") for n in range(20)]
    original = TrainingPatients.of(cases)
    trained_on = logged(original)
    assert original.secret not in repr(trained_on)
    assert {trained_on.pseudonymised(row).patient for row in cases}.isdisjoint(trained_on.patient_of_file.values())
    later = [replace(row, content="new") for row in cases]
    assert len(trained_on.seen(later)) == 20
    assert trained_on.seen(later[:1]) == set()
    strangers = [case("ours", str(n), "new") for n in range(10_000)]
    assert trained_on.seen(strangers) == set()
    assert sum(trained_on._tag(clue("listed", "ours", row.patient)) in trained_on.tags for row in strangers) > 80


def test_a_logged_case_holds_no_clue():
    telling = replace(case("ours", "MRN7", "a"), exam="MRN7", clues=("MRN7",), links=("MRN7",), woman=("ours", "MRN7"))
    telling = replace(telling, namesake=("ours", "MRN7"), hidden=(("patient", "MRN7"),), header=HeaderIds("MRN7"))
    assert "MRN7" not in repr(TrainingPatients.of([telling]).pseudonymised(telling))


def test_evaluate_refuses_overlap_under_any_name(phantom_study):
    result = cli("evaluate", "--model", "cascade", "--data", "data/phantom", "--name", "elsewhere")
    assert "the model cascade trained on 2 of these 4 patients" in str(result.exception)


def test_evaluate_gives_the_metrics_of_the_models_own_predictions(phantom_study, trained):
    dataset, model = load_dataset(phantom_study.root / "data" / "phantom"), locate(phantom_study.store, "cascade")
    unseen = replace(dataset, cases=dataset.cases[8:])

    result = evaluate_external(ExternalData.read(unseen, None), {"": model}, EVALUATE)
    own = ModelOutcomes.of(trained.outcomes[8:], HeldOutCalibrations(fit_calibration(trained.outcomes[:8], EVALUATE)))
    assert result.metrics["cascade"]["phantom"] == pytest.approx(measure(own, EVALUATE)["phantom"])

    (dataset.root / unseen.cases[0].path).write_bytes(b"lost")
    few = replace(unseen, cases=unseen.cases[:2])
    with pytest.raises(UserError, match="1 images cannot be scored"):
        ExternalData.read(few, None)
    lenient = evaluate_external(ExternalData.read(few, None, skip_unreadable=True), {"": model}, EVALUATE)
    assert (lenient.metrics["cascade"]["phantom"]["images"], lenient.left_out) == (1, 1)


def test_an_evaluation_is_printed_and_logged(study, trained):
    study.register(
        [replace(row, case=replace(row.case, dataset="ours", content=row.case.image)) for row in trained.outcomes]
    )
    result = cli("evaluate", "--model", "cascade", "--data", trained.data / "phantom", "--name", "theirs", "--json")
    assert json.loads(result.stdout)["cascade"]["theirs"]["images"] == 16
    assert query(study.store.database, "SELECT value FROM metrics WHERE key = 'theirs/images'") == [(16,)]
