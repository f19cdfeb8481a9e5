"""The exams of a table that gives one woman several patient ids, such as one for each view."""

from collections.abc import Sequence
from dataclasses import replace

from scipy.cluster.hierarchy import DisjointSet

from mammocad.core.grouping import grouped
from mammocad.core.records import Case
from mammocad.datasets.labels import relabelled
from mammocad.datasets.patients.clues import STUDY, kind_of


def with_exams_joined(cases: Sequence[Case]) -> list[Case]:
    """Give the images of one exam one patient id, so that its views of a breast share a label and a score.

    Parameters
    ----------
    cases : sequence of Case
        One data set, with `clues` and `woman` filled in.

    Returns
    -------
    list of Case
        In the same order. Those of a woman with one id are unchanged.
    """
    joined: dict[int, Case] = {}
    for views in grouped(cases, lambda case: (case.patient_key, case.exam)).values():
        ids = DisjointSet(case.patient for case in views)
        if len(ids) == 1:
            continue
        for exam in _exams(views):
            for case in exam:
                ids.merge(exam[0].patient, case.patient)
        renamed = (_under_id(case, min(ids.subset(case.patient))) for case in views)
        joined |= dict(zip(map(id, views), relabelled(list(renamed)), strict=True))
    return [joined.get(id(case), case) for case in cases]


def _exams(views: Sequence[Case]) -> list[list[Case]]:
    """One woman's images by StudyInstanceUID. Some anonymisers give each image its own, so single views also join."""
    ids, positions = {case.patient for case in views}, {(case.laterality, case.view) for case in views}
    if len(ids) == len(positions) == len(views) and all(case.laterality and case.view for case in views):
        return [list(views)]
    studies = [(clue, case) for case in views for clue in case.clues if kind_of(clue) == STUDY]
    return [[case for _, case in pairs] for pairs in grouped(studies, lambda pair: pair[0]).values()]


def _under_id(case: Case, patient: str) -> Case:
    woman = case.patient_key
    return replace(case, patient=patient, woman=None if woman == (case.dataset, patient) else woman)
