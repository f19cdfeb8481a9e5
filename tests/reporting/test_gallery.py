import cv2
import numpy as np
from support.outcomes import finding, mass, outcome
from support.reports import SETTINGS, evaluation, load

from mammocad.reporting.evaluation import results_by_dataset
from mammocad.reporting.gallery import gallery_of


def test_rows_hold_the_right_spots_and_outlines_sit_on_the_lesion():
    outcomes = [
        outcome("hit", [mass(50, 50)], [finding(0.9, 50, 50), finding(0.6, 99, 99)]),
        outcome("miss at the edge", [mass(1, 1)], [finding(0.7, 0, 0, kind="calcification")]),
    ]
    ((result,),) = results_by_dataset([evaluation("dense", outcomes)], SETTINGS).values()
    rows = gallery_of(result, load)
    assert [[crop.caption for crop in row.crops] for row in rows] == [
        ["score 0.90 · 23 mm lesion · positive breast"],
        ["no finding · 23 mm lesion · positive breast"],
        ["score 0.60 · false positive · positive breast"],
        ["score 0.90 · 23 mm lesion · positive breast", "score 0.60 · false positive · positive breast"],
        ["score 0.70 · truth not located · positive breast"],
    ]
    miss = cv2.imdecode(np.frombuffer(rows[1].crops[0].jpeg, np.uint8), cv2.IMREAD_COLOR).astype(int)
    outline, lesion = np.argwhere(miss[..., 0] - miss[..., 2] > 80), np.argwhere(miss.min(axis=2) > 190)
    assert np.allclose([outline.min(0), outline.max(0)], [lesion.min(0), lesion.max(0)], atol=4)
