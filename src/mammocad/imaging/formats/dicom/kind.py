"""Whether a DICOM image is a processed 2-D mammogram, going by its header (PS3.3 C.8.11.7)."""

import re
import unicodedata

from pydicom import Dataset
from pydicom.charset import convert_encodings, decode_bytes

from mammocad.core.errors import UserError
from mammocad.imaging.formats.dicom.elements import code_string, code_strings, first_item, numbers

RADIOGRAPHS = {"CR", "DX", "RG"}
MAMMOGRAPHIC = {"MG", "OT", "SC", ""}
BREAST = re.compile(
    r"BREAST|MAMM|MAMOGRA|MASTOGRA|МОЛОЧН|МАММО|ΜΑΣΤ|乳|유방|ثدي|"  # noqa: RUF001
    r"\b(MAMAS?|MAMARI[AO]S?|SEINS?|SEN[OI]|SEIOS?|BRUSTE?|BORST(EN)?|BROST|BRYST(ER)?|RINTA|RINNAT|PIERSI?|SUTEK|"
    r"SUTKI|PRS[AOY]?|DOJK[AE]|EMLO|MEME|SANI?|PAYUDARA)\b"
)
OTHER_BODY_PART = re.compile(
    r"\b(ABDOMEN\w*|ANKLE|ARM|BLADDER|BRAIN|CALCANEUS|CHEST\w*|CLAVICLE|COCCYX|COLON|ELBOW|EXTREMITY|EYE|FACE|FEMUR|"
    r"FINGER|FOOT|FOREARM|HAND|HEAD\w*|HEART|HIP|HUMERUS|JAW|KIDNEY|KNEE|LEG|LIVER|LUNG|NECK\w*|PANCREAS|PATELLA|"
    r"PELVIS|PROSTATE|RIBS?|SCAPULA|SHOULDER|SKULL|\w*SPINE|STERNUM|STOMACH|THIGH|THORAX|THUMB|THYROID|TIBIA|TOE|"
    r"WHOLEBODY|WRIST)\b"
)
SYNTHETIC = re.compile(
    r"GENERATED ?2D|INSIGHT ?2D|INTELLIGENT 2D|SYNTHE\w+ 2D|\b(?<!\bC )(?<!EN )[CS] ?VIEW\b|\bV PREVIEW\b"
)
"""The standard's term, and the makers' names for the same thing. "C-C view" and "women's view" are neither."""
SPECIMEN_VIEW_CODES = ("127457009", "G-8310")
REFUSED_TYPES = {
    r"STEREO.*|TOMO SCOUT|(PRE|POST) ?(FIRE|BIOPSY|MARKER).*": "a stereotactic or biopsy view",
    r".*SUBTRACT.*|ADDITION|RECOMBINED|DES": "a contrast subtraction or recombined image",
    r"HIGH ENERGY": "the high-energy image of a contrast examination",
}
SLICE_TYPES = {"TOMOSYNTHESIS", "TOMO", "TOMO SLICE", "VOLUME"}
TOMOSYNTHESIS_SERIES = re.compile(r"\b(TOMO(SYNTHESIS)?|DBT) (RECON|PROJ|SLICE|SLAB|PLANE)")
"""A Secondary Capture of tomosynthesis may say so only in its description."""
ONLY_2D = "only 2-D mammograms can be read"


def is_synthetic_2d(dataset: Dataset) -> bool:
    """Whether the image was computed from tomosynthesis to stand in for a 2-D exposure."""
    if SYNTHETIC.search(code_string(dataset, "ImageType")):
        return True
    is_slice = SLICE_TYPES.intersection(code_strings(dataset, "ImageType"))
    return not is_slice and bool(SYNTHETIC.search(code_string(dataset, "SeriesDescription")))


