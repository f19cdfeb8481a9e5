import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import roc_auc_score, roc_curve

from mammocad.metrics.curves import Curve, Ranking

SCORED = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 3)), min_size=1, max_size=12)


@settings(derandomize=True, database=None, max_examples=60, deadline=None)
@given(SCORED, SCORED, st.lists(st.integers(1, 4), min_size=4, max_size=4))
def test_weighted_roc_with_ties_equals_scikit_learn(positives, negatives, weights):
    curve, weights = Curve.roc(Ranking.of(positives), Ranking.of(negatives)), np.array([weights])
    scores, patients = np.array(positives + negatives).T
    labels, own = np.arange(len(scores)) < len(positives), weights[0, patients]
    assert curve.auc(weights)[0] == pytest.approx(roc_auc_score(labels, scores, sample_weight=own))
    fpr, tpr, _ = roc_curve(labels, scores, sample_weight=own, drop_intermediate=False)
    limits = [0, 0.1, 0.25, 0.5, 1]
    assert curve.rates(weights, limits)[0] == pytest.approx([tpr[fpr <= limit].max() for limit in limits])


def test_a_limit_is_not_lost_to_rounding():
    curve = Curve.roc(Ranking.of([(70.5, 0)]), Ranking.of((score, 0) for score in range(100)))
    assert curve.rates(np.ones((1, 1), int), [0.28, 0.29]).tolist() == [[0, 1]]
