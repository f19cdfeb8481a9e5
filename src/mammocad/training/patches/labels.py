"""What a case's marks and label say about each kind of finding."""

from mammocad.core.records import Case, FindingKind, Lesion, LesionKind

SEEN_BY: dict[FindingKind, tuple[LesionKind, ...]] = {
    "mass": ("mass", "distortion", "asymmetry", "other"),
    "calcification": ("calcification",),
}
"""The kinds of lesion that show at each scale."""


def is_target(lesion: Lesion) -> bool:
    """A point is neither a lesion nor normal tissue: one calcification is no cluster, but may be part of one."""
    return lesion.shape != "point"


def is_malignant(lesion: Lesion, case: Case) -> bool:
    """A lesion with no label of its own takes its breast's. A point is never malignant."""
    return is_target(lesion) and (case.malignant if lesion.malignant is None else lesion.malignant)


def may_hide_cancer(case: Case, kind: FindingKind) -> bool:
    """Whether the breast is positive and may hold an unmarked lesion that shows at this scale."""
    return case.malignant and (not case.is_marked(kind) or any(each in case.unlocated for each in SEEN_BY[kind]))
