"""The ways in which tables spell numbers, sides, views and labels. Each parser's ValueError says what it expects."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import Literal, TypeVar

from mammocad.core.records import LesionKind, Side
from mammocad.datasets.tables.spreadsheet import plain

T = TypeVar("T")

BIRADS_PROXY = "BI-RADS 4 and above, a proxy for cancer"


def choice(spellings: Mapping[T, str], expected: str) -> Callable[[str], T]:
    """A parser for values that each have several spellings, separated by spaces."""
    values = {word: value for value, words in spellings.items() for word in words.split()}

    def parse(text: str) -> T:
        # The sign is kept, since -1 means "unknown" in many tables and must not be read as 1.
        word = text if re.match(r"[-−]\d", text) else plain(identifier(text))
        if word not in values:
            raise ValueError(expected)
        return values[word]

    return parse


def identifier(text: str) -> str:
    """A publisher's number, without the decimals that a spreadsheet may have added."""
    found = re.fullmatch(r"(\d{1,9})[.,]0+(e\+0+)?|(\d)e\+0+", text, re.IGNORECASE)
    return (found[1] or found[3]) if found else text


def name(text: str) -> str:
    """Without the differences that cannot be seen in a cell: doubled, no-break and zero-width spaces."""
    return " ".join("".join(letter for letter in text if unicodedata.category(letter) != "Cf").split())


def number(text: str) -> float:
    """With a decimal point or a decimal comma."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-")
    if not re.fullmatch(r"[-+]?(\d{1,9}([.,]\d*)?|[.,]\d+)([eE][-+]?0?\d)?", text):
        raise ValueError("a number")
    return float(text.replace(",", "."))


def positive(text: str) -> float:
    """A number above 0."""
    if (value := number(text)) <= 0:
        raise ValueError("a number above 0")
    return value


def coordinate(text: str) -> float:
    """A position in pixels. "1,234" is either side of a thousand pixels from where it should be, so it is refused."""
    if re.fullmatch(r"[1-9][.,]\d{3}", text):
        raise ValueError("a number without a thousands separator, and not with exactly three decimals")
    return number(text)


def points(text: str) -> list[float]:
    """A polygon's corners as x, y, x, y and so on. Commas and brackets only separate."""
    try:
        values = [number(part) for part in re.findall(r"[^\s,;()\[\]]+", text)]
    except ValueError:
        values = []
    if len(values) < 6 or len(values) % 2:
        raise ValueError("x and y of three corners or more, such as 10 20 30.5 20 30.5 40")
    return values


def birads(text: str) -> int:
    """The category without its letter: 4 for "BI-RADS 4c"."""
    found = re.fullmatch(r"(?:birads)?([0-6])[abc]?", plain(identifier(text)))
    if not found:
        raise ValueError("a BI-RADS category from 0 to 6")
    return int(found[1])


def birads_positive(text: str) -> bool:
    """Whether the category is 4 or above."""
    return birads(text) >= 4


def view(text: str) -> str:
    """The view's abbreviation, such as CC."""
    word = plain(text)
    return {"craniocaudal": "CC", "mediolateraloblique": "MLO", "mediolateral": "ML"}.get(word, word.upper())


def density(text: str) -> str | None:
    """The BI-RADS letter. DDSM writes 0 where the density is unknown; other scales keep their words."""
    grade = re.sub("^(density|acr|birads)", "", plain(identifier(text))).upper()
    return {"0": None, "1": "A", "2": "B", "3": "C", "4": "D"}.get(grade, grade if len(grade) == 1 else text.lower())


side: Callable[[str], Side] = choice({"L": "l left", "R": "r right"}, "L or R")
malignant: Callable[[str], bool] = choice(
    {
        True: "1 true yes y m malignant cancer positive",
        False: "0 false no n b benign normal negative benignwithoutcallback",
    },
    "1 or 0 (or malignant, benign, normal, yes, no)",
)
ticked: Callable[[str], bool] = choice({True: "1 true yes y x exclude excluded", False: "0 false no n keep"}, "1 or 0")
official_split: Callable[[str], Literal["train", "test"]] = choice(
    {"train": "train training val valid validation", "test": "test testing"}, "train or test"
)
lesion_kind: Callable[[str], LesionKind] = choice(
    {
        "mass": "mass masses nodule",
        "calcification": "calcification calcifications calc microcalcification microcalcifications cluster",
        "asymmetry": "asymmetry assymetry",
        "distortion": "distortion architecturaldistortion",
        "other": "other",
    },
    "mass, calcification, asymmetry, distortion or other",
)
