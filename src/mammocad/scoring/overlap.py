"""Which patients of a data set a registered model has trained on, or was calibrated on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal

from mammocad.core.errors import UserError
from mammocad.core.progress import Progress
from mammocad.datasets.dataset import Dataset, Problem
from mammocad.datasets.importing.dataset_checks import editions_of, linked
from mammocad.datasets.importing.image_checks import (
    ImageSummary,
    same_pictures,
    stored_summaries,
    summaries_of,
    summary_key,
)
from mammocad.datasets.patients.breast_sizes import namesakes_are_same_women
from mammocad.datasets.patients.clues import edition_of
from mammocad.datasets.patients.identity import sharing, with_women
from mammocad.scoring.bundle import LoggedModel
from mammocad.scoring.predictions import calibration_patients_of, training_patients_of
from mammocad.scoring.training_patients import TrainingPatients


def refuse_overlap(
    model: LoggedModel,
    dataset: Dataset,
    summaries: Mapping[str, ImageSummary],
    study: Sequence[Dataset],
    progress: Progress,
) -> list[Problem]:
    """Stop at a set that shares a woman with the model's training data, and return warnings of namesakes.

    `summaries` are those of the set's images. `study` is whatever imported data is at hand, which may be none.
    """
    if (trained_on := training_patients_of(model)) is None:
        return [Problem(str(dataset.root), unknown_overlap(model))]
    editions = {*trained_on.editions, *filter(None, map(edition_of, model.manifest.datasets))}
    return _refuse(
        replace(trained_on, editions=tuple(editions)), model, "training", dataset, summaries, study, progress
    )


def refuse_calibration_overlap(
    model: LoggedModel,
    dataset: Dataset,
    summaries: Mapping[str, ImageSummary],
    study: Sequence[Dataset],
    progress: Progress,
) -> list[Problem]:
    """As `refuse_overlap`, for the local patients who set the model's calibration and thresholds."""
    patients = calibration_patients_of(model)
    return _refuse(patients, model, "calibration", dataset, summaries, study, progress) if patients else []


def unknown_overlap(model: LoggedModel) -> str:
    """What to say of a model that holds no record of its training patients."""
    name = model.manifest.model
    return f"The training patients of {name} are unknown, so overlap with this data cannot be ruled out."


def _refuse(
    trained_on: TrainingPatients,
    model: LoggedModel,
    role: Literal["training", "calibration"],
    dataset: Dataset,
    summaries: Mapping[str, ImageSummary],
    study: Sequence[Dataset],
    progress: Progress,
) -> list[Problem]:
    subject = f"the model {model.manifest.model} {'trained' if role == 'training' else 'was calibrated'} on"

    def trained(each: Dataset) -> Dataset:
        return replace(each, cases=tuple(case for case in each.cases if case.content in trained_on.patient_of_file))

    cases = [replace(case, sketch=summaries[summary_key(case)].sketch) for case in dataset.cases]
    # The training files at hand are compared too. Only a model logged without sketches needs them decoded again.
    sources, known = [trained(each) for each in study], dict(summaries)
    for each in sources:
        known |= (
            {summary.key: summary for summary in stored_summaries(each.root)}
            if trained_on.sketches
            else summaries_of(each, progress)
        )
    cases = linked(cases, same_pictures(dataset, sources, known, within=False))
    *study, dataset = with_women([*study, replace(dataset, cases=tuple(cases))])
    training = [each for each in map(trained, study) if each.cases]

    editions = set(trained_on.editions).union(*map(editions_of, training))
    if editions and editions_of(dataset) - editions:
        raise UserError(f"{dataset.root}: overlap: {subject} another edition of the same women's DDSM films")

    patients = {case.patient_key for case in dataset.cases}
    if seen := patients & trained_on.seen([case for each in (*study, dataset) for case in each.cases]):
        message = f"{dataset.root}: overlap: {subject} {len(seen)} of these {len(patients)} patients"
        if dataset.info.name in trained_on.datasets and not trained(dataset).cases:
            message += (
                f", going by their pictures, their headers or their ids in '{dataset.info.name}'; "
                "if these are other women under the same ids, give another --name"
            )
        files = {case.patient_key: case.path for case in dataset.cases if case.patient_key in seen}
        raise UserError("\n  ".join([f"{message}. An image of each:", *files.values()]))
    for each in training:
        if namesakes_are_same_women(dataset, each, progress):
            count = len(sharing(dataset.cases, each.cases, lambda case: case.split_key))
            raise UserError(
                f"{dataset.root}: overlap: {count} of these {len(patients)} patients share an id with {role} "
                f"patients of '{each.info.name}', and their breasts agree in size beyond chance, so they are taken for "
                "the same women; if they are not, give their ids a prefix"
            )
    namesakes = sharing(dataset.cases, (case for each in training for case in each.cases), lambda case: case.split_key)
    cause = f"share an id with {role} patients and are taken for other women; if they are not, the result is too good"
    return [Problem(f"{len(namesakes)} patients", cause)] if namesakes else []
