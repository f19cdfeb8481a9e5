"""Ids that would carry a header's patient name, birth date or accession number into reports and logs.

Publishers' ids are anonymous. A manifest's are often made from exactly these.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from mammocad.core.records import Case
from mammocad.core.storage import digest
from mammocad.datasets.patients.clues import given_id, id_clue
from mammocad.datasets.tables.spreadsheet import plain
from mammocad.imaging.formats.dicom.header import open_dicom
from mammocad.imaging.formats.source import Source

SHORTEST_INSIDE = 4
"""A shorter name counts only as a whole word of an id: "Li" is also in "clinic"."""


def revealing_ids(case: Case, file: Source) -> set[str]:
    """Those of the case's image, patient and exam ids that hold something private from its DICOM header."""
    if file.format() != "dicom":
        return set()
    header, _ = open_dicom(file)
    name, accession, born = (
        str(header.get(key) or "") for key in ("PatientName", "AccessionNumber", "PatientBirthDate")
    )
    year, month, day = born[:4], born[4:6], born[6:8]
    private = {*_words(name), plain(name), plain(accession), born, day + month + year, month + day + year} - {""}
    return {
        text
        for text in (case.image, case.patient, case.exam)
        if private.intersection(_words(text))
        or any(len(word) >= SHORTEST_INSIDE and word in plain(text) for word in private)
    }


def pseudonymised(cases: Sequence[Case], revealing: frozenset[str], stored: Sequence[Case] = ()) -> list[Case]:
    """New ids come from the pictures' hashes. A hash of the old id could be undone by trying names and dates.

    An id that is hidden among the `stored` cases gets the same pseudonym again, whatever file it now comes with.
    """
    renamed, by_content = list(cases), {case.content: case for case in stored}
    for field in ("image", "patient", "exam"):
        earlier = {given_id(case, field): getattr(case, field) for case in stored if field in dict(case.hidden)}
        pseudonyms: dict[str, str] = {}
        uses = Counter[str]()
        # Files that are stored come first: a set stored without `hidden` knows its pseudonyms by them alone.
        for case in sorted(cases, key=lambda case: (case.content not in by_content, case.content)):
            if (old := getattr(case, field)) in pseudonyms:
                continue
            if earlier and (known := earlier.get(id_clue(old))):
                pseudonyms[old] = known
            elif old in revealing:
                uses[case.content] += 1  # two ids may begin with the same file
                match = by_content.get(case.content)
                kept = match and not match.hidden and re.fullmatch(rf"{field}-[0-9a-f]{{12}}", getattr(match, field))
                new = f"{field}-{digest(case.content, str(uses[case.content]))[:12]}"
                pseudonyms[old] = kept[0] if kept and uses[case.content] == 1 else new
        for index, case in enumerate(renamed):
            if pseudonym := pseudonyms.get(old := getattr(case, field)):
                change: dict[str, Any] = {field: pseudonym, "hidden": (*case.hidden, (field, id_clue(old)))}
                renamed[index] = replace(case, **change)
    return renamed


def _words(text: str) -> list[str]:
    return [word for word in re.split(r"[\W_]+", text.casefold()) if len(word) > 1]
