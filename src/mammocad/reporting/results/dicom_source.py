"""The source image's header, as DICOM results refer to it."""

from pydicom import Dataset, uid

from mammocad.imaging.decoded import Header

EMPTY = (
    *("PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"),
    *("StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)
UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")


def reference_to(source: Dataset, header: Header) -> Dataset:
    """Only what files a result with its image: the UIDs and the patient's ID, never a name, date or accession number.

    A UID that the source lacks is made up, since the results cannot be built without it.
    """
    reference = Dataset()
    reference.file_meta = source.file_meta
    reference.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian)
    reference.SpecificCharacterSet = "ISO_IR 192"
    for keyword in EMPTY:
        setattr(reference, keyword, None)
    for keyword in UIDS:
        setattr(reference, keyword, source.get(keyword) or uid.generate_uid())
    reference.SOPClassUID = source.get("SOPClassUID") or uid.SecondaryCaptureImageStorage
    reference.Modality = "MG"
    reference.PatientID = source.get("PatientID")
    reference.Rows, reference.Columns = header.rows, header.columns
    reference.PatientOrientation = source.get("PatientOrientation")
    return reference