def check_is_mammogram(dataset: Dataset, sop_class: str, names_view: bool) -> None:
    """`sop_class` is the class's name, and `names_view` whether the header states a mammographic view."""
    _check_shows_a_patient(dataset)
    _check_shows_a_breast(dataset, sop_class, names_view)
    _check_is_2d(dataset, sop_class)
    if "For Processing" in sop_class or code_string(dataset, "PresentationIntentType") == "FOR PROCESSING":
        raise UserError("is a raw image (FOR PROCESSING); the models need its FOR PRESENTATION version")


def _check_shows_a_patient(dataset: Dataset) -> None:
    for keyword in ("QualityControlImage", "QualityControlSubject"):
        if code_string(dataset, keyword) == "YES":
            raise UserError(f"is a quality control image ({keyword}), not a patient's mammogram")
    if code_string(dataset, "BodyPartExamined") == "PHANTOM":
        raise UserError("is a quality control image (BodyPartExamined), not a patient's mammogram")
    view = first_item(dataset, "ViewCodeSequence")
    texts = [
        code_string(dataset, key) for key in ("ImageType", "ViewPosition", "BodyPartExamined", "SeriesDescription")
    ]
    if (
        view.get("CodeValue") in SPECIMEN_VIEW_CODES
        or dataset.get("SpecimenDescriptionSequence")
        or any("SPECIMEN" in text for text in (*texts, code_string(view, "CodeMeaning")))
    ):
        raise UserError("is an image of a tissue specimen, not a mammogram")


def _check_shows_a_breast(dataset: Dataset, sop_class: str, names_view: bool) -> None:
    modality, body_part = code_string(dataset, "Modality")[:16], _body_part(dataset)
    if modality not in MAMMOGRAPHIC | RADIOGRAPHS:
        raise UserError(f"is not a mammogram: its modality is {modality}")
    if BREAST.search(body_part):
        return
    # No list holds every language's word for the breast, so an unknown word yields to the rest of the header.
    is_mammography = modality == "MG" or "Mammography" in sop_class or names_view
    if OTHER_BODY_PART.search(body_part) or (body_part and not is_mammography):
        raise UserError(f"is not a mammogram: its body part is {body_part[:16]}")
    if modality in RADIOGRAPHS and not names_view:
        raise UserError(f"is not a mammogram: its modality is {modality}, and it names no breast")


def _body_part(dataset: Dataset) -> str:
    """In capitals without accents. The element should be ASCII, so pydicom does not apply the file's character set."""
    written = str(dataset.get("BodyPartExamined") or "").encode("latin_1", "replace")
    text = decode_bytes(written, convert_encodings(dataset.get("SpecificCharacterSet")), set())
    letters = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    return re.sub(r"[\W_]+", " ", unicodedata.normalize("NFC", letters).upper()).strip()


def _check_is_2d(dataset: Dataset, sop_class: str) -> None:
    types = code_strings(dataset, "ImageType")
    for pattern, kind in REFUSED_TYPES.items():
        if any(re.fullmatch(pattern, value) for value in types):
            raise UserError(f"is {kind} by its ImageType; only ordinary and synthetic 2-D mammograms can be read")
    is_projection = any(re.fullmatch("TOMO PROJ.*|PROJECTION", value) for value in types)
    if "Breast Projection" in sop_class or (is_projection and not SYNTHETIC.search(" ".join(types))):
        raise UserError(f"is a tomosynthesis projection; {ONLY_2D}")
    if not is_synthetic_2d(dataset):
        if "Tomosynthesis" in sop_class or SLICE_TYPES.intersection(types):
            raise UserError(f"is a tomosynthesis slice or volume; {ONLY_2D}")
        if TOMOSYNTHESIS_SERIES.search(code_string(dataset, "SeriesDescription")):
            raise UserError(f"is a tomosynthesis slice or projection by its SeriesDescription; {ONLY_2D}")
    if (frames := max(numbers(dataset, "NumberOfFrames"), default=1)) > 1:
        raise UserError(f"is a multi-frame image ({frames:g} frames), as in tomosynthesis; {ONLY_2D}")
