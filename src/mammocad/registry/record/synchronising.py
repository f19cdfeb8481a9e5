"""Keeping MLflow and the study's record in step.

Commands work on MLflow, and what they change is then added to the record. The registered model carries the hash of
the record that it agrees with. If the two differ, git has changed the record, and the study's own store follows it.
A shared store is never rewritten: it is only given the record's model if it has none of that name.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.models.table import is_family
from mammocad.registry.catalogue import add_history, read_entry
from mammocad.registry.downloads import fetch, holds_model, local_folder
from mammocad.registry.entry import CONTENT_TAG, Entry
from mammocad.registry.names import registered_models
from mammocad.registry.record.file import Record
from mammocad.registry.record.restoring import restore
from mammocad.registry.record.sharing import copy_model, last_apply, pointer_of, share, travels
from mammocad.registry.store import Store, open_store, registered_name
from mammocad.registry.tables import RECORD_TAG, record_hashes


def restore_registry(root: Path) -> None:
    """Bring the study's mlflow.db into step with its record, so that `mlflow` commands see the right champions."""
    store = open_store(root)
    for model in () if store.is_shared else registered_models(store):
        synchronise(store, model)


def synchronise(store: Store, model: str) -> None:
    """For commands that only read. Does nothing to a shared or read-only store."""
    if store.is_shared or not store.writable:
        return
    has_record = bool(Record.read(store.study, model).rows)
    # A model that has been in a record, and now has none, is on a commit from before that record. Git must stay clean.
    if has_record or _is_unrecorded(store, model):
        with changing(store, [model]):
            pass


def current_entries(store: Store, model: str | None) -> list[Entry]:
    """`read_entries`, after bringing MLflow into step."""
    for name in _names(store, model):
        synchronise(store, name)
    return read_entries(store, model)


def _names(store: Store, model: str | None) -> Sequence[str]:
    registered = registered_models(store)
    if model is None:
        return registered
    name = model if model in registered else model.removeprefix(registered_name(""))
    if name not in registered and not is_family(name):
        raise UserError(f"{model}: no such model; those registered are: {', '.join(registered) or 'none'}")
    return [name]


def read_entries(store: Store, model: str | None) -> list[Entry]:
    """The model named, or else every registered one."""
    entries = []
    for name in _names(store, model):
        record = Record.read(store.study, name)
        entry = record.entry if _record_leads(store, record) else read_entry(store, name)
        if entry and entry.versions:
            entries.append(entry)
    if not entries:
        raise UserError(f"{model or 'No model'} is {'not ' if model else ''}registered yet; run `dvc repro` first")
    return entries


@contextmanager
def changing(store: Store, models: Sequence[str]) -> Iterator[None]:
    """Hold the lock while the block changes these models in MLflow, with the record read before and written after."""
    with store.locked():
        for model in models:
            _undo_apply(store, model)
            _follow_record(store, Record.read(store.study, model))
        try:
            yield
        finally:
            for model in models:
                _add_to_record(store, Record.read(store.study, model))


def _hashes(store: Store) -> dict[str, str | None]:
    return {} if store.local_registry is None else record_hashes(store.local_registry)


def _is_unrecorded(store: Store, model: str) -> bool:
    """Whether MLflow has the model, and it has never been in a record."""
    return (registered_name(model), None) in _hashes(store).items()


def _record_leads(store: Store, record: Record) -> bool:
    return (
        bool(record.rows) and not store.is_shared and _hashes(store).get(registered_name(record.model)) != record.hash
    )


def _undo_apply(store: Store, model: str) -> None:
    """`dvc exp apply` puts back the record that the experiment began with. Nobody means it to undo a promotion."""
    seen = store.artifact_root / f"{model}.applied"
    applied = "" if store.is_shared else last_apply(store.study)
    if applied and not (seen.exists() and seen.read_text() == applied):
        if not _is_unrecorded(store, model):
            _add_to_record(store, Record.read(store.study, model))
        seen.write_text(applied)


def _follow_record(store: Store, record: Record) -> None:
    if not record.rows:
        return
    entry = read_entry(store, record.model)
    if store.is_shared:
        if entry is None:
            restore(store, record, None)
        return
    if entry and not _record_leads(store, record):
        rows = entry.versions.values()
        if not any(holds_model(record.folder(row)) and not holds_model(local_folder(row.source)) for row in rows):
            return
        record = _add_to_record(store, record)
    elif entry and _is_unrecorded(store, record.model):
        # This store is older than a colleague's record. Their champions count, and no version of either is lost.
        recorded = {version.tags[CONTENT_TAG] for version in record.entry.versions.values()}
        own = [version for version in entry.versions.values() if version.tags[CONTENT_TAG] not in recorded]
        after = enumerate(own, max(record.numbers.values()) + 1)
        record = _write(store, record, record.with_versions([replace(row, number=n) for n, row in after]), entry)
    restore(store, record, entry)
    store.client.set_registered_model_tag(registered_name(record.model), RECORD_TAG, record.hash)


def _add_to_record(store: Store, record: Record) -> Record:
    entry = read_entry(store, record.model)
    if entry and len(entry.history) > len(entry.recorded):
        add_history(store, entry)
        entry = read_entry(store, record.model)
    # Git may have changed the record while the command ran, and what it brought must not be taken as deleted.
    is_whole = not store.is_shared and not _record_leads(store, record)
    if entry is None or not (new := record.with_entry(entry, is_whole=is_whole)).rows:
        return record
    _write(store, record, new, entry)
    if is_whole and _record_leads(store, new):
        store.client.set_registered_model_tag(registered_name(record.model), RECORD_TAG, new.hash)
    return new


def _write(store: Store, old: Record, new: Record, entry: Entry) -> Record:
    """Store the record, and put the files of its versions under DVC where they are not yet."""
    unshared = []
    for version in entry.versions.values():
        folder = new.folder(version)
        if version.id not in new.numbers or pointer_of(folder).exists():
            continue
        # A DVC that was killed before it wrote the pointer may have left the folder incomplete.
        if local_folder(version.source) != folder and (not holds_model(folder) or travels(store.study)):
            with suppress(UserError):  # A version whose files are lost still belongs in the history.
                if holds_model(source := fetch(store, version.source, refresh=True).folder):
                    copy_model(source, folder)
        if holds_model(folder):
            unshared.append(folder)
    if new.rows != old.rows:
        new.write()
    if unshared or new.rows != old.rows:
        share(store.study, unshared)
    return new
