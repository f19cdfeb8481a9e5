"""The source image's header, as DICOM results refer to it."""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass

from pydicom import Dataset, uid

from mammocad.core.storage import digest
from mammocad.imaging.decoded import Header
from mammocad.imaging.formats.dicom.elements import code_string, code_strings

EMPTY = (
    *("PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"),
    *("StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)
ISSUER = ("IssuerOfPatientID", "IssuerOfPatientIDQualifiersSequence")
LOSSY = ("LossyImageCompression", "LossyImageCompressionRatio", "LossyImageCompressionMethod")
LOSSY_SYNTAXES = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)


@dataclass(frozen=True, slots=True)
class ExamPlace:
    """An image's place in one run of `score`. Workers that never meet make the same UIDs for one exam from it."""

    run: str
    """Random, so that scoring again adds series to an archive, and changes none."""
    exam: int
    number: int

    def uid(self, *purpose: object) -> uid.UID:
        return uid.UID(f"2.25.{uuid.UUID(digest(self.run, str(self.exam), *map(str, purpose)), version=4).int}")


def reference_to(source: Dataset, header: Header, place: ExamPlace) -> Dataset:
    """What files a result with its image: the UIDs, and the patient's ID and its issuer.

    Never a name, date or accession number. A UID that the source lacks is made up, since no result can do without.
    """
    reference = Dataset()
    reference.file_meta = source.file_meta
    syntax = reference.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian).value
    reference.SpecificCharacterSet = "ISO_IR 192"
    for keyword in EMPTY:
        setattr(reference, keyword, None)
    reference.StudyInstanceUID = source.get("StudyInstanceUID") or place.uid("study")
    for keyword in ("SeriesInstanceUID", "SOPInstanceUID"):
        setattr(reference, keyword, source.get(keyword) or place.uid(keyword, place.number))
    reference.SOPClassUID = source.get("SOPClassUID") or uid.SecondaryCaptureImageStorage
    reference.Modality = "MG"
    reference.PatientID = source.get("PatientID")
    copy_elements(source, reference, ISSUER)
    reference.Rows, reference.Columns = header.rows, header.columns
    reference.ImageLaterality = header.laterality
    directions = code_strings(source, "PatientOrientation")
    is_valid = len(directions) == 2 and all(each and set(each) <= set("APRLHF") for each in directions)
    reference.PatientOrientation = directions if is_valid else None
    if code_string(source, LOSSY[0]) == "01" or syntax in LOSSY_SYNTAXES:
        copy_elements(source, reference, LOSSY)
        reference.LossyImageCompression = "01"
    return reference


def copy_elements(source: Dataset, target: Dataset, keywords: Iterable[str]) -> None:
    """Those that have a value."""
    for keyword in keywords:
        if value := source.get(keyword):
            setattr(target, keyword, value)
