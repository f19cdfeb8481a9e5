"""New rows into a stored data set, and what they changed."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from mammocad.core.grouping import grouped
from mammocad.core.records import Case, ReadHints
from mammocad.datasets.dataset import Dataset
from mammocad.datasets.labels import relabelled, with_own_label
from mammocad.datasets.patients.clues import FILE, clue


@dataclass(frozen=True, slots=True)
class Changes:
    """Counts of a set's images. One that was both relabelled and re-marked is in both counts."""

    added: int
    unchanged: int
    now_malignant: int
    now_benign: int
    remarked: int
    edited: int
    """In anything else, such as the side, the patient or the file."""
    dropped: int
    excluded: int = 0
    returned: int = 0
    """Those that were excluded before."""

    @classmethod
    def between(cls, before: Dataset, after: Dataset) -> "Changes":
        """Compare two states of one stored set, image by image."""
        old, new = ({case.image: case for case in dataset.cases} for dataset in (before, after))
        pairs = [(old[image], case) for image, case in new.items() if image in old]
        excluded = sum(case.image in old for case in after.set_aside)
        returned = sum(case.image in new for case in before.set_aside)

        def differing(*aspects: Callable[[Case], object]) -> int:
            return sum(any(aspect(was) != aspect(now) for aspect in aspects) for was, now in pairs)

        return cls(
            added=len(new) - len(pairs) - returned,
            unchanged=len(pairs) - differing(lambda case: case.malignant, _marks, _details),
            now_malignant=sum(now.malignant > was.malignant for was, now in pairs),
            now_benign=sum(now.malignant < was.malignant for was, now in pairs),
            remarked=differing(_marks),
            edited=differing(_details),
            dropped=len(old) - len(pairs) - excluded,
            excluded=excluded,
            returned=returned,
        )

    def __str__(self) -> str:
        relabelled = self.now_malignant + self.now_benign
        ways = f" ({self.now_malignant} to malignant, {self.now_benign} to benign)" if relabelled else ""
        return (
            f"{self.added} added, {self.unchanged} unchanged, {relabelled} relabelled{ways}, "
            f"{self.remarked} re-marked, {self.edited} otherwise edited, {self.dropped} dropped"
            + (f", {self.excluded} excluded" if self.excluded else "")
            + (f", {self.returned} brought back" if self.returned else "")
        )


def counterparts(new: Sequence[Case], stored: Sequence[Case]) -> dict[str, Case]:
    """By a new case's image id, the stored case of the same file: under that id, or else under that patient."""
    waiting, found = grouped(stored, lambda case: case.content), {}
    for field in ("image", "patient"):
        for case in (case for case in new if case.image not in found):
            matches = waiting.get(case.content, [])
            if match := next((old for old in matches if getattr(old, field) == getattr(case, field)), None):
                matches.remove(match)
                found[case.image] = match
    return found


def completed(case: Case, stored: Case) -> Case:
    """A row that corrects a stored image need not repeat all that is known of it."""
    case, stored = with_own_label(case), with_own_label(stored)
    own, was = case.malignant, stored.malignant
    lesions = case.lesions
    if not (case.annotated or case.unlocated):  # a table of labels alone
        lesions = stored.lesions if own == was else tuple(replace(lesion, malignant=own) for lesion in stored.lesions)
    # A few rows may happen to mark none of a kind that the whole set does.
    unmentioned = set(stored.annotated) - set(case.annotated)
    unlocated = set(case.unlocated)
    if own == was:
        unlocated |= unmentioned.intersection(stored.unlocated)
    elif own and not any(lesion.malignant for lesion in lesions):
        unlocated |= unmentioned
    return replace(
        case,
        exam=case.exam or stored.exam,
        laterality=case.laterality or stored.laterality,
        view=case.view or stored.view,
        density=case.density or stored.density,
        official_split=case.official_split or stored.official_split,
        hints=stored.hints if case.hints == ReadHints() else case.hints,
        attributes=tuple(sorted(dict((*stored.attributes, *case.attributes)).items())),
        lesions=lesions,
        annotated=tuple(sorted({*case.annotated, *stored.annotated})) if unmentioned else case.annotated,
        unlocated=tuple(sorted(unlocated)),
    )


def clashes(new: Sequence[Case], kept: Sequence[Case], confirmed: Collection[str]) -> list[tuple[Case, Case]]:
    """New pictures that claim a stored one's place: its patient and file name, or its view of one breast and exam.

    A view may be taken twice, so it is no clash for the patients `confirmed` to be the stored women.
    """
    names = {(case.patient, case.image): case for case in kept}
    views = {(case.breast_key, case.view or ""): case for case in kept if case.laterality and case.view}
    found = []
    for case in new:
        same_view = None if case.patient in confirmed else views.get((case.breast_key, case.view or ""))
        if old := names.get((case.patient, case.image)) or same_view:
            found.append((case, old))
    return found


def merged(new: Sequence[Case], matches: dict[str, Case], kept: Sequence[Case], dropped: Sequence[Case]) -> list[Case]:
    """The `kept` cases and the `new`, as if from one table. `matches` are the stored cases that new ones replace."""
    taken = {case.image for case in (*kept, *matches.values(), *dropped)}
    # A model that trained on a file which has gone still trained on its patient.
    gone = [*dropped, *(matches[case.image] for case in new if matches.get(case.image, case).content != case.content)]
    former = links_to(gone)
    cases = list(kept)
    for case in new:
        links = set(case.links) | former.get(case.patient, set())
        if match := matches.get(case.image):
            hidden = dict(case.hidden) | {field: given for field, given in match.hidden if field == "image"}
            case = replace(case, image=match.image, hidden=tuple(hidden.items()))
            links |= set(match.links) if match.patient == case.patient else set()
        elif case.image in taken:  # batches often reuse their file names
            case = replace(case, image=f"{case.image} {case.content[:12]}")
        cases.append(replace(case, links=tuple(sorted(links))))
    return sorted(relabelled(cases), key=lambda case: case.image)


def links_to(gone: Sequence[Case]) -> dict[str, set[str]]:
    """By patient, the clues that her other images must keep of these."""
    return {
        patient: {link for case in cases for link in (clue(FILE, case.content), *case.links)}
        for patient, cases in grouped(gone, lambda case: case.patient).items()
    }


def _marks(case: Case) -> object:
    return case.lesions, case.annotated, case.unlocated


def _details(case: Case) -> object:
    return case.content, case.breast_key, case.view, case.density, case.official_split, case.hints, case.attributes
