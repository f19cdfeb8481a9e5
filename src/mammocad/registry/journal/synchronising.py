"""Keeping MLflow and the study's journal in step.

Commands work on MLflow, and what they change is then added to the journal. The registered model carries the hash of
the journal that it agrees with. If the two differ, git has changed the journal, and the study's own store follows it.
A shared store is never rewritten: it is only given the journal's model if it has none of that name.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.models.table import is_family
from mammocad.registry.downloads import fetch, holds_model, local_folder
from mammocad.registry.journal.file import Journal
from mammocad.registry.journal.restoring import restore
from mammocad.registry.journal.sharing import copy_model, is_versioned, last_apply, pointer_of, share
from mammocad.registry.model_registry import add_history, read_registered
from mammocad.registry.names import model_names
from mammocad.registry.registered_model import CONTENT_TAG, RegisteredModel
from mammocad.registry.store import Store, open_store, registered_name
from mammocad.registry.tables import JOURNAL_TAG, journal_hashes


def restore_registry(root: Path) -> None:
    """Bring the study's mlflow.db into step with its journal, so that `mlflow` commands see the right champions."""
    store = open_store(root)
    for model in () if store.is_shared else model_names(store):
        synchronise(store, model)


def synchronise(store: Store, model: str) -> None:
    """For commands that only read. Does nothing to a shared or read-only store."""
    if store.is_shared or not store.writable:
        return
    has_journal = bool(Journal.read(store.study, model).lines)
    # A model that once had a journal, and now has none, is on a commit from before it. Git must stay clean.
    if has_journal or _is_unjournalled(store, model):
        with changing_registry(store, [model]):
            pass


def current_registry(store: Store, model: str | None) -> list[RegisteredModel]:
    """`read_registry`, after bringing MLflow into step."""
    for name in _names(store, model):
        synchronise(store, name)
    return read_registry(store, model)


def _names(store: Store, model: str | None) -> Sequence[str]:
    known = model_names(store)
    if model is None:
        return known
    name = model if model in known else model.removeprefix(registered_name(""))
    if name not in known and not is_family(name):
        raise UserError(f"{model}: no such model; those registered are: {', '.join(known) or 'none'}")
    return [name]


def read_registry(store: Store, model: str | None) -> list[RegisteredModel]:
    """The model named, or else every registered one."""
    models = []
    for name in _names(store, model):
        journal = Journal.read(store.study, name)
        registered = journal.registered if _journal_leads(store, journal) else read_registered(store, name)
        if registered and registered.versions:
            models.append(registered)
    if not models:
        raise UserError(f"{model or 'No model'} is {'not ' if model else ''}registered yet; run `dvc repro` first")
    return models


@contextmanager
def changing_registry(store: Store, models: Sequence[str]) -> Iterator[None]:
    """Hold the lock while the block changes these models in MLflow, with the journal read before and written after."""
    with store.locked():
        for model in models:
            _undo_apply(store, model)
            _follow_journal(store, Journal.read(store.study, model))
        try:
            yield
        finally:
            for model in models:
                _add_to_journal(store, Journal.read(store.study, model))


def _hashes(store: Store) -> dict[str, str | None]:
    return {} if store.local_registry is None else journal_hashes(store.local_registry)


def _is_unjournalled(store: Store, model: str) -> bool:
    """Whether MLflow has the model, and it has never been in a journal."""
    return (registered_name(model), None) in _hashes(store).items()


def _journal_leads(store: Store, journal: Journal) -> bool:
    return (
        bool(journal.lines)
        and not store.is_shared
        and _hashes(store).get(registered_name(journal.model)) != journal.hash
    )


def _undo_apply(store: Store, model: str) -> None:
    """`dvc exp apply` puts back the journal that the experiment began with. Nobody means it to undo a promotion."""
    seen = store.artifact_root / f"{model}.applied"
    applied = "" if store.is_shared else last_apply(store.study)
    if applied and not (seen.exists() and seen.read_text() == applied):
        if not _is_unjournalled(store, model):
            _add_to_journal(store, Journal.read(store.study, model))
        seen.write_text(applied)


def _follow_journal(store: Store, journal: Journal) -> None:
    if not journal.lines:
        return
    registered = read_registered(store, journal.model)
    if store.is_shared:
        if registered is None:
            restore(store, journal, None)
        return
    if registered and not _journal_leads(store, journal):
        versions = registered.versions.values()
        if not any(
            holds_model(journal.folder(version)) and not holds_model(local_folder(version.source))
            for version in versions
        ):
            return
        journal = _add_to_journal(store, journal)
    elif registered and _is_unjournalled(store, journal.model):
        # This store is older than a colleague's journal. Their champions count, and no version of either is lost.
        recorded = {version.tags[CONTENT_TAG] for version in journal.registered.versions.values()}
        own = [version for version in registered.versions.values() if version.tags[CONTENT_TAG] not in recorded]
        after = enumerate(own, max(journal.numbers.values()) + 1)
        journal = _write(
            store, journal, journal.with_versions([replace(version, number=n) for n, version in after]), registered
        )
    restore(store, journal, registered)
    store.client.set_registered_model_tag(registered_name(journal.model), JOURNAL_TAG, journal.hash)


def _add_to_journal(store: Store, journal: Journal) -> Journal:
    registered = read_registered(store, journal.model)
    if registered and len(registered.history) > len(registered.recorded):
        add_history(store, registered)
        registered = read_registered(store, journal.model)
    # Git may have changed the journal while the command ran, and what it brought must not be taken as deleted.
    is_whole = not store.is_shared and not _journal_leads(store, journal)
    if registered is None or not (new := journal.with_registered(registered, is_whole=is_whole)).lines:
        return journal
    _write(store, journal, new, registered)
    if is_whole and _journal_leads(store, new):
        store.client.set_registered_model_tag(registered_name(journal.model), JOURNAL_TAG, new.hash)
    return new


def _write(store: Store, old: Journal, new: Journal, registered: RegisteredModel) -> Journal:
    """Store the journal, and put the files of its versions under DVC where they are not yet."""
    unshared = []
    for version in registered.versions.values():
        folder = new.folder(version)
        if version.id not in new.numbers or pointer_of(folder).exists():
            continue
        # A DVC that was killed before it wrote the pointer may have left the folder incomplete.
        if local_folder(version.source) != folder and (not holds_model(folder) or is_versioned(store.study)):
            with suppress(UserError):  # A version whose files are lost still belongs in the history.
                if holds_model(source := fetch(store, version.source, refresh=True).folder):
                    copy_model(source, folder)
        if holds_model(folder):
            unshared.append(folder)
    if new.lines != old.lines:
        new.write()
    if unshared or new.lines != old.lines:
        share(store.study, unshared)
    return new
