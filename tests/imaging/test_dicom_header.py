import numpy as np
import pytest
from pydicom import uid
from support.images import PRIVATE, dicom, item, read, saved

from mammocad.core.errors import UserError
from mammocad.imaging import limits
from mammocad.imaging.errors import NotAnImage
from mammocad.imaging.header import read_header


@pytest.fixture
def header(tmp_path):
    def of(**elements):
        """The pixels are too few to decode, so all that is found comes from the header."""
        dataset = dicom(np.zeros((2, 2), np.uint16), **{"Rows": 400, "Columns": 300} | elements)
        (tmp_path / "a.dcm").write_bytes(saved(dataset))
        return read_header(tmp_path / "a.dcm")

    return of


def coded(value, *modifiers):
    return [item(CodeValue=value, ViewModifierCodeSequence=[item(CodeValue=code) for code in modifiers])]


def test_size_and_series(header):
    found = header()
    assert (found.rows, found.columns, found.series_uid) == (400, 300, "1.2.3.4")


@pytest.mark.parametrize(
    ("elements", "cause"),
    [
        ({"PresentationIntentType": "FOR PROCESSING"}, "raw image"),
        ({"SOPClassUID": uid.DigitalMammographyXRayImageStorageForProcessing}, "raw image"),
        ({"SOPClassUID": uid.BreastTomosynthesisImageStorage}, "tomosynthesis"),
        ({"NumberOfFrames": 60}, "multi-frame"),
        ({"Modality": "MR", "BodyPartExamined": "BREAST"}, "modality is MR"),
        ({"Modality": "CR", "BodyPartExamined": "EXTREMITY"}, "body part is EXTREMITY"),
        ({"Modality": "DX"}, "names no breast"),
        ({"Rows": 20000, "Columns": 20000}, "limit of 80 million"),
        ({"Rows": 8}, "too few"),
        ({"PixelData": None}, "without pixel data"),
    ],
)
def test_refusals_name_the_file_and_the_cause(header, elements, cause):
    with pytest.raises(UserError, match=rf"a\.dcm: .*{cause}") as caught:
        header(**elements)
    assert not isinstance(caught.value, NotAnImage)
    assert not any(value in str(caught.value) for value in PRIVATE.values())


@pytest.mark.parametrize(
    "elements",
    [
        {"SOPClassUID": uid.SecondaryCaptureImageStorage, "Modality": "OT"},
        {"Modality": "RG", "BodyPartExamined": "BREAST"},
        {"Modality": "CR", "ViewPosition": "MLO"},
        {"Modality": None, "NumberOfFrames": 1},
    ],
)
def test_mammograms_under_other_names(header, elements):
    assert header(**elements).rows == 400


@pytest.mark.parametrize("sop_class", [uid.MammographyCADSRStorage, uid.SegmentationStorage])
def test_reports_are_not_images(header, sop_class):
    with pytest.raises(NotAnImage):
        header(SOPClassUID=sop_class)


@pytest.mark.parametrize(
    ("elements", "side"),
    [
        ({"ImageLaterality": "R", "Laterality": "L"}, "R"),
        ({"ImageLaterality": "", "Laterality": "L", "ViewPosition": "RIGHT CC"}, "L"),
        ({"ViewPosition": "RIGHT_MLO"}, "R"),
        ({"ViewPosition": "LCC"}, "L"),
        ({"ViewPosition": "LM"}, None),
    ],
)
def test_side(header, elements, side):
    assert header(**elements).laterality == side


@pytest.mark.parametrize(
    ("elements", "view"),
    [
        ({"ViewCodeSequence": coded("399368009"), "ViewPosition": "CC"}, "MLO"),
        ({"ViewCodeSequence": coded("R-10224")}, "ML"),
        ({"ViewCodeSequence": coded("R-10242", "R-102D7", "399163009")}, "CC spot magnified"),
        ({"ViewCodeSequence": coded("unknown"), "ViewPosition": "LEFT_CC"}, "CC"),
        ({"ViewPosition": "ML"}, "ML"),
        ({"ViewPosition": "ZYXWV"}, None),
    ],
)
def test_view(header, elements, view):
    assert header(**elements).view == view


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian])
def test_the_size_limit_holds_for_deflated_files_too(monkeypatch, syntax):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**20)
    with pytest.raises(UserError, match="limit of 1 MiB"):
        read(saved(dicom(np.zeros((1024, 1024), np.uint16)), syntax))
