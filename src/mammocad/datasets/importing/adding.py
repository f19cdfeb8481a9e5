"""A source folder into a study's data folder: whole or not at all, and never changing the source."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.progress import Progress, silent
from mammocad.core.records import PHANTOM_DATASET, Case
from mammocad.core.tables import write_records
from mammocad.datasets import store
from mammocad.datasets.dataset import MANIFEST, Dataset, Problem, listed_error
from mammocad.datasets.importing.dataset_checks import check_dataset, editions_of, linked, spans_patients
from mammocad.datasets.importing.exclusion_lists import read_requests, requests_for
from mammocad.datasets.importing.exclusions import Selection, apply_requests, rejoined, with_exclusions
from mammocad.datasets.importing.image_checks import (
    SUMMARIES_FILE,
    ImageSummary,
    copy_problem,
    same_pictures,
    stored_path,
    stored_summaries,
    summaries_of,
    summary_key,
)
from mammocad.datasets.importing.merging import clashes, completed, counterparts, merged
from mammocad.datasets.importing.privacy import pseudonymised
from mammocad.datasets.importing.result import ImportResult
from mammocad.datasets.layouts import read_dataset
from mammocad.datasets.patients.clues import EDITION_OF_LAYOUT
from mammocad.datasets.patients.identity import identified, sharing, with_headers, with_women

JOIN_ADVICE = "one picture is under two patients; mend the table, or treat those patients as one with --join-duplicates"


def import_dataset(
    source: Path,
    data_folder: Path,
    name: str | None = None,
    *,
    skip_unreadable: bool = False,
    join_duplicates: bool = False,
    replace_set: bool = False,
    exclude: Path | None = None,
    progress: Progress = silent,
) -> ImportResult:
    """Add the source's images to the set of this name, and take over what it says of those already there.

    Parameters
    ----------
    source : Path
        A folder of a known layout, or a manifest.
    data_folder : Path
        The study's.
    name : str, optional
        By default the layout's.
    skip_unreadable : bool
        Leave out the images that cannot be read, where the import would otherwise stop.
    join_duplicates : bool
        Treat patients who share a picture as one, where the import would otherwise stop.
    replace_set : bool
        Drop the stored images that the source does not list.
    exclude : Path, optional
        A list of images to leave out, now and in later imports.
    """
    if data_folder.resolve() in source.resolve().parents:
        raise UserError(f"{source}: lies inside the study's data folder; move it elsewhere and import it from there")
    given = read_dataset(source, name, progress)
    folder = data_folder / given.info.name
    present = store.load_datasets(data_folder)
    previous = next((dataset for dataset in present if dataset.root == folder), None)
    others = [dataset for dataset in present if dataset is not previous and not dataset.info.synthetic]
    _check_belongs(given, others, None if replace_set else previous)
    before = with_headers(previous or Dataset(given.info, (), folder))
    others, old = with_women(others), with_headers(rejoined(before))
    selection = _selected(old, given, exclude, [other.info.name for other in others])

    with store.staging(folder) as stage:
        found = check_dataset(selection.to_import(), progress, stage=stage, stored=folder)
        _check_readable(found.dataset, skip_unreadable, given.problems if store.is_stored(source) else ())
        _check_editions(found.dataset, others)
        if found.patient_conflicts and not join_duplicates:
            raise listed_error(f"{given.root}: nothing was imported, as {JOIN_ADVICE}:", found.patient_conflicts)
        stored = [case for each in (*others, old) for case in each.cases]
        new = replace(found.dataset, cases=tuple(pseudonymised(found.dataset.cases, found.revealing, stored)))
        summaries = {summary.key: summary for summary in stored_summaries(folder)} | dict(found.summaries)
        for other in others:
            summaries |= summaries_of(other, progress)
        check_is_new(new, others, summaries)

        matches = counterparts(new.cases, old.cases)
        if not replace_set:
            listed = [completed(case, matches[case.image]) if case.image in matches else case for case in new.cases]
            new = replace(new, cases=tuple(listed))
        replaced = {case.image for case in matches.values()}
        rest = tuple(case for case in old.cases if case.image not in replaced)
        problems = list(new.problems)
        if rest and not replace_set:
            summaries |= summaries_of(replace(old, cases=rest), progress)
            new, matches, warnings = _checked_against(
                new, matches, replace(old, cases=rest), summaries, join_duplicates
            )
            replaced, problems = {case.image for case in matches.values()}, problems + warnings
            rest = tuple(case for case in rest if case.image not in replaced)
        listed = [replace(case, path=stored_path(case)) for case in new.cases]
        cases = merged(listed, matches, *(((), rest) if replace_set else (rest, ())))
        dataset = with_exclusions(_as_stored(new, cases, old, whole=replace_set or not rest), selection.exclusions)
        own, *others = identified([dataset, *others])
        problems += [*_held_labels(new, own.cases), *_shared_patients(own, others)]

        phantoms = [each.root for each in present if each.info.synthetic and each is not previous]
        for phantom in phantoms:
            store.remove(phantom)
        # Committing an unchanged set writes the same bytes, and mends what a killed run or a deleted file left.
        write_records(
            stage / SUMMARIES_FILE,
            (summaries[key] for key in sorted(summaries.keys() & map(summary_key, cases))),
            ImageSummary,
        )
        store.commit(dataset, stage)
    # A row that the table excludes needs no remembering, but it is counted.
    known = {exclusion.image for exclusion in dataset.exclusions}
    own = replace(own, exclusions=(*own.exclusions, *(each for each in given.exclusions if each.image not in known)))
    return ImportResult.of(before, dataset, own, problems, phantoms_removed=bool(phantoms))


def _selected(old: Dataset, given: Dataset, table: Path | None, others: Sequence[str]) -> Selection:
    selection = Selection(old, given)
    if table:
        if not (requests := requests_for(read_requests(table), given.info.name, others)):
            raise UserError(f"{table.name}: its rows are about other sets; apply it to those with `mammocad exclude`")
        apply_requests(requests, {given.info.name: selection})
    return selection


def _check_belongs(given: Dataset, others: Sequence[Dataset], extended: Dataset | None) -> None:
    if (given.info.name == PHANTOM_DATASET) != given.info.synthetic:
        raise UserError(f"{given.root}: phantoms, and nothing else, go by the name {PHANTOM_DATASET!r}")
    if others and given.info.synthetic:
        raise UserError(f"{given.root}: phantoms are not mixed with real data, such as {others[0].info.name}")
    if extended and extended.info.layout != given.info.layout:
        raise UserError(
            f"{given.root}: its layout is {given.info.layout}, and that of {extended.root} is {extended.info.layout}; "
            "give it another --name, or put it in that set's place with --replace"
        )


def _check_editions(given: Dataset, others: Sequence[Dataset]) -> None:
    for other in others:
        layouts = EDITION_OF_LAYOUT.keys() & {given.info.layout, other.info.layout}
        if len(layouts) > 1 or (editions_of(given) and len(editions_of(given) | editions_of(other)) > 1):
            raise UserError(
                f"{given.root}: it and this study's {other.info.name} are editions of the same women's films, "
                "those of DDSM; a study can hold only one"
            )


def _check_readable(dataset: Dataset, skip_unreadable: bool, accepted: Sequence[Problem]) -> None:
    lost = [problem for problem in dataset.problems if problem.left_out and problem not in accepted]
    if not dataset.cases and not lost:
        raise UserError(f"{dataset.root}: all its images are excluded; `mammocad exclude --undo` ends that")
    if not dataset.cases:
        raise listed_error(f"{dataset.root}: no image can be read:", lost)
    if lost and not skip_unreadable:
        advice = "mend them, or leave them out with --skip-unreadable"
        raise listed_error(
            f"{dataset.root}: nothing was imported, as {len(lost)} image(s) cannot be read; {advice}:", lost
        )


def check_is_new(new: Dataset, others: Sequence[Dataset], summaries: Mapping[str, ImageSummary]) -> None:
    """Refuse pictures that one of the study's other sets has."""
    pairs = same_pictures(new, others, summaries, within=False)
    if across := [Problem(case.path, f"the same picture as {copy.image} in {copy.dataset}") for case, copy in pairs]:
        raise listed_error(f"{new.root}: nothing was changed, as the study has {len(across)} of its pictures:", across)


