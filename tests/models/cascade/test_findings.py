import numpy as np
import pytest

from mammocad.core.mammogram import Frame
from mammocad.models.cascade.features.refinement import Region
from mammocad.models.cascade.findings import form_findings, sum_over_scales
from mammocad.models.cascade.settings import FindingSettings

REGIONS = [
    Region(scale, left, 0, np.ones((10, 10), bool), Frame(0, 0, 1, 1, 100, 100), np.empty(0))
    for scale, left in ((0, 0), (0, 0), (1, 0), (0, 30))
]
PROBABILITIES = np.array([0.6, 0.5, 0.3, 0.3])


def test_heat_adds_across_scales_but_not_within_one():
    assert sum_over_scales(REGIONS, PROBABILITIES, (10, 40))[5, [5, 20, 35]] == pytest.approx([0.9, 0, 0.3])


def test_overlapping_regions_give_one_finding():
    prediction = form_findings(REGIONS, PROBABILITIES, FindingSettings(heat_weight=0.5))
    assert [finding.score for finding in prediction.findings] == pytest.approx([0.45, 0.2])
    assert prediction.findings[1].box == pytest.approx((29.5, 0, 39.5, 9.5), abs=0.2)
