"""The images on which two registered models can be compared fairly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.progress import Progress
from mammocad.core.records import Case, Outcome
from mammocad.core.storage import file_digest
from mammocad.datasets.importing.image_checks import summaries_of, summary_key
from mammocad.datasets.patients.identity import identified, sharing
from mammocad.datasets.store import load_datasets
from mammocad.experiments.card import WEIGHTS
from mammocad.scoring.bundle import LoggedModel
from mammocad.scoring.overlap import unknown_overlap
from mammocad.scoring.predictions import calibration_outcomes, logged_outcomes, predict_cases, training_patients_of
from mammocad.scoring.training_patients import TrainingPatients


@dataclass(frozen=True, slots=True)
class PairedOutcomes:
    """One version's outcomes: all that it was logged with, and those that pair with the other version's."""

    logged: list[Outcome]
    paired: list[Outcome]
    """On the shared images, with the newer labels."""


def pair(
    newer: LoggedModel, older: LoggedModel, data_folder: Path, progress: Progress
) -> tuple[PairedOutcomes, PairedOutcomes]:
    """Of the images that either was evaluated on, those for which both have a prediction or can make an honest one.

    An out-of-fold prediction is honest as it stands. A new one is made only for a patient the model never trained on,
    and who has no namesake that it trained on.
    """
    models = newer, older
    logged = [logged_outcomes(model) or calibration_outcomes(model) for model in models]
    answers = [{outcome.case.content: outcome for outcome in outcomes} for outcomes in logged]
    truth = {outcome.case.content: outcome.case for outcome in logged[0]}
    if answers[0].keys() != answers[1].keys() and _differ_in_calibration_alone(newer, older):
        answers = [answers[1] | answers[0]] * 2
        truth = {content: outcome.case for content, outcome in answers[0].items()}
    elif answers[0].keys() != answers[1].keys():
        on_disk = _on_disk(data_folder, answers[0].keys() ^ answers[1].keys(), progress)
        missing = [
            _predictable(model, on_disk, other.keys() - own.keys())
            for model, own, other in zip(models, answers, reversed(answers), strict=True)
        ]
        for model, own, cases in zip(models, answers, missing, strict=True):
            outcomes, errors = predict_cases(model, cases, progress)
            if errors:
                raise UserError(f"{errors[0]} ({len(errors)} of the {len(cases)} images to pair on failed)")
            own |= {outcome.case.content: outcome for outcome in outcomes}
        if trained_on := training_patients_of(newer):
            truth |= _as_logged([case for case, _ in missing[0]], trained_on, truth, [case for case, _ in on_disk])
    shared = [content for content in truth if content in answers[1]]
    new, old = ([replace(own[content], case=truth[content]) for content in shared] for own in answers)
    return PairedOutcomes(logged[0], new), PairedOutcomes(logged[1], old)


def _differ_in_calibration_alone(*models: LoggedModel) -> bool:
    """Two calibrations of `starter` have no patients in common, but each one's raw predictions are the other's too."""
    if any(logged_outcomes(model) for model in models):
        return False
    first, second = (
        (model.manifest.prepare, [file_digest(path) for path in sorted((model.files / WEIGHTS).rglob("*.*"))])
        for model in models
    )
    return first == second


def _on_disk(data_folder: Path, unpaired: set[str], progress: Progress) -> list[tuple[Case, Path]]:
    """The study's cases. The `unpaired` files come with sketches, since they may be training images saved anew."""
    located = []
    for dataset in identified(load_datasets(data_folder)):
        summaries = summaries_of(
            replace(dataset, cases=tuple(case for case in dataset.cases if case.content in unpaired)), progress
        )
        for case in dataset.cases:
            summary = summaries.get(summary_key(case)) if case.content in unpaired else None
            located.append((replace(case, sketch=summary.sketch if summary else ""), dataset.root / case.path))
    return located


def _predictable(model: LoggedModel, on_disk: Sequence[tuple[Case, Path]], wanted: set[str]) -> list[tuple[Case, Path]]:
    cases = [case for case, _ in on_disk]
    if (trained_on := training_patients_of(model)) is None:
        raise UserError(unknown_overlap(model))
    seen = trained_on.seen(cases)
    barred = sharing(cases, (case for case in cases if case.patient_key in seen), lambda case: case.split_key)
    return [(case, path) for case, path in on_disk if case.content in wanted and case.patient_key not in barred]


def _as_logged(
    cases: Sequence[Case], trained_on: TrainingPatients, logged: Mapping[str, Case], study: Sequence[Case]
) -> dict[str, Case]:
    """By content, the cases under pseudonyms: those of her `logged` images where a woman or a breast has any."""
    twins = [(case, logged[case.content]) for case in study if case.content in logged]
    patients = {case.patient_key: twin for case, twin in twins}
    exams = {case.breast_key: twin.exam for case, twin in twins}
    named = {}
    for case in cases:
        own = trained_on.pseudonymised(case)
        if twin := patients.get(case.patient_key):
            own = replace(own, patient=twin.patient, woman=twin.patient_key, exam=exams.get(case.breast_key, own.exam))
        named[case.content] = own
    return named
