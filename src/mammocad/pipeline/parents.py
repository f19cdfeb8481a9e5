"""The model that `start_from` names, and which of a study's patients it has trained on."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name

from mammocad.core.errors import UserError
from mammocad.core.mammogram import Sample
from mammocad.core.model import STARTER
from mammocad.core.records import Case, DatasetInfo
from mammocad.core.storage import read_json
from mammocad.core.workspace import Parent
from mammocad.datasets.patients.clues import EDITIONS, edition_of, kind_of
from mammocad.experiments.card import WEIGHTS
from mammocad.experiments.cohort import REFIT, Partition
from mammocad.experiments.inheritance import inherited
from mammocad.pipeline.study import Study
from mammocad.scoring.bundle import TRAINING_PATIENTS, LoggedModel
from mammocad.scoring.training_patients import TrainingPatients

AUTO, NONE = "auto", "none"
LOCATE = "mammocad.registry.locate:locate_in"
"""By its address, so that a change to the registry's code retrains nothing. The parent's own hash is what counts."""


@dataclass(frozen=True, slots=True)
class Lineage:
    """What a model starts from."""

    parent: Parent | None = None
    patients: Path | None = None
    """The file that lists the parent's training patients, if it has one."""
    notes: tuple[str, ...] = ()


def named_parent(study: Study, model: str) -> LoggedModel | None:
    """The model that `start_from` may mean, before the data is looked at."""
    params = study.params
    name = params.settings_of(model).start_from if params.family(model).fine_tuning else NONE
    if name == NONE:
        return None
    try:
        parent: LoggedModel = resolve_name(LOCATE)(study.root, STARTER if name == AUTO else name)
        family = parent.manifest.family or parent.manifest.model
    except UserError as error:
        raise UserError(f"{study.params_file}: start_from of {model}: {error}") from None
    if family == params.family_name(model):
        return parent
    if name == AUTO:
        return None
    raise UserError(f"{study.params_file}: start_from of {model}: {name} is a {family} model, and cannot be continued")


def lineage(study: Study, model: str, samples: Sequence[Sample], datasets: Sequence[DatasetInfo]) -> Lineage:
    """Raises `UserError` for a named parent that cannot be continued. The automatic one is then just not used."""
    settings, rules = study.params.settings_of(model), study.params.family(model).fine_tuning
    if rules is None or (logged := named_parent(study, model)) is None:
        return Lineage()
    name = settings.start_from
    if name != AUTO:
        return _continuing(study, model, logged, name, [sample.case for sample in samples], datasets)
    if rules.suits_starter(settings, samples) and not all(dataset.synthetic for dataset in datasets):
        cases = [sample.case for sample in samples]
        with suppress(UserError):
            found = _continuing(study, model, logged, STARTER, cases, datasets)
            if found.parent and not found.parent.seen and not _editions(cases, datasets):
                return found
        if _editions(cases, datasets):
            return Lineage(notes=(f"The study holds DDSM's films, so {model} does not start from {STARTER}.",))
    return Lineage()


def judged_apart(parts: Sequence[Partition], parent: Parent | None) -> list[Partition]:
    """The partitions, with none of the parent's training patients among those who test."""
    if not (parent and parent.seen):
        return list(parts)
    cut = [replace(part, test=part.test - parent.seen) for part in parts]
    if not any(part.test for part in cut):
        raise UserError(
            f"params.yaml: start_from: {parent.name} has trained on every test patient, so nobody is left to judge "
            "on. Import new patients, or name a model that never saw these, such as an earlier version (dense/1)"
        )
    return [part for part in cut if part.test or part.name == REFIT]


def _continuing(
    study: Study, model: str, logged: LoggedModel, name: str, cases: Sequence[Case], datasets: Sequence[DatasetInfo]
) -> Lineage:
    params, manifest, file = study.params, logged.manifest, logged.files / TRAINING_PATIENTS
    settings = manifest.settings.get(params.family_name(model))
    parent = Parent(name, manifest.content_hash, logged.files / WEIGHTS, settings if isinstance(settings, dict) else {})
    if rules := params.family(model).fine_tuning:
        inherited(params.settings_of(model), parent, rules)
        if (search := params.search(model)).trials and (fixed := search.space.keys() & rules.architecture):
            raise UserError(f"{study.params_file}: {min(fixed)} cannot be tuned in a model that continues {name}")
    if not file.exists():
        doubt = f"The training patients of {name} are unknown. If any are in this study, these results are too good."
        return Lineage(parent, None, (doubt,))
    patients = read_json(file, TrainingPatients)
    theirs = {*patients.editions, *filter(None, map(edition_of, manifest.datasets))}
    if theirs and _editions(cases, datasets) - theirs:
        raise UserError(f"{study.params_file}: start_from: {name} trained on another edition of these DDSM films")
    known = patients.seen(cases)
    namesakes = {case.split_key for case in cases if case.patient_key in known}
    seen = frozenset(case.patient_key for case in cases if case.split_key in namesakes)
    notes = [f"{name} has trained on {len(seen)} of the study's patients, so no result counts them."] if seen else []
    return Lineage(replace(parent, seen=seen), file, tuple(notes))


def _editions(cases: Sequence[Case], datasets: Sequence[DatasetInfo]) -> set[str]:
    """Of DDSM."""
    kinds = {kind_of(clue) for case in cases for clue in case.clues}
    return kinds.intersection(EDITIONS).union(filter(None, map(edition_of, datasets)))
