"""What the name of a class or a folder says: a label, a kind of lesion or a split. In doubt it says nothing."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import PurePosixPath

from mammocad.core.grouping import grouped
from mammocad.core.records import LesionKind
from mammocad.datasets.attributes.names import words
from mammocad.datasets.drafting.images import folders_around
from mammocad.datasets.tables import cells

MALIGNANT, BENIGN, NORMAL = "malignant", "benign", "normal"
CANCER = r"malign(ants?|ancy|[aeo])?|cancer(s|ous)?|carcinomas?|positives?"
LABELS = {
    BENIGN: rf"benign[aeos]?( without callbacks?)?|(no|non|not|without) ?({CANCER})|normal benign|benign normal",
    MALIGNANT: CANCER,
    NORMAL: "normals?|healthy|negatives?|controls?|no findings?",
}
SPLITS = {"train": "train(ing)?", "validation": "val(id(ation)?)?", "test": "test(ing)?"}
FILLER = r"\d+|breasts?|cases?|class|data|density|images?|instances|lesions?|mammograms?|obj|set|tumou?rs?"
ANATOMY = r"(left |right )?breast|nipple|pectoral(is)?( muscle)?|muscle|skin|implant|art[ei]fact|marker|clip|text"


def label_of(name: str) -> str:
    """A manifest's label for a class such as "Malignant Masses" or "non-cancer"; empty for any other.

    One unknown word makes it doubtful, as in "probably benign". BI-RADS, "abnormal" and "tumour" are no diagnosis.
    """
    rest = " ".join(word for word in _telling(name) if not (_kind(word) or _split(word)))
    return next((label for label, pattern in LABELS.items() if re.fullmatch(pattern, rest)), "")


def kind_of_class(name: str) -> LesionKind | None:
    """The kind of lesion that a class names, if it names one."""
    return next(filter(None, map(_kind, words(name))), None)


def is_lesion(name: str) -> bool:
    """False for a class that marks anatomy, a foreign body or a normal image."""
    return label_of(name) != NORMAL and not re.fullmatch(ANATOMY, " ".join(words(name)))


def split_of(names: Iterable[str]) -> str:
    """From the last of these folders' names that is a split's, such as "valid", "train2017" or "obj_Test_data"."""
    splits = [_split(" ".join(word for word in _telling(name) if not label_of(word))) for name in names]
    return next(filter(None, reversed(splits)), "")


def folder_labels(files: Collection[PurePosixPath]) -> dict[PurePosixPath, str]:
    """For each folder of these files, the label that its name gives, or else that of the nearest folder above it."""
    folders = {file.parent for file in files}
    every = {each for folder in folders for each in (folder, *folder.parents)} - {PurePosixPath()}
    around_all = folders_around(files)
    own = {}
    for folder in every:
        # A folder around all the images may be named after the subject, such as "Breast Cancer".
        is_title = folder in around_all and "cancer" in words(folder.name)
        own[folder] = "" if is_title else label_of(folder.name)
    for parent, siblings in grouped(every, lambda folder: folder.parent).items():
        # Inside a class's or a patient's folder, 0 and 1 may number anything.
        if not own.get(parent) and (parent in around_all or split_of([parent.name])):
            own |= _paired_labels(siblings)
    return {folder: next(filter(None, map(own.get, (folder, *folder.parents))), "") for folder in folders}


def _paired_labels(folders: Collection[PurePosixPath]) -> dict[PurePosixPath, str]:
    """Short names count only together: B is benign beside M, and a density beside A."""
    with suppress(ValueError):
        labels = {each: label_of(each.name) or (BENIGN, MALIGNANT)[cells.malignant(each.name)] for each in folders}
        if MALIGNANT in labels.values() and len(set(labels.values())) > 1:
            return labels
    return {}


def _telling(name: str) -> list[str]:
    return [word for word in words(name) if not re.fullmatch(FILLER, word)]


def _split(word: str) -> str:
    return next((split for split, pattern in SPLITS.items() if re.fullmatch(pattern, word)), "")


def _kind(word: str) -> LesionKind | None:
    with suppress(ValueError):
        return None if word == "other" else cells.lesion_kind(word)
    return None
