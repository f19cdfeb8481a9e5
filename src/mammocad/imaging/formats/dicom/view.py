"""A mammogram's side, view and view modifiers (DICOM CID 4014 and 4015), wherever its header states them."""

import re
from dataclasses import dataclass

from pydicom import Dataset

from mammocad.core.records import Side
from mammocad.imaging.formats.dicom.elements import code_string, first_item


@dataclass(frozen=True, slots=True)
class Term:
    """A view or a modifier, with the codes and the words by which headers give it."""

    codes: tuple[str, str]
    """SNOMED CT, then the retired SNOMED RT code."""
    words: str
    """A pattern for the term written out."""
    suffix: str = ""
    """A modifier's abbreviation after the view, as in CCID."""


VIEWS = {  # A longer name comes before the one that it contains.
    "XCCL": Term(("399192008", "R-1024A"), "CRANIO ?CAUDAL EXAGGERATED LATERALLY"),
    "XCCM": Term(("399101009", "R-1024B"), "CRANIO ?CAUDAL EXAGGERATED MEDIALLY"),
    "XCC": Term(("399265009", "R-102CF"), "EXAGGERATED CRANIO ?CAUDAL"),
    "CC": Term(("399162004", "R-10242"), "CRANIO ?CAUDAL"),
    "MLO": Term(("399368009", "R-10226"), "MEDI(?:O|AL) ?LATERAL OBLIQUE"),
    "ML": Term(("399260004", "R-10224"), "MEDI(?:O|AL) ?LATERAL"),
    "LMO": Term(("399099002", "R-10230"), "LATERO ?MEDIAL OBLIQUE"),
    "LM": Term(("399352003", "R-10228"), "LATERO ?MEDIAL"),
    "FB": Term(("399196006", "R-10244"), "CAUDO ?CRANIAL"),
    "SIO": Term(("399188001", "R-102D0"), "SUPEROLATERAL TO INFEROMEDIAL OBLIQUE"),
    "ISO": Term(("441555000", "R-40AAA"), "INFEROMEDIAL TO SUPEROLATERAL OBLIQUE"),
}
SPOT, MAGNIFIED, IMPLANT_DISPLACED = "spot", "magnified", "implant displaced"
MODIFIERS = {
    SPOT: Term(("399055006", "R-102D7"), "SPOT"),
    MAGNIFIED: Term(("399163009", "R-102D6"), r"MAG|MAGNIFI\w+"),
    IMPLANT_DISPLACED: Term(("399209000", "R-102D5"), "IMPLANT DISPLACED|EKLUND", "ID"),
    "cleavage": Term(("399161006", "R-102D2"), "CLEAVAGE", "CV"),
    "axillary tail": Term(("399011000", "R-102D1"), "AXILLARY TAIL", "AT"),
    "axillary tissue": Term(("442580003", "R-40AB2"), "AXILLARY TISSUE", "AX"),
    "rolled lateral": Term(("399197002", "R-102D3"), "ROLLED LATERAL", "RL"),
    "rolled medial": Term(("399226006", "R-102D4"), "ROLLED MEDIAL", "RM"),
    "rolled inferior": Term(("414493004", "R-102CA"), "ROLLED INFERIOR", "RI"),
    "rolled superior": Term(("415670009", "R-102C9"), "ROLLED SUPERIOR", "RS"),
    "tangential": Term(("399110001", "R-102C2"), "TANGENTIAL", "TAN"),
    "nipple in profile": Term(("442581004", "R-40AB3"), "NIPPLE IN PROFILE", "NP"),
    "anterior compression": Term(("441752004", "P2-00161"), "ANTERIOR COMPRESSION", "AC"),
    "inframammary fold": Term(("442593008", "R-40ABE"), "INFRA ?MAMMARY FOLD", "IMF"),
}
SUFFIXES = {term.suffix: name for name, term in MODIFIERS.items() if term.suffix}
PREFIXES = {"S": SPOT, "M": MAGNIFIED}
SIDES: dict[str, Side] = {"L": "L", "R": "R", "LEFT": "L", "RIGHT": "R"}
LABEL = re.compile(
    rf"\b(?P<side>LEFT|RIGHT|[LR])??(?P<prefixes>[SM]{{0,2}}?)(?P<view>{'|'.join(VIEWS)})"
    rf"(?P<suffixes>(?: ?(?:{'|'.join(SUFFIXES)}))*)\b"
)
"""A view as technologists label it: LCC, RMLOID, LMCC."""
DESCRIPTIONS = (
    "ViewName",
    "PatientOrientation",  # CBIS-DDSM
    "AcquisitionDeviceProcessingDescription",  # Fujifilm
    "SeriesDescription",
    "ProtocolName",
)


