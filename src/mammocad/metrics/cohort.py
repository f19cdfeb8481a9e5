"""Outcomes as the arrays that curves are made from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from mammocad.core.exam import fuse_views
from mammocad.core.grouping import grouped
from mammocad.core.records import FINDING_KINDS, Case, FindingKind, Outcome
from mammocad.metrics.calibration import Calibration
from mammocad.metrics.curves import Curve, Ranking
from mammocad.metrics.matching import Matches, Target, match, overlap_rule


def by_dataset(outcomes: Iterable[Outcome]) -> dict[str, list[Outcome]]:
    return dict(sorted(grouped(outcomes, lambda outcome: outcome.case.dataset).items()))


def picture_key(case: Case) -> str:
    """Names an image by its bytes, so that renaming or hashing its ids changes nothing."""
    return case.content or case.image


def counted_kinds(outcomes: Iterable[Outcome]) -> list[FindingKind]:
    """Calcifications count for a model that ever reports one. Masses always do: finding none scores 0."""
    reported = {finding.kind for outcome in outcomes for finding in outcome.prediction.findings}
    return [kind for kind in FINDING_KINDS if kind == "mass" or kind in reported]


def is_positive(views: Sequence[Outcome]) -> bool:
    return any(view.case.malignant for view in views)


def breast_score(views: Sequence[Outcome], calibration: Calibration | None = None) -> float:
    """The model's own score for the breast that these outcomes show, else the default fusion of their scores.

    With a `calibration`, it is the `breast_score` of the model's answers.
    """
    # Views that were predicted on different occasions, as when the gate adds one, can hold different scores.
    own = {view.breast_score for view in views if view.breast_score is not None}
    if own:
        return fuse_views(map(calibration.breast_probability, own) if calibration else own)
    scores = [view.prediction.score for view in views]
    return fuse_views(map(calibration.probability, scores) if calibration else scores)


class Cohort:
    """A model's outcomes, with patients numbered in an order that neither row order nor ids affect."""

    def __init__(self, outcomes: Iterable[Outcome], min_dice: float) -> None:
        self.outcomes = sorted(outcomes, key=lambda outcome: (picture_key(outcome.case), outcome.case.patient_key))
        keys = dict.fromkeys(outcome.case.patient_key for outcome in self.outcomes)
        self._numbers = {key: number for number, key in enumerate(keys)}
        self.patients = len(keys)
        self.breasts = list(grouped(self.outcomes, lambda outcome: outcome.case.breast_key).values())
        self._rule = overlap_rule(min_dice)
        self._matches: dict[FindingKind, list[tuple[Outcome, Matches]]] = {}
        self._min_dice = min_dice

    def subset(self, counts: Callable[[Outcome], bool]) -> "Cohort":
        """The outcomes that `counts` chooses, without matching their findings again."""
        chosen = Cohort(filter(counts, self.outcomes), self._min_dice)
        chosen._matches = {kind: [pair for pair in self.matches(kind) if counts(pair[0])] for kind in FINDING_KINDS}
        return chosen

    def cancers(self) -> "Cohort":
        """With malignant lesions alone, and findings scored by their malignancy where the model gives one."""

        def by_malignancy(outcome: Outcome) -> Outcome:
            case, prediction = outcome.case, outcome.prediction
            lesions = tuple(lesion for lesion in case.lesions if case.is_cancer(lesion.malignant))
            findings = tuple(
                one if one.malignancy is None else replace(one, score=one.malignancy) for one in prediction.findings
            )
            return replace(
                outcome, case=replace(case, lesions=lesions), prediction=replace(prediction, findings=findings)
            )

        return Cohort(map(by_malignancy, self.outcomes), self._min_dice)

    def patient(self, outcome: Outcome) -> int:
        return self._numbers[outcome.case.patient_key]

    def matches(self, kind: FindingKind) -> list[tuple[Outcome, Matches]]:
        """For the images in which every lesion of this kind is located."""
        if kind not in self._matches:
            marked = (outcome for outcome in self.outcomes if outcome.case.is_marked(kind))
            self._matches[kind] = [(outcome, match(outcome, kind, self._rule)) for outcome in marked]
        return self._matches[kind]

    def has_lesions(self, kind: FindingKind) -> bool:
        """Whether any of this kind counts in its FROC."""
        return any(matches.pairs for _, matches in self.matches(kind))

    def image_roc(self, counts: Callable[[Outcome], bool] = lambda _: True) -> Curve:
        """Over the images that `counts` chooses."""
        return self._roc(([outcome], outcome.prediction.score) for outcome in self.outcomes if counts(outcome))

    def breast_roc(self) -> Curve:
        """A breast is positive if any of its views is, and is scored by `breast_score`."""
        return self._roc((views, breast_score(views)) for views in self.breasts)

    def _roc(self, groups: Iterable[tuple[Sequence[Outcome], float]]) -> Curve:
        scored: dict[bool, list[tuple[float, int]]] = {True: [], False: []}
        for views, score in groups:
            scored[is_positive(views)].append((score, self.patient(views[0])))
        return Curve.roc(Ranking.of(scored[True]), Ranking.of(scored[False]))

    def malignancy_roc(self) -> Curve:
        """Malignant against benign, among the labelled masses that a finding of any score hits."""
        scored: dict[bool, list[tuple[float, int]]] = {True: [], False: []}
        for outcome, matches in self.matches("mass"):
            for target, finding in matches.pairs:
                if finding and finding.malignancy is not None and target.malignant is not None:
                    scored[target.malignant].append((finding.malignancy, self.patient(outcome)))
        return Curve.roc(Ranking.of(scored[True]), Ranking.of(scored[False]))

    def froc(
        self,
        kind: FindingKind,
        *,
        counts: Callable[[Outcome, Target], bool] = lambda *_: True,
        lesion_free_only: bool = False,
    ) -> Curve:
        """`counts` chooses the lesions. `lesion_free_only` counts false positives only on images without any."""
        hits, false_positives, targets, images = [], [], [], []
        for outcome, matches in self.matches(kind):
            patient = self.patient(outcome)
            chosen = [finding for target, finding in matches.pairs if counts(outcome, target)]
            targets += [patient] * len(chosen)
            hits += [(finding.score, patient) for finding in chosen if finding]
            if not (lesion_free_only and matches.pairs):
                images.append(patient)
                false_positives += [(finding.score, patient) for finding in matches.false_positives]
        return Curve(
            Ranking.of(hits), Ranking.of(false_positives), np.array(targets, np.intp), np.array(images, np.intp)
        )