def _checked_against(
    new: Dataset, matches: dict[str, Case], rest: Dataset, summaries: Mapping[str, ImageSummary], join: bool
) -> tuple[Dataset, dict[str, Case], list[Problem]]:
    """Check the new images against the stored ones that stay. A re-saved file replaces the one of its name."""
    fresh = replace(new, cases=tuple(case for case in new.cases if case.image not in matches))
    copies = same_pictures(fresh, [rest], summaries, within=False)
    resaved = {case.image: copy for case, copy in copies if (case.image, case.patient) == (copy.image, copy.patient)}
    copies = [(case, copy) for case, copy in copies if case.image not in resaved]
    warnings = [copy_problem(case, replace(copy, path=copy.image)) for case, copy in copies]
    if not join and (
        patient_conflicts := [line for line, pair in zip(warnings, copies, strict=True) if spans_patients(*pair)]
    ):
        raise listed_error(f"{new.root}: nothing was imported, as {JOIN_ADVICE}:", patient_conflicts)

    # Under another name an equal id counts for no more than it would from another clinic.
    incoming = replace(new, cases=tuple(replace(case, dataset="") for case in linked(new.cases, copies)))
    incoming, theirs = with_women([incoming, rest])
    known = sharing(incoming.cases, theirs.cases, lambda case: case.patient_key)
    confirmed = {case.patient for case in incoming.cases if matches or resaved or case.patient_key in known}
    added = [case for case in fresh.cases if case.image not in resaved]
    places = clashes(added, rest.cases, confirmed)
    if taken := [Problem(case.path, f"in the place of {old.image}") for case, old in places]:
        raise listed_error(
            f"{new.root}: nothing was imported, as {rest.root} has other pictures under the same ids. For other "
            "women give another --name, for another visit an exam column and new file names, and to drop the "
            "stored images --replace:",
            taken,
        )
    if unsure := {case.patient for case in added} & {case.patient for case in rest.cases} - confirmed:
        cause = "are in the set already and were taken for the same women; other women need another --name"
        warnings.append(Problem(f"{len(unsure)} patient ids", cause))
    return replace(new, cases=tuple(linked(new.cases, copies))), matches | resaved, warnings


