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
from mammocad.datasets.spreadsheet import plain
from mammocad.imaging.dicom_header import open_dicom
from mammocad.imaging.source import Source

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


def pseudonymised(cases: Sequence[Case], revealing: frozenset[str]) -> list[Case]:
    """New ids come from the pictures' hashes. A hash of the old id could be undone by trying names and dates."""
    renamed = list(cases)
    for field in ("image", "patient", "exam"):
        pseudonyms: dict[str, str] = {}
        uses = Counter[str]()
        for case in sorted(cases, key=lambda case: case.content):
            if (old := getattr(case, field)) in revealing and old not in pseudonyms:
                uses[case.content] += 1  # two ids may begin with the same file
                pseudonyms[old] = f"{field}-{digest(case.content, str(uses[case.content]))[:12]}"
        for index, case in enumerate(renamed):
            if new := pseudonyms.get(getattr(case, field)):
                change: dict[str, Any] = {field: new}
                renamed[index] = replace(case, **change)
    return renamed


def _words(text: str) -> list[str]:
    return [word for word in re.split(r"[\W_]+", text.casefold()) if len(word) > 1]
