"""DDSM's .OVERLAY files: abnormalities, each with its pathology and an outline in chain code."""

import re

import numpy as np

from mammocad.core.errors import UserError
from mammocad.core.records import Lesion, LesionKind, Polygon
from mammocad.datasets.marks import shapes

STEPS = np.array([(0, -1), (1, -1), (1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1)])
PATHOLOGIES = {"MALIGNANT": True, "BENIGN": False, "BENIGN_WITHOUT_CALLBACK": False, "UNPROVEN": None}
KINDS: dict[str, LesionKind] = {"MASS": "mass", "CALCIFICATION": "calcification"}


def parse_overlay(text: str, name: str) -> tuple[Lesion, ...]:
    """A lesion for each abnormality and each of its types, in the pixels of the full-size image.

    TOTAL_OUTLINES is often wrong and CORE outlines lie within the boundary, so neither is read.
    """
    head, *blocks = re.split(r"\bABNORMALITY\s+\d+", text.upper())
    promised = re.search(r"TOTAL_ABNORMALITIES\s+(\d{1,4})\b", head)
    if not promised or len(blocks) < int(promised[1]):
        raise UserError(f"{name}: not an overlay, or cut short")
    lesions = []
    for number, block in enumerate(blocks, 1):
        pathologies = re.findall(r"PATHOLOGY\s+(\w+)", block)
        boundary = re.search(r"BOUNDARY([^A-Z#]*)#", block)
        if not boundary or not pathologies or not PATHOLOGIES.keys() >= set(pathologies):
            raise UserError(f"{name}: abnormality {number} lacks a known PATHOLOGY or a whole BOUNDARY")
        malignant = "MALIGNANT" in pathologies or PATHOLOGIES[pathologies[0]]
        outline = _outline(boundary[1], name)
        kinds = [KINDS.get(kind, "other") for kind in re.findall(r"LESION_TYPE\s+(\w+)", block) or [""]]
        lesions += [Lesion(kind, "outline", outline, malignant) for kind in dict.fromkeys(kinds)]
    return tuple(lesions)


def _outline(chain: str, name: str) -> Polygon:
    if not re.fullmatch(r"\s*-?[0-9]{1,5}\s+-?[0-9]{1,5}(\s+[0-7])*\s*", chain):
        raise UserError(f"{name}: an outline is not a column, a row and chain codes from 0 to 7")
    column, row, *codes = map(int, chain.split())
    return shapes.simplified(np.cumsum([(column, row), *STEPS[codes]], axis=0))