def _held_labels(new: Dataset, cases: Sequence[Case]) -> list[Problem]:
    """A correction of one view does not go unanswered where a stored view keeps the breast positive."""
    listed = {case.content for case in new.cases}
    stored = {case.breast_key for case in cases if case.malignant and not case.inherited and case.content not in listed}
    positive = {case.content for case in cases if case.breast_key in stored}
    cause = "labelled negative, but counted positive like a stored view of its breast; to correct that, list it too"
    return [Problem(case.path, cause) for case in new.cases if not case.malignant and case.content in positive]


def _shared_patients(own: Dataset, others: Sequence[Dataset]) -> list[Problem]:
    problems = []
    for other in others:
        women = sharing(own.cases, other.cases, lambda case: case.patient_key)
        namesakes = sharing(own.cases, other.cases, lambda case: case.split_key) - women
        for patients, cause in (
            (women, f"are also in {other.info.name}; each counts as one patient"),
            (namesakes, f"share an id with {other.info.name}; they may be the same women, so they share a fold"),
        ):
            problems += [Problem(f"{len(patients)} patients", cause)] if patients else []
    return problems


def _as_stored(new: Dataset, cases: Sequence[Case], old: Dataset, whole: bool) -> Dataset:
    """`whole` says that the source lists all of the set, so that the problems of earlier imports are past."""
    problems = new.problems
    if new.info.layout == MANIFEST:
        # An unreadable file's name cannot be compared with its header, so only the count is kept.
        unnamed = Problem("a row of the manifest", "could not be read", True)
        problems = tuple(unnamed for lost in problems if lost.left_out)
    if not whole:
        problems = (*(problem for problem in old.problems if problem not in problems), *problems)
    listed = (replace(case, clues=(), woman=None, namesake=None) for case in cases)
    return Dataset(new.info, tuple(listed), old.root, problems)