@dataclass(frozen=True, slots=True)
class Positioning:
    """How the breast was imaged, as far as is stated."""

    side: Side | None = None
    view: str | None = None
    modifiers: frozenset[str] = frozenset()

    @property
    def name(self) -> str | None:
        """The view and then its modifiers, always in one order."""
        return " ".join(filter(None, (self.view, *(name for name in MODIFIERS if name in self.modifiers)))) or None


def positioning(dataset: Dataset) -> Positioning:
    """The first place that states a view decides. Places that name no other view add to it."""
    places = [_coded(dataset), _position(code_string(dataset, "ViewPosition"))]
    described = (_written(code_string(dataset, keyword)) for keyword in DESCRIPTIONS)
    # A description counts only if it names a view, and ISO in one is more likely a standard or a sensitivity.
    places += [place for place in described if place.view not in (None, "ISO")]
    view = next((place.view for place in places if place.view), None)
    agreeing = [place for place in places if place.view in (None, view)]
    paddle = _written(code_string(dataset, "PaddleDescription")).modifiers & {SPOT}
    sides = [SIDES.get(code_string(dataset, key)) for key in ("ImageLaterality", "FrameLaterality", "Laterality")]
    side = next(filter(None, (*sides, places[1].side, *(place.side for place in agreeing))), None)
    return Positioning(side, view, paddle.union(*(place.modifiers for place in agreeing)))


def _coded(dataset: Dataset) -> Positioning:
    """A code's meaning stands in for a code of a private scheme."""
    coded = first_item(dataset, "ViewCodeSequence")
    items = [coded, *(item for parent in (coded, dataset) for item in parent.get("ViewModifierCodeSequence") or ())]
    codes = [item.get("CodeValue") for item in items]
    meanings = [_position(code_string(item, "CodeMeaning")) for item in items]
    view = next((name for name, term in VIEWS.items() if codes[0] in term.codes), meanings[0].view)
    modifiers = frozenset(name for name, term in MODIFIERS.items() if any(code in term.codes for code in codes))
    return Positioning(None, view, modifiers.union(*(meaning.modifiers for meaning in meanings)))


def _position(text: str) -> Positioning:
    """Text that is meant to name a view, so that an abbreviation such as AT counts on its own too."""
    found = _written(text)
    alone = {SUFFIXES[word] for word in text.split() if word in SUFFIXES}
    return Positioning(found.side, found.view, found.modifiers | alone)


def _written(text: str) -> Positioning:
    """A text that names two views, or both sides, describes the exam and says nothing of this image's."""
    for name, term in VIEWS.items():
        text = re.sub(term.words, name, text)
    labels = list(LABEL.finditer(text))
    views = {label["view"] for label in labels}
    sides = {SIDES[word] for word in (*text.split(), *(label["side"] for label in labels)) if word in SIDES}
    modifiers = {name for name, term in MODIFIERS.items() if re.search(rf"\b(?:{term.words})\b", text)}
    for label in labels:
        modifiers.update(PREFIXES[letter] for letter in label["prefixes"])
        modifiers.update(SUFFIXES[suffix] for suffix in re.findall("|".join(SUFFIXES), label["suffixes"]))
    return Positioning(
        sides.pop() if len(sides) == 1 else None, views.pop() if len(views) == 1 else None, frozenset(modifiers)
    )
