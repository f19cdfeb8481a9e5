import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import bootstrap
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve
from support.outcomes import finding, mass, outcome, square, study

from mammocad.core.records import Lesion, Prediction
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.storage import digest
from mammocad.metrics.cohort import Cohort
from mammocad.metrics.summary import FPIS, point_metrics, summarise, tpr_name

SETTINGS = EvaluateSettings()
ON_PAPER = [
    outcome("a", [mass(0, 0)], [finding(0.9, 0, 0), finding(0.8, 50, 50)]),
    outcome("b", [mass(0, 0), mass(50, 0)], [finding(0.7, 10, 0), finding(0.5, 50, 0)]),
    outcome("c", [mass(0, 0)]),
    outcome("d", [], [finding(0.5, 0, 0), finding(0.5, 50, 0)]),
]


def test_froc_worked_out_on_paper():
    """The last hit ties with two false positives, so it costs 3 of them, not 1."""
    metrics = point_metrics(ON_PAPER, SETTINGS)
    assert [metrics[tpr_name(fpi)] for fpi in FPIS] == [0.25, 0.5, 0.5, 0.75, 0.75, 0.75]
    assert metrics["tpr_mean"] == pytest.approx(0.55)
    assert metrics["mass_dice"] == pytest.approx(2.5 / 3)
    assert (metrics["masses"], metrics["images"], metrics["patients"]) == (4, 4, 4)


def test_malignancy_is_judged_on_labelled_masses_that_were_found():
    """Of the 2 × 2 pairs of a malignant and a benign mass, three are in order."""
    given = [(True, 0.9, 0), (True, 0.4, 0), (False, 0.5, 0), (False, 0.1, 0), (None, 0.0, 0), (True, 0.0, 50)]
    outcomes = [
        outcome(index, [replace(mass(0, 0), malignant=label)], [replace(finding(0.5, x, 0), malignancy=malignancy)])
        for index, (label, malignancy, x) in enumerate(given)
    ]
    assert point_metrics(outcomes, SETTINGS)["mass_malignancy_auc"] == 0.75
    assert "mass_malignancy_auc" not in point_metrics(ON_PAPER, SETTINGS)


def test_the_mass_free_count_has_names_of_its_own():
    metrics = point_metrics(ON_PAPER, EvaluateSettings(mass_free_fpi=True))
    assert [metrics[f"mass_free_{tpr_name(fpi)}"] for fpi in (0.1, 1, 2)] == [0.5, 0.5, 0.75]
    assert metrics["tpr_at_0_1_fpi"] == 0.25


@pytest.mark.parametrize("case", [{"annotated": ()}, {"unlocated": ("mass",)}])
def test_images_without_complete_marks_stay_out_of_the_froc(case):
    metrics = point_metrics([*ON_PAPER, outcome("e", [], [finding(1.0, 0, 0)], **case)], SETTINGS)
    assert (metrics["images"], metrics["mass_froc_images"], metrics["tpr_at_0_1_fpi"]) == (5, 4, 0.25)


def test_a_breast_averages_its_views_and_is_positive_if_any_is():
    views = [("L", "1", 0.9, True), ("L", "1", 0.1, False), ("R", "1", 0.6, False), ("L", "2", 0.4, False)]
    outcomes = [
        outcome(image, patient="p", laterality=side, exam=exam, score=score, malignant=malignant)
        for image, (side, exam, score, malignant) in enumerate(views)
    ]
    metrics = point_metrics(outcomes, SETTINGS)
    assert (metrics["breasts"], metrics["breast_auc"], metrics["image_auc"]) == (3, 0.5, 1)


def test_what_does_not_apply_is_left_out():
    summary = summarise([outcome("a", annotated=()), outcome("b", [mass(0, 0)], dataset="other")], SETTINGS)
    names = {name for name in summary["set"] if not name.endswith(("_low", "_high"))}
    assert names - {"specificity", "ppv", "npv", "recall_rate"} == {"patients", "images", "breasts", "positive_breasts"}
    assert summary["other"]["tpr_mean"] == summary["other"]["tpr_mean_high"] == 0
    json.dumps(summarise(ON_PAPER, SETTINGS), allow_nan=False)


