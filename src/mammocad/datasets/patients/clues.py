"""What ids and headers say of who a woman is. A clue is a kind and a hash, such as "study:9f2c…".

Clues can be undone by guessing, so they stay beside the images, under DVC.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pydicom

from mammocad.core.errors import UserError
from mammocad.core.grouping import grouped
from mammocad.core.records import Case, DatasetInfo, HeaderIds
from mammocad.core.storage import digest
from mammocad.datasets.dataset import MANIFEST
from mammocad.imaging.formats.dicom.header import open_dicom
from mammocad.imaging.formats.source import Source

COUNTED, SHORT, LONG = "counted", "short", "long"
"""Ids, by how easily two clinics give the same one: 7 or P007; 48213 or north-7; MRN4821 or 7 digits."""
FILE, STUDY, PERSON = "file", "study", "person"
EDITIONS = DDSM, CBIS = "ddsm", "cbis"
"""Mini-DDSM keeps DDSM's case numbers. CBIS-DDSM numbers the same women anew."""
ISSUER, BORN = "issuer", "born"

EDITION_OF_LAYOUT = {"ddsm": DDSM, "mini-ddsm": DDSM, "cbis-ddsm": CBIS}
DDSM_FILM = r"(?<![a-z0-9])([a-d])[-_](\d{4})[-_]\d[._](?:left|right)_(?:cc|mlo)"
CBIS_FILM = r"(?<![a-z0-9])p_(\d{5})_(?:left|right)_(?:cc|mlo)"
COMMON_WORD = (
    r"[a-z]|p?id|no|nr|pt|pat|patient|sub(j|ject)?|case|anon\w*|woman|person|participant"
    r"|study|exam|im|img|image|scan|sample|mg|mammo\w*|breast|left|right|[lr]?(cc|mlo?)"
)
FILLER = (
    r"anon\w*|unknown|none|null|n|a|na|no|id|name|patient|removed|redacted|de|(de)?identified|test|dummy|default|x+|0"
    r"|hospital|clinic|institution|institute|site|cent(er|re)"
)
PER_VIEW_ID = r"(.+?) (?:(?:left|right|[lr]) ?)?(?:cc|mlo?)(?: ?(?:left|right|[lr]))?|(.+) (left|right|[lr])"
"""An id's parts, joined by spaces, that end in a view or a side: P12_L_CC, 12-MLO, 12R."""
MOST_IMAGES, MOST_VISITS, MOST_REPEATS = 48, 10, 2
"""More table ids than these under one header id are several women: in all, for one view, for one view of a study."""


def clue(kind: str, *values: str) -> str:
    """The kind, and a hash of it with the values."""
    return f"{kind}:{digest(kind, *values)}"


def kind_of(clue: str) -> str:
    """The part of a clue before its hash."""
    return clue.partition(":")[0]


def id_clue(text: str) -> str:
    """The same for ids that differ only in letter case, punctuation and leading zeros."""
    parts = _parts(text) or [text]
    numbers = [part for part in parts if part.isdecimal()]
    digits, longest = len("".join(numbers)), max(map(len, numbers), default=0)
    own_word = any(not part.isdecimal() and not re.fullmatch(COMMON_WORD, part) for part in parts)
    if digits >= 7 or len(parts) >= 8 or (own_word and longest >= 4):
        kind = LONG
    else:
        kind = SHORT if own_word or longest >= 4 else COUNTED
    return clue(kind, *parts)


def given_id(case: Case, field: str = "patient") -> str:
    """The clue of an id as the table gave it, also where a pseudonym has taken its place."""
    return dict(case.hidden).get(field) or id_clue(getattr(case, field))


def stated(header: pydicom.Dataset, keyword: str) -> str:
    """An element's text; empty where it is absent or a placeholder, such as ANONYMOUS."""
    text = str(header.get(keyword) or "")
    return "" if all(re.fullmatch(FILLER, part) for part in _parts(text)) else text


def read_header_ids(path: Path) -> HeaderIds:
    """Empty for a file that is not DICOM or cannot be read. Words such as ANONYMOUS count as empty."""
    file = Source(path)
    try:
        if file.format() != "dicom":
            return HeaderIds()
        header = open_dicom(file)[0]
    except (OSError, UserError):
        return HeaderIds()

    value = partial(stated, header)

    def hashed(text: str) -> str:
        return text and digest(*_parts(text))

    patient, name, born = value("PatientID"), value("PatientName"), value("PatientBirthDate")
    return HeaderIds(
        patient=patient and id_clue(patient),
        issuer=hashed(value("IssuerOfPatientID")),
        institution=hashed(value("InstitutionName")),
        # Anonymisers put a counter in place of the name, and keep only the year of a birth.
        name="" if re.search(r"\d", name) else hashed(name),
        born="" if born.endswith("0101") else hashed(born),
        study=hashed(value("StudyInstanceUID")),
        film=_film_clue(patient),
    )


