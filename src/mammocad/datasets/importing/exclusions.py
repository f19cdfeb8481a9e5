"""Which images a set leaves out. One that was stored before is set aside whole, so that it can return.

An excluded image counts for nothing: not even for the label of its breast's other views.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.grouping import grouped
from mammocad.core.records import Case
from mammocad.datasets.dataset import Dataset, Exclusion, Problem, listed_error
from mammocad.datasets.folder import content_of
from mammocad.datasets.importing.exclusion_lists import NamedImages, Request
from mammocad.datasets.importing.merging import links_to
from mammocad.datasets.labels import relabelled, without_views
from mammocad.datasets.patients.clues import given_id, id_clue


def rejoined(dataset: Dataset) -> Dataset:
    """A stored set as it would be without its exclusions, which it still lists."""
    if not dataset.set_aside:
        return dataset
    links = links_to(dataset.set_aside)
    kept = (
        replace(case, links=tuple(link for link in case.links if link not in links.get(case.patient, ())))
        for case in dataset.cases
    )
    return replace(dataset, cases=tuple(relabelled(sorted((*kept, *dataset.set_aside), key=lambda case: case.image))))


def with_exclusions(dataset: Dataset, exclusions: Iterable[Exclusion]) -> Dataset:
    """The inverse of `rejoined`. An exclusion whose image has left the set is remembered without it."""
    cases = {case.image: case for case in dataset.cases}
    current = [replace(each, case=each.case and cases.pop(each.case.image, None)) for each in exclusions]
    if not cases:
        raise UserError(f"{dataset.root}: no image would be left; to remove the whole set, delete this folder")
    # Of two copies of a file, only its name tells the excluded one.
    contents = {case.content for case in cases.values()}
    current = [replace(each, content="") if each.content in contents else each for each in current]
    # A model that trained on an excluded file still trained on its patient.
    links = links_to([each.case for each in current if each.case])
    kept = [replace(case, links=tuple(sorted({*case.links, *links.get(case.patient, ())}))) for case in cases.values()]
    remembered = sorted((each for each in current if each.case or not each.by_table), key=_key)
    return replace(dataset, cases=tuple(relabelled(kept) if links else kept), exclusions=tuple(remembered))


class Selection:
    """The exclusions of one set, as its source and a user's list change them.

    Parameters
    ----------
    stored : Dataset
        As `rejoined` gives it; without cases before the first import.
    source : Dataset, optional
        As its layout's reader gave it. Its table's `exclude` column takes effect at once.
    """

    def __init__(self, stored: Dataset, source: Dataset | None = None) -> None:
        self._source = source or replace(stored, cases=(), problems=(), exclusions=())
        self._stored, self._given = _Cases(stored.cases, stored.root), _Cases(self._source.cases, self._source.root)
        self._exclusions = {
            _key(each): each for each in stored.exclusions if not (each.by_table and self._given.find(each))
        }
        for each in self._source.exclusions:
            for case in self._stored.find(each) if each.patient or each.content else ():
                exclusion = replace(_exclusion_of(case), by_table=True, case=case)
                self._exclusions.setdefault(_key(exclusion), exclusion)

    @property
    def exclusions(self) -> list[Exclusion]:
        """For `with_exclusions`."""
        return list(self._exclusions.values())

    def find(self, request: Request) -> list[Exclusion]:
        """The image that a row names, if the source or the set has it or had it. The source is asked first."""
        if request.content and (found := self._stored_names.find(request)):
            return found
        found = self._source_names.find(request) or self._stored_names.find(request)
        if not found and request.content:  # a list from another study
            return [_exclusion_of(case) for case in self._given.cases if self._given.content(case) == request.content]
        return found

    def apply(self, images: Iterable[Exclusion], exclude: bool) -> None:
        """Leave out, or bring back, what `find` found."""
        for image in images:
            if not image.case and (given := self._given.find(image)):
                image = replace(image, content=self._given.content(given[0]))
            cases = [image.case] if image.case else self._stored.find(image) if image.patient else []
            for exclusion in [replace(_exclusion_of(case), case=case) for case in cases] or [image]:
                self._exclusions.pop((exclusion.image, "", ""), None)
                self._exclusions.pop(_key(exclusion), None)
                if exclude:
                    self._exclusions[_key(exclusion)] = replace(exclusion, by_table=False)

    def to_import(self) -> Dataset:
        """The source without the excluded files, which are not even read.

        A file that is set aside stays in, so that it follows its table's corrections.
        """
        skipped = {
            case
            for each in self.exclusions
            for case in self._given.find(each)
            if not (each.case and each.case.content == self._given.content(case))
        }
        paths, names = {case.path for case in skipped}, {each.image for each in self.exclusions}
        problems = tuple(
            problem
            for problem in self._source.problems
            if problem.file not in paths and not (names and problem.left_out and id_clue(problem.file) in names)
        )
        cases = without_views(self._source.cases, skipped, self._source.problems)
        return replace(self._source, cases=tuple(cases), problems=problems, exclusions=())

    @cached_property
    def _stored_names(self) -> NamedImages:
        stored = ((replace(_exclusion_of(case), case=case), (_name(case), case.image)) for case in self._stored.cases)
        return NamedImages([*stored, *((each, ()) for each in self.exclusions if not each.case)])

    @cached_property
    def _source_names(self) -> NamedImages:
        source = self._source
        lost = {problem.file for problem in source.problems if problem.left_out}
        return NamedImages(
            [
                *((_exclusion_of(case), (case.image, case.path)) for case in source.cases),
                *((Exclusion(id_clue(file)), (file,)) for file in sorted(lost)),
                *((replace(each, case=None), ()) for each in source.exclusions),
            ]
        )


def apply_requests(requests: Sequence[Request], selections: Mapping[str, Selection]) -> set[str]:
    """Do what a list asks of these sets, and return the names of those that it is about.

    A row whose `dataset` is none of them is looked for in all. A row that names no image, or several, is an error.
    """
    asked, faults = [], []
    for request in sorted(requests, key=lambda request: request.exclude):  # Leaving out prevails.
        names = [request.dataset] if request.dataset in selections else list(selections)
        found = {name: images for name in names if (images := selections[name].find(request))}
        if len(found) != 1:
            cause = f"is in {' and '.join(found)}; give its dataset" if found else f"is not in {' or '.join(names)}"
            faults.append(Problem(request.path, f"{request.place}: {cause}"))
        asked += [(name, images, request.exclude) for name, images in found.items()]
    if faults:
        raise listed_error(f"nothing was changed, as {len(faults)} row(s) of the list name no single image:", faults)
    for name, images, exclude in asked:
        selections[name].apply(images, exclude)
    return {name for name, _, _ in asked}


class _Cases:
    """Finds an exclusion's image again. Two of name, patient and content must agree, since batches reuse names."""

    def __init__(self, cases: Sequence[Case], root: Path) -> None:
        self.cases = cases
        self.content = cache(lambda case: case.content or content_of(root / case.path))

    @cached_property
    def _by_name(self) -> dict[str, list[Case]]:
        return grouped(self.cases, lambda case: _exclusion_of(case).image)

    @cached_property
    def _by_patient(self) -> dict[str, list[Case]]:
        return grouped(self.cases, given_id)

    def find(self, exclusion: Exclusion) -> list[Case]:
        def is_same_file(case: Case) -> bool:
            return bool(exclusion.content) and self.content(case) == exclusion.content

        named = self._by_name.get(exclusion.image, [])
        if exclusion.patient or exclusion.content:  # Of a file that was never found, only the name is known.
            named = [case for case in named if given_id(case) == exclusion.patient or is_same_file(case)]
        return named or list(filter(is_same_file, self._by_patient.get(exclusion.patient, [])))


def _exclusion_of(case: Case) -> Exclusion:
    return Exclusion(dict(case.hidden).get("image") or id_clue(_name(case)), given_id(case), case.content)


def _name(case: Case) -> str:
    """As its source gave it. An import adds the start of the hash to a name that is taken."""
    return case.image.removesuffix(f" {case.content[:12]}") if case.content else case.image


def _key(exclusion: Exclusion) -> tuple[str, str, str]:
    return exclusion.image, exclusion.patient, exclusion.case.image if exclusion.case else ""
