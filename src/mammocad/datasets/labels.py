"""A breast's label, and which of its views have it from another, so that a correction can take it back."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from mammocad.core.records import Case
from mammocad.datasets.dataset import EVERY_KIND, Problem, labelled_by_breast

INHERITED = "labelled negative, but counted positive like another view of its breast; for another visit, give an exam"
"""The warning by which a manifest's reader names such a view."""


def disagreements(given: Sequence[Case], by_breast: Sequence[Case]) -> list[Problem]:
    """Images that take another view's label. Without an exam column, that view may be from years later."""
    pairs = zip(given, by_breast, strict=True)
    return [Problem(case.path, INHERITED) for case, spread in pairs if case.malignant != spread.malignant]


def with_own_label(case: Case) -> Case:
    """The case as it was before another view's cancer was spread to it."""
    if not case.inherited:
        return case
    unlocated = () if case.unlocated == EVERY_KIND else case.unlocated
    return replace(case, malignant=False, inherited=False, unlocated=unlocated)


def relabelled(cases: Sequence[Case]) -> list[Case]:
    """Labels spread over each breast anew, from those that the images have of their own."""
    own = list(map(with_own_label, cases))
    spread = zip(own, labelled_by_breast(own), strict=True)
    return [replace(case, inherited=case.malignant > alone.malignant) for alone, case in spread]


def without_views(cases: Sequence[Case], removed: Collection[Case], problems: Sequence[Problem]) -> list[Case]:
    """The other `cases` of a reader, less any label that they had from the `removed`. `problems` are its warnings."""
    inherited = {problem.file for problem in problems if problem.cause == INHERITED}
    kept = [case for case in cases if case not in removed] if removed else list(cases)
    positive, before = (
        {case.breast_key for case in group if case.malignant and case.path not in inherited}
        for group in (kept, removed)
    )
    cleared = before - positive
    return [
        with_own_label(replace(case, inherited=True)) if case.breast_key in cleared and case.malignant else case
        for case in kept
    ]


def labelled_after_reading(cases: Sequence[Case], problems: Sequence[Problem], given: Sequence[Case]) -> list[Case]:
    """The readable `cases`, labelled by breast now that headers have told their sides.

    `given` are all cases as the table's reader labelled them, and `problems` its warnings. A view that cannot be read
    still tells its breast's label.
    """
    inherited = {problem.file for problem in problems if problem.cause == INHERITED}
    readable = {case.image for case in cases}
    everything = [*cases, *(case for case in given if case.image not in readable)]
    everything = [replace(case, inherited=True) if case.path in inherited else case for case in everything]
    explained = {case.breast_key for case in given if case.malignant and not (case.inherited or case.path in inherited)}
    # Where the view that gave the label is missing, the others must hold it as their own.
    orphans = {case.image for case in given if case.breast_key not in explained}
    everything = [replace(case, inherited=False) if case.image in orphans else case for case in everything]
    labelled = relabelled(everything)[: len(cases)]
    held = {case.breast_key for case in labelled if case.malignant and not case.inherited}
    return [case if case.breast_key in held else replace(case, inherited=False) for case in labelled]
