import numpy as np
import pytest
from pydicom import uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import snomed_mapping
from support.images import PRIVATE, dicom, item, read, saved

from mammocad.core.errors import UserError
from mammocad.imaging.errors import NotAnImage
from mammocad.imaging.header import read_header

CR = uid.ComputedRadiographyImageStorage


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


def typed(*values):
    return ["DERIVED", "PRIMARY", *values]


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
        ({"NumberOfFrames": 60, "ImageType": typed("TOMOSYNTHESIS", "GENERATED_2D")}, "multi-frame"),
        ({"ImageType": typed("TOMOSYNTHESIS", "NONE")}, "tomosynthesis slice"),
        ({"ImageType": typed("TOMO_PROJ")}, "tomosynthesis projection"),
        *[({"ImageType": typed(kind)}, "stereotactic") for kind in ("STEREO_SCOUT", "STEREO_PLUS", "POSTFIRE_MINUS")],
        ({"ImageType": typed("POST_CONTRAST", "SUBTRACTION")}, "contrast subtraction"),
        ({"ImageType": typed("POST_CONTRAST", "", "HIGH_ENERGY")}, "high-energy"),
        ({"ViewCodeSequence": coded("G-8310")}, "specimen"),
        ({"ViewPosition": "SPECIMEN", "BodyPartExamined": "BREAST"}, "specimen"),
        ({"QualityControlImage": "YES"}, "quality control"),
        ({"BodyPartExamined": "PHANTOM"}, "quality control"),
        ({"SeriesDescription": "L CC Tomosynthesis Reconstruction"}, "tomosynthesis slice or projection"),
        ({"BodyPartExamined": "CHEST"}, "body part is CHEST"),
        ({"Modality": "CR", "BodyPartExamined": "BRUSTKORB", "SOPClassUID": CR}, "body part is BRUSTKORB"),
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
        {"ImageType": typed("TOMO_PROJ", "GENERATED_2D")},
        {"ImageType": typed("TOMO_2D", "LEFT"), "SeriesDescription": "R MLO ComboHD"},
        {"ImageType": typed("POST_PROCESSED", "", "", "", "", "", "100000")},
        {"Modality": None, "NumberOfFrames": 1},
        {"ImageType": typed("POST_CONTRAST", "", "LOW_ENERGY"), "QualityControlImage": "NO"},
        {"BodyPartExamined": "MAIDO"},  # No word that is known, in a header that says mammography.
        *[{"Modality": "CR", "SOPClassUID": CR, "BodyPartExamined": word} for word in ("SEIN", "MAMA", "BRUST")],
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
        ({"ViewPosition": "LMO"}, None),
        ({"ViewPosition": "RMLOID"}, "R"),
        ({"AcquisitionDeviceProcessingDescription": "R MAMMOGRAPHY,CC"}, "R"),
        ({"PatientOrientation": ["A", "R"], "SeriesDescription": "L R CC"}, None),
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
        ({"PatientOrientation": "MLO"}, "MLO"),
        ({"AcquisitionDeviceProcessingDescription": "R MAMMOGRAPHY,CC"}, "CC"),
        ({"SeriesDescription": "L MLO ID", "ViewPosition": "MLO"}, "MLO implant displaced"),
        ({"SeriesDescription": "L MLO ID", "ViewPosition": "CC"}, "CC"),
        ({"SeriesDescription": "CC and MLO", "ProtocolName": "ISO 100"}, None),
        ({"ViewPosition": "LMLO"}, "MLO"),
        ({"ViewPosition": "RSMCC"}, "CC spot magnified"),
        ({"ViewPosition": "AT"}, "axillary tail"),
        ({"ViewPosition": "CC", "PaddleDescription": "10CM SPOT"}, "CC spot"),
        ({"ViewPosition": "CC", "EstimatedRadiographicMagnificationFactor": 1.8}, "CC magnified"),
        ({"ViewPosition": "CC", "ViewModifierCodeSequence": coded("R-102D7")}, "CC spot"),
        ({"ViewCodeSequence": [item(CodeValue="private", CodeMeaning="medio-lateral oblique")]}, "MLO"),
    ],
)
def test_view(header, elements, view):
    assert header(**elements).view == view


def test_each_modifier_of_the_standard_has_a_name_of_its_own_by_either_code(header):
    names = set()
    for concept in codes.cid4015.concepts.values():
        new, old = concept.value, snomed_mapping["SCT"][concept.value]
        (name,) = {header(ViewCodeSequence=coded("R-10242", code)).view for code in (new, old)}
        assert name.startswith(f"CC {concept.meaning[:4].lower()}")
        names.add(name)
    assert len(names) == len(codes.cid4015.concepts)


@pytest.mark.parametrize(
    ("elements", "implant"),
    [
        ({}, None),
        ({"BreastImplantPresent": "NO"}, False),
        ({"BreastImplantPresent": "YES"}, True),
        ({"ViewPosition": "CCID"}, True),
    ],
)
def test_implant(header, elements, implant):
    assert header(**elements).implant is implant


def test_a_synthetic_view_is_named_in_either_class(header):
    generated = typed("TOMOSYNTHESIS", "GENERATED_2D")
    frames = item(
        PixelMeasuresSequence=[item(PixelSpacing=[0.3, 0.3])], FrameAnatomySequence=[item(FrameLaterality="R")]
    )
    found = header(
        SOPClassUID=uid.BreastTomosynthesisImageStorage,
        ImageType=generated,
        PixelSpacing=None,
        SharedFunctionalGroupsSequence=[frames],
    )
    assert (found.synthetic_2d, found.spacing.mm, found.laterality) == (True, 0.3, "R")
    assert header(ImageType=generated).synthetic_2d and header(SeriesDescription="R CC C-View").synthetic_2d
    assert header(ImageType=typed()).synthetic_2d is False
    assert not any(header(SeriesDescription=text).synthetic_2d for text in ("L C-C view", "Women's view"))


@pytest.mark.parametrize(
    ("word", "name", "codec"), [("BRÖST", "ISO_IR 100", "latin_1"), ("乳房", "ISO_IR 192", "utf-8")]
)
def test_a_body_part_in_the_files_character_set(word, name, codec):
    content = saved(dicom(Modality="CR", SOPClassUID=CR, SpecificCharacterSet=name, BodyPartExamined="XXXXXX"))
    assert read(content.replace(b"XXXXXX", word.encode(codec).ljust(6))).acquisition.pixel_mm == 0.25
