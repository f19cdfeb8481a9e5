"""Whose each image is, as far as a user's pattern, the headers or a public set's file names tell."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from mammocad.core.errors import UserError
from mammocad.core.grouping import grouped
from mammocad.core.storage import digest
from mammocad.datasets.dataset import Problem
from mammocad.datasets.drafting.images import ImageFile
from mammocad.datasets.patients.clues import MOST_IMAGES
from mammocad.datasets.patients.file_names import NameClues, read_name

ROBOFLOW_ENDING = r"(_[a-zA-Z]{3,4})?\.rf\.\w+(?=\.\w+$)"
SUSPICIOUS = 8
"""So many images with an id each are more likely named by image than by woman."""


def original_name(file: PurePosixPath) -> str:
    """The path without what Roboflow adds: `a_png.rf.4f2c.jpg` was `a.jpg`."""
    return re.sub(ROBOFLOW_ENDING, "", str(file))


def name_clues(file: PurePosixPath) -> NameClues:
    """What the file's original name says of its side, view and patient."""
    return read_name(original_name(file))


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """A user's regular expression, which must have a group."""
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise UserError(f"--patient-pattern {pattern}: not a regular expression ({error})") from None
    if not compiled.groups:
        raise UserError(f"--patient-pattern {pattern}: put the patient's part in parentheses, as in '^([^_]+)_'")
    return compiled


def patients_of(
    images: Sequence[ImageFile], pattern: re.Pattern[str] | None
) -> tuple[dict[PurePosixPath, str], list[Problem]]:
    """Each file's patient, empty where nothing tells it, and warnings.

    The pattern's first group comes first. It is searched in the file's name or, if the pattern has a slash, in its
    path. Then come the header's PatientID and a public set's own file names.
    """
    problems, matched = [], {}
    if pattern:
        for image in images:
            found = pattern.search(str(image.file) if "/" in pattern.pattern else image.file.name)
            matched[image.file] = (found and found[1]) or ""
        unmatched = [file for file, patient in matched.items() if not patient]
        if unmatched and len(unmatched) == len(images):
            raise UserError(f"--patient-pattern {pattern.pattern}: fits no file's name, such as {unmatched[0].name}")
        problems += [Problem(str(file), "the patient pattern does not fit its name") for file in unmatched]
    by_id = grouped((image for image in images if image.patient), lambda image: image.patient)
    placeholders = {patient for patient, group in by_id.items() if len(group) > MOST_IMAGES}
    cause = "share one PatientID, which is taken for an anonymiser's placeholder"
    problems += [Problem(f"{len(by_id[patient])} images", cause) for patient in sorted(placeholders)]
    patients = {
        image.file: matched.get(image.file)
        or ("" if image.patient in placeholders else image.patient)
        or name_clues(image.file).patient
        for image in images
    }
    known = list(filter(None, patients.values()))
    if len(set(known)) == len(known) >= SUSPICIOUS:
        cause = (
            "each have a patient of their own; if a woman has several, give them one id, or results will be too good"
        )
        problems.append(Problem(f"{len(known)} images", cause))
    return patients, problems


def exams_of(images: Sequence[ImageFile], patients: dict[PurePosixPath, str]) -> dict[PurePosixPath, str]:
    """A short name for each DICOM file's study, which is the same in every draft."""
    exams: dict[PurePosixPath, str] = {}
    with_study = (image for image in images if image.study)
    for (patient, _), views in grouped(with_study, lambda image: (patients[image.file], image.date)).items():
        studies = {image.study for image in views}
        positions = {(image.header.laterality, image.header.view) for image in views if image.header}
        # Some anonymisers give each image a study of its own.
        are_one = patient and len(studies) == len(positions) == len(views)
        exams |= {image.file: f"study-{digest(min(studies) if are_one else image.study)[:10]}" for image in views}
    return exams
