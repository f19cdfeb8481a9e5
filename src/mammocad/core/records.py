"""Truth and predictions. Every coordinate here is (x, y) in the file's own pixels, with whole numbers at centres."""

from dataclasses import dataclass, field
from typing import Literal

Point = tuple[float, float]
Polygon = tuple[Point, ...]
Box = tuple[float, float, float, float]
Side = Literal["L", "R"]
PatientKey = tuple[str, str]
Attributes = tuple[tuple[str, str], ...]
"""Names and values, such as ("age", "61"), in the order of the names."""
FindingKind = Literal["mass", "calcification"]
LesionKind = Literal["mass", "calcification", "asymmetry", "distortion", "other"]
FINDING_KINDS: tuple[FindingKind, ...] = ("mass", "calcification")
PHANTOM_DATASET = "phantom"


def bounding_box(outline: Polygon) -> Box:
    """(x0, y0, x1, y1) around the outline."""
    xs, ys = zip(*outline, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


@dataclass(frozen=True, slots=True)
class Lesion:
    """A located lesion in one view. `shape` says how it was drawn; circles and boxes are held as polygons too."""

    kind: LesionKind
    shape: Literal["outline", "circle", "box", "point"]
    outline: Polygon
    malignant: bool | None = None

    @property
    def box(self) -> Box:
        return bounding_box(self.outline)


@dataclass(frozen=True, slots=True)
class ReadHints:
    """What a data set knows about a file that the file itself may not say."""

    pixel_mm: float | None = None
    digitiser: str | None = None
    rows: int | None = None
    columns: int | None = None


@dataclass(frozen=True, slots=True)
class HeaderIds:
    """Hashes of what a DICOM header says of its patient; empty where it says nothing."""

    patient: str = ""
    issuer: str = ""
    institution: str = ""
    name: str = ""
    born: str = ""
    study: str = ""
    film: str = ""
    """Her number in an edition of DDSM, whose patient ids name a film."""


@dataclass(frozen=True, slots=True)
class Case:
    """One image of a data set, with its truth."""

    dataset: str
    image: str
    """Unique within the data set."""
    patient: str
    path: str
    """POSIX path, relative to the data set's folder."""
    malignant: bool
    """The breast's label: true if any of its views is positive."""
    exam: str = ""
    laterality: Side | None = None
    view: str | None = None
    density: str | None = None
    lesions: tuple[Lesion, ...] = ()
    annotated: tuple[LesionKind, ...] = ()
    """The kinds that the data set marks, so that no mark means no such lesion."""
    unlocated: tuple[LesionKind, ...] = ()
    """The kinds known to be in this image without a position."""
    official_split: Literal["train", "test", "both"] | None = None
    hints: ReadHints = ReadHints()
    content: str = ""
    """SHA-256 of the file, filled in at import."""
    inherited: bool = False
    """Whether it is malignant only because another view of its breast is."""
    header: HeaderIds | None = None
    """None until the file has been read."""
    hidden: tuple[tuple[str, str], ...] = ()
    """For each field that holds a pseudonym, its name and a hash of the id that it stands for."""
    links: tuple[str, ...] = ()
    """Clues to other files of hers: copies under another id, and files that have left the set."""
    # Hashes of training data are made from a case's repr. No model learns from attributes, so they stay out of it.
    attributes: Attributes = field(default=(), repr=False)
    """From its table's further columns. Only `metrics.factors` makes them fit to be shown."""
    header_attributes: Attributes | None = field(default=None, repr=False)
    """From its DICOM header; None until the file has been read."""
    # The rest is never stored with a data set. `datasets.patients.identity` works it out from all the sets of a study.
    clues: tuple[str, ...] = ()
    woman: PatientKey | None = None
    """The first of her ids, if she has several and this is not it."""
    namesake: PatientKey | None = None
    """The first of the patients who may be her, if that is not she."""
    sketch: str = field(default="", repr=False, compare=False)
    """Of the prepared picture; see `datasets.patients.sketches`."""

    @property
    def patient_key(self) -> PatientKey:
        """One for each woman, whichever data sets and ids she has."""
        return self.woman or (self.dataset, self.patient)

    @property
    def split_key(self) -> PatientKey:
        """Shared by the patients who must be on one side of a split."""
        return self.namesake or self.patient_key

    @property
    def exam_key(self) -> tuple[str, str, str]:
        """Shared by the images of one visit. Where a data set names no exams, a patient has one."""
        return self.dataset, self.patient, self.exam

    @property
    def breast_key(self) -> tuple[str, str, str, str]:
        """An image of unknown side is a breast of its own."""
        return *self.exam_key, self.laterality or self.image

    @property
    def all_attributes(self) -> dict[str, str]:
        """The header's and the table's, which prevail."""
        return dict((*(self.header_attributes or ()), *self.attributes))

    def is_marked(self, kind: LesionKind) -> bool:
        """Whether every lesion of this kind is located. Only then does the image count in FROC or give negatives."""
        return kind in self.annotated and kind not in self.unlocated

    def is_cancer(self, label: bool | None) -> bool:
        """Whether a lesion with this label is a cancer. One without a label takes its breast's."""
        return self.malignant if label is None else label

    def lesions_of(self, kind: LesionKind) -> tuple[Lesion, ...]:
        """The located lesions of one kind."""
        return tuple(lesion for lesion in self.lesions if lesion.kind == kind)


@dataclass(frozen=True, slots=True)
class DatasetInfo:
    """What reports and registered models say of a data set."""

    name: str
    layout: str
    synthetic: bool = False
    label: str = "as given"
    """What `malignant` means here, for reports: "biopsy", or a proxy such as "BI-RADS 4 and above"."""
    credit: str = ""


@dataclass(frozen=True, slots=True)
class Finding:
    """A place that a model points to, outlined in the file's own pixels."""

    kind: FindingKind
    score: float
    """That a lesion is here, benign or not."""
    outline: Polygon
    malignancy: float | None = field(default=None, kw_only=True)
    """That it is malignant, from 0 to 1; None from a model that does not say."""

    @property
    def box(self) -> Box:
        return bounding_box(self.outline)


@dataclass(frozen=True, slots=True)
class Prediction:
    """A model's uncalibrated answer for one image: scores from 0 to 1, findings best first."""

    score: float
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True, slots=True)
class Outcome:
    """A prediction beside its truth, made by a model that never saw the patient."""

    case: Case
    prediction: Prediction
    pixel_mm: float
    """The spacing of the file's pixels."""
    fold: int = 0
    breast_score: float | None = None
    """The model's own score for this image's breast; None from a model that sees one image at a time."""
    exam_score: float | None = None
    """Likewise, for its exam."""
