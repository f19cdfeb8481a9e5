"""What a file's DICOM header says of its exam, side and view."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from pydicom import Dataset

from mammocad.core.errors import UserError
from mammocad.core.records import Side
from mammocad.core.storage import digest
from mammocad.datasets.patients.file_names import NameClues, read_name
from mammocad.imaging.errors import NotAnImage, failing_as
from mammocad.imaging.formats.dicom.file import parse_dicom
from mammocad.imaging.formats.dicom.header import DAMAGED, open_dicom
from mammocad.imaging.formats.dicom.view import positioning
from mammocad.imaging.formats.source import Source
from mammocad.imaging.placeholders import is_placeholder

PATIENT = ("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate", "StudyDate")
CIRCUMSTANCES = ("PatientAge", "AccessionNumber", "StudyTime", "InstitutionName")
"""Without a patient's id, these must agree too."""
TYPED_ID = re.compile(r"0*(123\d*|(\d)\2\2+)")
"""As people type into a field that must not be empty: 12345, 9999."""
SHORTEST_UID = 10
"""Digits other than 0. A UID with fewer, such as 1.2.3.4, was typed and not generated."""


@dataclass(frozen=True, slots=True)
class HeaderClues:
    """Empty for a file that is not DICOM. `patient`, `study` and `instance` are hashes, never to be shown."""

    patient: str = ""
    study: str = ""
    instance: str = ""
    has_patient_id: bool = False
    side: Side | None = None
    view: str | None = None
    synthetic_2d: bool | None = None
    film: NameClues | None = None
    """From a patient id that is a published film's name, as in CBIS-DDSM."""
    refused: bool = False
    """Whether the header alone shows that the image cannot be scored."""


def read_header_clues(image: Path | bytes) -> HeaderClues:
    """Never raises: scoring the file reports what is wrong with it."""
    source = Source(image)
    try:
        if source.format() != "dicom":
            return HeaderClues()
        try:
            dataset, header = open_dicom(source)
            return replace(_identify(dataset, header.laterality, header.view), synthetic_2d=header.synthetic_2d)
        except NotAnImage:
            raise
        except UserError:  # What is left of its header may still tell which exam has lost it.
            with failing_as(DAMAGED):
                dataset = parse_dicom(source.content())
                position = positioning(dataset)
            return replace(_identify(dataset, position.side, position.name), refused=True)
    except (UserError, OSError) as error:
        return HeaderClues(refused=not isinstance(error, NotAnImage))


def _identify(dataset: Dataset, side: Side | None, view: str | None) -> HeaderClues:
    with failing_as(DAMAGED):
        keywords = (*PATIENT, *CIRCUMSTANCES, "StudyInstanceUID", "SOPInstanceUID")
        values = {keyword: str(dataset.get(keyword) or "") for keyword in keywords}
    patient, study = values["PatientID"], values["StudyInstanceUID"]
    has_id, film = not (is_placeholder(patient) or TYPED_ID.fullmatch(patient)), read_name(patient)
    usable = study and (has_id or len(re.findall("[1-9]", study)) >= SHORTEST_UID)
    return HeaderClues(
        patient=digest(*(values[keyword] for keyword in (PATIENT if has_id else PATIENT + CIRCUMSTANCES))),
        study=digest(study) if usable else "",
        instance=values["SOPInstanceUID"] and digest(values["SOPInstanceUID"]),
        has_patient_id=has_id,
        side=side,
        view=view,
        film=film if film.published else None,
    )
