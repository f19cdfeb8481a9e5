"""Which model a study continues, and that nothing is judged on that model's patients."""

import pytest
from ruamel.yaml import YAML
from support.networks import sample, with_truth
from support.studies import StudyFolder

from mammocad.core.errors import UserError
from mammocad.core.records import Case, DatasetInfo, Outcome
from mammocad.core.tables import read_records
from mammocad.datasets.patients.clues import CBIS, DDSM, clue
from mammocad.experiments.spec import ModelSpec
from mammocad.models.dense.fitting.parent import inheritance
from mammocad.pipeline.parents import lineage
from mammocad.pipeline.study import Study
from mammocad.registry.locate import locate_in
from mammocad.scoring.predictions import training_patients_of
from mammocad.scoring.starter import starter_model

pytestmark = pytest.mark.usefixtures("one_worker")
CLINIC = DatasetInfo("clinic", "manifest")


def origin(folder, dense=None, info=CLINIC, tune=None, **truth):
    YAML().dump({"dense": dense or {}, "tune": tune or {}}, folder / "params.yaml")
    return lineage(Study(folder), "dense", [with_truth(sample(folder, 0), dataset=info.name, **truth)], [info])


def test_a_real_study_starts_from_starter_and_logs_that(tmp_path):
    parent = origin(tmp_path, {"pixel_mm": 0.4}).parent
    sections = ModelSpec("dense", Study(tmp_path).params, tmp_path, parent=parent).sections({})
    assert sections["parent"] == starter_model().manifest.content_hash
    logged = sections["dense"]
    assert (logged["start_from"], logged["backbone"], logged["pixel_mm"]) == ("starter", "resnet18.a1_in1k", 0.4)
    assert inheritance(parent).located == ("mass",)


@pytest.mark.parametrize(
    "study",
    [
        {"info": DatasetInfo("phantom", "phantom", synthetic=True)},
        {"info": DatasetInfo("films", "mini-ddsm")},
        {"clues": (clue(CBIS, "99999"),)},
        {"dense": {"start_from": "none"}},
        {"dense": {"weights": "imagenet"}},
        {"dense": {"backbone": "resnet50.a1_in1k"}},
        {"tune": {"dense": {"trials": 2, "space": {"head_channels": {"choices": [32, 64]}}}}},
    ],
)
def test_it_does_not_where_that_would_leak_or_go_against_the_settings(tmp_path, study):
    assert origin(tmp_path, **study).parent is None


def test_it_does_not_with_one_of_starters_files_under_any_name(tmp_path):
    content = min(training_patients_of(starter_model()).patient_of_file)
    assert origin(tmp_path, content=content).parent is None
    assert origin(tmp_path, {"start_from": "starter"}, content=content).parent.seen == {("clinic", "patient0")}


@pytest.mark.parametrize(
    ("study", "cause"),
    [
        (
            {"dense": {"start_from": "starter", "backbone": "resnet50"}},
            "backbone is resnet50, but starter has resnet18",
        ),
        ({"dense": {"start_from": "starter"}, "clues": (clue(DDSM, "a", "1"),)}, "another edition"),
        ({"dense": {"start_from": "nowhere"}}, "start_from of dense: nowhere: no such model"),
    ],
)
def test_a_named_parent_that_cannot_be_continued_is_refused(tmp_path, study, cause):
    with pytest.raises(UserError, match=cause):
        origin(tmp_path, **study)


def test_a_parents_patients_judge_nothing_and_count_as_the_childs(phantom_study, tmp_path):
    with pytest.raises(UserError, match="is a cascade model"):
        origin(tmp_path, {"start_from": str(locate_in(phantom_study.root, "cascade").folder)})
    dense = {"start_from": str(locate_in(phantom_study.root, "dense").folder), "preset": "quick", "effort": 0.02}
    settings = {"models": ["dense"], "dense": dense, "split": {"folds": 2}, "evaluate": {"resamples": 100}}
    child = StudyFolder.create(tmp_path / "child", settings)
    child.run("mammocad", "demo", "--patients", "14")
    assert "has trained on 10 of the study's patients" in child.run("dvc", "repro")
    judged = {row.case.patient for row in read_records(child.root / "models/dense/outcomes.parquet", Outcome)}
    parents = read_records(phantom_study.root / "models/dense/training_cases.parquet", Case)
    assert len(judged) == 4 and judged.isdisjoint(case.patient for case in parents)
    (inherited,) = training_patients_of(locate_in(child.root, "dense@challenger")).inherited
    assert len(inherited.seen(parents)) == 10

    child.set("dense.start_from", "dense@challenger")
    assert "nobody is left to judge" in child.run("mammocad", "train", "dense", status=1)
