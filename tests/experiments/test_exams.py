from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from support.exam_family import FAMILY, ViewCounter

from mammocad.core.errors import UserError
from mammocad.core.exam import Exam, ExamPrediction
from mammocad.core.mammogram import Acquisition, Frame, Sample
from mammocad.core.model import predict_views
from mammocad.core.progress import silent
from mammocad.core.records import Case, Outcome, Prediction
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.settings.split import SplitSettings
from mammocad.core.tables import read_records, write_records
from mammocad.datasets.splits import make_folds
from mammocad.experiments.cohort import partitions_of
from mammocad.experiments.cross_validation import cross_validate
from mammocad.experiments.params import Params
from mammocad.experiments.spec import ModelSpec
from mammocad.experiments.tuning.objective import Objective
from mammocad.metrics.summary import point_metrics


class CounterSpec(ModelSpec):
    family = FAMILY

    def fingerprint(self, module):
        return "code"


@pytest.fixture
def samples(tmp_path):
    """Two visits of six women, sorted by view. Three have a malignant left breast, and only those have two views."""
    np.save(tmp_path / "pixels.npy", np.ones((2, 2), np.uint16))
    cases = [
        Case("toy", f"{patient}{exam}{side}{view}", patient, "", side == "L" and patient < "d", exam, side, view)
        for side, view in (("L", "CC"), ("R", "CC"), ("L", "MLO"))
        for patient in ("abcdef" if view == "CC" else "abc")
        for exam in "12"
    ]
    return [Sample(case, tmp_path / "pixels.npy", 1, Frame(0, 0, 1, 1, 2, 2), Acquisition(1, "")) for case in cases]


def test_cross_validation_gives_whole_exams_and_measures_the_models_own_breast_scores(samples, tmp_path):
    parts = partitions_of(make_folds([sample.case for sample in samples], SplitSettings(method="kfold", folds=2)))

    outcomes = cross_validate(CounterSpec("dense", Params(), tmp_path), samples, parts, {}, tmp_path / "fits").outcomes

    assert len(outcomes) == len(samples)
    assert {(row.case.patient < "d", row.case.malignant, row.breast_score, row.exam_score) for row in outcomes} == {
        (True, True, 0.2, 0.3),
        (True, False, 0.1, 0.3),
        (False, False, 0.1, 0.2),
    }
    metrics = point_metrics(outcomes, EvaluateSettings())
    assert (metrics["breast_auc"], metrics["image_auc"]) == (1, 0.5)


def test_a_search_is_judged_by_the_models_own_breast_scores(samples, tmp_path):
    spec = CounterSpec("dense", Params.model_validate({"tune": {"dense": {"metric": "breast_auc"}}}), tmp_path)
    assert list(Objective(spec, [([], samples)], silent).values({})) == [1]


def test_an_exam_has_its_tables_sides_and_views_and_an_unknown_side_is_a_breast_of_its_own(samples):
    unknown = replace(samples[0], case=replace(samples[0].case, laterality=None))
    exam = Exam.of([unknown, *samples[::12], unknown])
    assert exam.breasts == [[0], [1, 3], [2], [4]]
    assert [image.acquisition.view for image in exam.images[1:4]] == ["CC", "CC", "MLO"]


def test_an_answer_of_the_wrong_shape_is_named(samples):
    class Forgetful(ViewCounter):
        def predict_exam(self, exam):
            return ExamPrediction((Prediction(0.5),), (0.5,), 0.5)

    with pytest.raises(UserError, match=r"Forgetful.predict_exam answered for 1 images.* has 3 and 2"):
        predict_views(Forgetful(), Exam.of(samples[::12]))


def test_a_table_of_outcomes_without_breast_scores_opens(samples, tmp_path):
    outcomes, path = [Outcome(sample.case, Prediction(0.5), 1) for sample in samples], tmp_path / "outcomes.parquet"
    write_records(path, outcomes, Outcome)
    pq.write_table(pq.read_table(path).drop_columns(["breast_score", "exam_score"]), path)
    assert read_records(path, Outcome) == outcomes
