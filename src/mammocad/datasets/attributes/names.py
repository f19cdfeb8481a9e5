"""What a column's heading says of its values."""

import re
from collections.abc import Iterable

AGE, SITE, VENDOR, MACHINE, IMPLANT = "age", "site", "vendor", "machine", "implant"
SPELLINGS = {
    AGE: "(patient )?age( at (exam|study|screening))?( in)?( y|yrs| years)?",
    SITE: "(site|institution|hospital|clinic|cent(er|re))( id| name| code)?",
    VENDOR: "(vendor|manufacturer)( id| name)?",
    MACHINE: "(machine|scanner|device|manufacturer model)( id| name| model| model name)?",
    IMPLANT: "(breast )?implants?( present)?",
}
"""The attributes that headers have too, so that a table's value takes the place of the header's."""
PLACE_OR_DEVICE = "site|institution|hospital|clinic|cent(er|re)|vendor|manufacturer|machine|scanner|device|model|unit"
CODE = f"{PLACE_OR_DEVICE}|id|code|no|nr|number|serial|station|room"
PERSONAL = (
    r"(sur|first|last|given|family|maiden|full|patient|user)name|initials|dob|born|birth(date|day)|mrn|nhs|ssn"
    r"|accession|uids?|(patient|subject|person|participant) ?(id|no|nr|number|code)|(patient|subject)$"
    r"|address|street|zip|zipcode|post ?code|postal|(tele)?phone|mobile|e ?mail|insurance (id|no|nr|number)"
    r"|physician|doctor|radiologist|technologist|radiographer|operator|annotator|reader|(study|exam|scan)?date|timestamp"
)
FREE_TEXT = "comments?|notes?|remarks?|reports?|description|impression|text"
POSITION = (
    r"^(unnamed|index$|row$)"  # what pandas numbers its rows with
    r"|b?box(es)?|[xy](min|max|(?! ray))|[wh]$|width|radius|roi|polygon|points|contour|segmentation|mask|path|file\w*"
)


def words(text: str) -> list[str]:
    """In lower case: "PatientAge" and "patient_age" are the same two words, and "Density2" is two."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", text)
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def attribute_name(heading: str) -> str:
    """One name for the spellings of a heading, such as "site" for "Site_ID"."""
    name = " ".join(words(heading))
    return next((known for known, spelling in SPELLINGS.items() if re.fullmatch(spelling, name)), name)


def is_unfit(name: str) -> bool:
    """Whether a column of this name identifies somebody, is free text, or gives a position or a file."""
    names_a_person = _has("names?", name) and not _has(f"{PLACE_OR_DEVICE}|class|category|protocol", name)
    return names_a_person or _has(f"{PERSONAL}|{FREE_TEXT}|{POSITION}", name)


def is_quantity(name: str, numbers: Iterable[float]) -> bool:
    """Whether a column's numbers measure something. Codes, grades and long serial numbers do not."""
    values = set(numbers)
    if name == AGE or not values:
        return bool(values)
    whole = all(value.is_integer() for value in values)
    return not (_has(CODE, name) or len(values) <= 4 or (whole and not 10 < max(values) < 10**6))


def _has(pattern: str, name: str) -> bool:
    return bool(re.search(rf"\b({pattern})\b", name))