def edition_of(info: DatasetInfo) -> str | None:
    """The edition of DDSM that a set's layout or name declares."""
    return CBIS if CBIS in info.name else EDITION_OF_LAYOUT.get(info.layout)


def clues_of(info: DatasetInfo, cases: Sequence[Case]) -> list[set[str]]:
    """For each case of one data set, what its table and its `header` say of her, less the set's placeholders."""
    headers = _without_placeholders(cases)
    return [
        (_table_clues(info, case) | _header_clues(header) | set(case.links)) - {""}
        for case, header in zip(cases, headers, strict=True)
    ]


def _parts(text: str) -> list[str]:
    return [part.lstrip("0") or "0" for part in re.findall(r"\d+|[^\W\d_]+", text.casefold())]


def _film_clue(text: str) -> str:
    if found := re.search(CBIS_FILM, text.casefold()):
        return clue(CBIS, *_parts(found[1]))
    found = re.search(DDSM_FILM, text.casefold())
    return clue(DDSM, found[1], *_parts(found[2])) if found else ""


def _table_clues(info: DatasetInfo, case: Case) -> set[str]:
    own, film = given_id(case), _film_clue(case.image)
    if not film and edition_of(info) == CBIS and re.fullmatch(r"(?i)(p_)?\d+", case.patient):
        film = clue(CBIS, _parts(case.patient)[-1])
    if film or info.layout == "mias":  # these numbers belong to one public set, and to no clinic
        return {clue(FILE, case.content) if case.content else "", film or clue(PERSON, info.layout, own)}
    published = info.layout != MANIFEST and kind_of(own) != COUNTED
    clues = {clue(FILE, case.content) if case.content else "", own, clue(PERSON, info.layout, own) if published else ""}
    return clues | _clues_without_view(case)


def _clues_without_view(case: Case) -> set[str]:
    """Of the id that is left of a per-view id. A letter alone counts as a side only if it is the image's."""
    found = None if "patient" in dict(case.hidden) else re.fullmatch(PER_VIEW_ID, " ".join(_parts(case.patient)))
    if not found or (found[3] and found[3][0].upper() != case.laterality):
        return set()
    woman = id_clue(found[1] or found[2])
    return {woman, clue(PERSON, case.dataset, woman)}


def _header_clues(header: HeaderIds) -> set[str]:
    clues = {header.film, header.study and clue(STUDY, header.study)}
    if header.patient:
        vouching = (header.issuer, header.born, header.name, "" if header.issuer else header.institution)
        clues |= {header.patient, *(clue(PERSON, header.patient, value) for value in vouching if value)}
        clues |= {header.name and header.born and clue(PERSON, header.name, header.born)}
        clues |= {header.issuer and clue(ISSUER, header.issuer), header.born and clue(BORN, header.born)}
    return clues


def _without_placeholders(cases: Sequence[Case]) -> list[HeaderIds]:
    """An anonymiser may write one id, study, name or birth date into every file."""
    headers = [case.header or HeaderIds() for case in cases]

    def fillers(field: str, repeats: int) -> set[str]:
        rows = [(getattr(header, field), case) for header, case in zip(headers, cases, strict=True)]
        stated = [row for row in rows if row[0]]
        return {
            value
            for value, group in grouped(stated, lambda row: row[0]).items()
            if _several_women([case for _, case in group], 1 if 2 * len(group) > len(stated) else repeats)
        }

    patients, studies = fillers("patient", MOST_VISITS), fillers("study", MOST_REPEATS)
    names, births = (
        {
            value
            for value, group in grouped(headers, lambda header: getattr(header, field)).items()  # noqa: B023
            if len({header.patient for header in group}) > 1
        }
        for field in ("name", "born")
    )
    return [
        replace(
            header,
            patient="" if header.patient in patients else header.patient,
            study="" if header.study in studies else header.study,
            name="" if header.name in names else header.name,
            born="" if header.born in births else header.born,
        )
        for header in headers
    ]


def _several_women(cases: Sequence[Case], repeats: int) -> bool:
    """Ids for each view or visit give one woman many table ids, but few for any one view of one breast."""
    views = grouped(cases, lambda case: (case.laterality, case.view))
    return len({case.patient for case in cases}) > MOST_IMAGES or any(
        len({case.patient for case in group}) > repeats * (1 if side else 2) * (1 if view else 2)
        for (side, view), group in views.items()
    )
