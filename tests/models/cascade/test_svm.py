import numpy as np
import pytest
from sklearn.svm import SVC

from mammocad.models.cascade import svm
from mammocad.models.cascade.settings import SvmSettings


def examples(positives, negatives):
    positive = np.arange(positives + negatives) < positives
    features = np.random.default_rng(0).normal(size=(len(positive), 6)) + positive[:, None]
    return svm.Examples(features.astype(np.float32), positive, np.arange(len(positive)) % 20)


def test_working_set_gives_the_svm_of_all_rows():
    data = examples(50, 1000)
    points, rows = data.features * np.float32(0.3), np.arange(1050)
    expected = SVC(gamma=1, class_weight="balanced").fit(points, data.positive).decision_function(points)
    np.testing.assert_allclose(svm.fit_svm(points, data.positive, rows, 1).decide(points, rows), expected, atol=0.05)


def test_projected_ensemble_follows_the_exact_one(monkeypatch):
    data = examples(60, 6000)
    projected = svm.fit_stage(data, SvmSettings(), 10, 0)
    monkeypatch.setattr(svm, "MAX_VECTORS", 10**6)
    exact = svm.fit_stage(data, SvmSettings(), 10, 0)
    assert len(projected.vectors) < len(exact.vectors)
    assert len(exact.bias) == (6000 / 60) / 10
    np.testing.assert_allclose(projected.probabilities(data.features), exact.probabilities(data.features), atol=0.02)


def test_probabilities_of_a_single_svm_add_up_to_the_positives():
    data = examples(100, 1000)
    total = svm.fit_stage(data, SvmSettings(), None, 0).probabilities(data.features).sum()
    assert total == pytest.approx(100, rel=0.15)
