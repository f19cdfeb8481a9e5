"""The attributes that a DICOM header states."""

from contextlib import suppress
from pathlib import Path

from pydicom import Dataset

from mammocad.core.errors import UserError
from mammocad.core.records import Attributes
from mammocad.datasets.attributes.columns import LONGEST, attribute_value
from mammocad.datasets.attributes.names import AGE, IMPLANT, MACHINE, SITE, VENDOR
from mammocad.datasets.patients.clues import stated
from mammocad.imaging.decoded import Header
from mammocad.imaging.errors import failing_as
from mammocad.imaging.formats.dicom.header import DAMAGED, open_dicom
from mammocad.imaging.formats.source import Source


def read_header_attributes(path: Path) -> Attributes:
    """As `header_attributes`; none for a file that is not DICOM or cannot be read."""
    with suppress(OSError, UserError), failing_as(DAMAGED):
        if Source(path).format() == "dicom":
            return header_attributes(*open_dicom(Source(path)))
    return ()


def header_attributes(elements: Dataset, header: Header) -> Attributes:
    """Age, site, vendor, machine, implant and whether the view is synthetic, from what `open_dicom` returns."""
    texts = {
        AGE: stated(elements, "PatientAge") or _age_from_dates(elements),
        SITE: stated(elements, "InstitutionName"),
        VENDOR: stated(elements, "Manufacturer"),
        MACHINE: stated(elements, "ManufacturerModelName"),
        IMPLANT: {True: "yes", False: "no", None: ""}[header.implant],
        "synthetic view": "yes" if header.synthetic_2d else "",
    }
    values = {name: attribute_value(name, text[:LONGEST]) for name, text in texts.items()}
    return tuple(sorted((name, value) for name, value in values.items() if value))


def _age_from_dates(elements: Dataset) -> str:
    born, taken = stated(elements, "PatientBirthDate"), stated(elements, "StudyDate")
    # Anonymisers write 1900 for an unknown birth. Dates are YYYYMMDD.
    known = all(len(date) == 8 and date.isdecimal() and date > "1901" for date in (born, taken))
    return str((int(taken) - int(born)) // 10_000) if known else ""