def test_calcifications_count_only_for_a_model_that_reports_them():
    truth = outcome("a", [Lesion("calcification", "circle", square(0, 0))], annotated=("calcification",))
    assert not any("calcification" in name for name in point_metrics([truth], SETTINGS))
    answered = replace(truth, prediction=Prediction(0.5, (finding(0.5, 0, 0, kind="calcification"),)))
    assert point_metrics([answered], SETTINGS)["calcification_tpr_mean"] == 1


def test_row_order_and_the_spelling_of_ids_change_nothing():
    outcomes = study(20)
    hashed = [
        replace(one, case=replace(one.case, patient=digest(one.case.patient), image=digest(one.case.image)))
        for one in reversed(outcomes)
    ]
    assert summarise(hashed, SETTINGS) == summarise(outcomes, SETTINGS)


def test_the_interval_equals_scipys_over_patients():
    """Each patient's four images are alike, so resampling images would give half the width."""
    generator = np.random.default_rng(0)
    labels = np.arange(60) % 2 == 0
    scores = 1 / (1 + np.exp(-generator.normal(labels)))
    outcomes = [
        outcome(f"{patient}-{view}", patient=str(patient), score=scores[patient], malignant=bool(labels[patient]))
        for patient in range(60)
        for view in range(4)
    ]

    def auc(labels, scores):
        return (scores[labels == 1][:, None] > scores[labels == 0]).mean()

    expected = bootstrap((labels, scores), auc, paired=True, method="percentile", rng=generator).confidence_interval
    metrics = summarise(outcomes, EvaluateSettings(resamples=10_000))["set"]
    assert metrics["image_auc"] == pytest.approx(roc_auc_score(labels, scores))
    assert (metrics["image_auc_low"], metrics["image_auc_high"]) == pytest.approx(tuple(expected), abs=0.01)


@pytest.mark.parametrize("prefix", ["", "cancer_"])
def test_froc_equals_picai_eval(prefix):
    """For cancers, picai-eval is given the malignant masses alone, and each finding's malignancy."""
    from picai_eval import evaluate

    generator = np.random.default_rng(0)
    truths, maps, outcomes = np.zeros((30, 1, 16, 100), np.int32), np.zeros((30, 1, 16, 100), np.float32), []
    for image in range(30):
        lesions, findings = [], []
        for x in range(0, 100, 25):
            if generator.random() < 0.4:
                lesions.append(replace(mass(x, 0, 11), malignant=bool(generator.random() < 0.6)))
                truths[image, 0, :11, x : x + 11] = lesions[-1].malignant or not prefix
            if generator.random() < 0.7:
                left, (score, malignancy) = x + int(generator.integers(12)), generator.integers(1, 64, 2) / 64
                maps[image, 0, :11, left : left + 11] = malignancy if prefix else score
                findings.append(replace(finding(score, left, 0, 11), malignancy=malignancy))
        outcomes.append(outcome(image, lesions, findings))
    reference = evaluate(list(maps), list(truths), min_overlap=0.2, overlap_func="DSC", num_parallel_calls=1)
    metrics = point_metrics(outcomes, SETTINGS)
    expected = [reference.lesion_TPR_at_FPR(fpi) for fpi in FPIS]
    assert [metrics[prefix + tpr_name(fpi)] for fpi in FPIS] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_pr_auc_and_sensitivity_at_90_specificity_equal_scikit_learns(seed):
    generator = np.random.default_rng(seed)
    labels = generator.random(150) < 0.2
    scores = generator.normal(labels).round(1)
    outcomes = [outcome(n, score=scores[n], malignant=bool(labels[n])) for n in range(150)]
    metrics, (fpr, tpr, _) = point_metrics(outcomes, SETTINGS), roc_curve(labels, scores, drop_intermediate=False)
    assert metrics["pr_auc"] == pytest.approx(average_precision_score(labels, scores))
    assert metrics["sensitivity_at_90_specificity"] == pytest.approx(tpr[fpr <= 0.1].max())

    cohort, weights = Cohort(outcomes, 0.2), generator.integers(3, size=(1, 150))
    drawn = weights[0, [cohort.patient(one) for one in outcomes]]
    expected = average_precision_score(labels, scores, sample_weight=drawn)
    assert cohort.breast_roc().average_precision(weights) == pytest.approx([expected])
