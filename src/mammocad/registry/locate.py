"""From a model's name or URI to its folder. A study's own store is read without importing MLflow."""

import re
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlparse

from mammocad.core.errors import UserError
from mammocad.core.model import MODEL_NAME, STARTER
from mammocad.models.table import BUILT_IN
from mammocad.registry.downloads import fetch, holds_model, local_folder
from mammocad.registry.journal.file import Journal
from mammocad.registry.names import model_names
from mammocad.registry.store import CHALLENGER, CHAMPION, Store, open_store, registered_name
from mammocad.registry.tables import find_version, journal_hashes
from mammocad.scoring.bundle import LoggedModel
from mammocad.scoring.starter import STARTER_NOTICE, starter_model

SHORT_NAME = re.compile(r"([^@/]+)(@[\w-]+|/\w+)?")
REGISTRY_URI = re.compile(r"models:/([^@/]+)(?:@([\w-]+)|/(\d{1,9}|latest))")


def locate(store: Store, model: str | None = None) -> LoggedModel:
    """`model` is NAME (its champion), NAME@challenger, NAME/3, starter, an MLflow model URI or a folder."""
    if model is None:
        return _default(store)
    if model == STARTER:
        return starter_model()
    if (short := SHORT_NAME.fullmatch(model)) and (name := _known_name(store, short[1])):
        model = f"models:/{registered_name(name)}{short[2] or f'@{CHAMPION}'}"
    if REGISTRY_URI.fullmatch(model):
        if (found := _registered(store, model)) is None:
            raise UserError(f"{model}: not registered; `mammocad versions` lists what is")
        return found
    if not Path(model).is_dir() and not urlparse(model).scheme:
        names = ", ".join(model_names(store) or BUILT_IN)
        raise UserError(f"{model}: no such model; give {names}, {STARTER}, a model URI or a model's folder")
    # What lies at any other address can change, so an earlier download of it is not trusted.
    return fetch(store, model, refresh=not model.startswith("runs:/"))


def locate_in(study: Path, model: str) -> LoggedModel:
    """As a study's settings name it, so that a folder is found from the study's own."""
    is_folder = model != STARTER and model not in BUILT_IN and (study / Path(model).expanduser()).is_dir()
    return locate(open_store(study), str(study / Path(model).expanduser()) if is_folder else model)


def _known_name(store: Store, given: str) -> str | None:
    """The model that this names, with or without the prefix that it has in MLflow."""
    names = (name for name in (given, given.removeprefix(registered_name(""))) if re.fullmatch(MODEL_NAME, name))
    return next((name for name in names if name in BUILT_IN or name in model_names(store)), None)


def _default(store: Store) -> LoggedModel:
    """The champion of the most preferred family or, where no real model is registered, the starter model."""
    for name in dict.fromkeys([*reversed(BUILT_IN), *model_names(store)]):
        champion = _registered(store, f"models:/{registered_name(name)}@{CHAMPION}")
        if champion and not champion.manifest.synthetic:
            return champion
    for name in model_names(store):
        challenger = _registered(store, f"models:/{registered_name(name)}@{CHALLENGER}")
        if challenger and not challenger.manifest.synthetic:
            raise UserError(
                f"{store.home}: no model has a champion yet, and `mammocad gate` says why; "
                f"--model {name}@{CHALLENGER} uses a version that has not been promoted"
            )
    print(STARTER_NOTICE, file=sys.stderr, flush=True)
    return starter_model()


def _registered(store: Store, uri: str) -> LoggedModel | None:
    name, alias, number = next(REGISTRY_URI.finditer(uri)).groups()
    if store.local_registry is None:
        return _ask_registry(store, name, alias, number)
    model = name.removeprefix(registered_name(""))
    if store.is_shared or model == name or not re.fullmatch(MODEL_NAME, model):
        found = find_version(store.local_registry, name, alias, number)
        return fetch(store, found[1]) if found else None
    return _in_study(store, store.local_registry, model, alias, number)


def _in_study(store: Store, database: Path, model: str, alias: str | None, number: str | None) -> LoggedModel | None:
    """mlflow.db answers if it agrees with the journal, since aliases can be moved there. Else the journal does."""
    name, journal = registered_name(model), Journal.read(store.study, model)
    agreed = journal_hashes(database).get(name, "absent")
    if store.writable and (agreed is None or (journal.lines and agreed != journal.hash)):
        from mammocad.registry.journal.synchronising import synchronise

        with suppress(UserError, OSError):  # Scoring needs no write, and the next registry command reports the fault.
            synchronise(store, model)
        journal, agreed = Journal.read(store.study, model), journal_hashes(database).get(name)
    if journal.lines and agreed != journal.hash:
        registered = journal.registered
        wanted = max(registered.versions, default=0) if number == "latest" else int(number or 0)
        version = registered.aliased(alias) if alias else registered.versions.get(wanted)
        found = (version.number, journal.folder(version).as_uri()) if version else None
    else:
        found = find_version(database, name, alias, number)
    if found is None:
        return None
    folder = local_folder(found[1])
    if folder is None or holds_model(folder):
        return fetch(store, found[1])
    if (version := journal.registered.versions.get(found[0])) and holds_model(journal.folder(version)):
        return LoggedModel(journal.folder(version))
    raise UserError(
        f"{model} version {found[0]}: its files are not here. `dvc pull` fetches them if they were pushed. If not, "
        "they are lost: `dvc repro` trains again, and `mammocad promote --force` replaces a lost champion"
    )


def _ask_registry(store: Store, name: str, alias: str | None, number: str | None) -> LoggedModel | None:
    client = store.client
    from mlflow.exceptions import MlflowException

    with store.explained():
        try:
            if number == "latest":
                latest = client.get_registered_model(name).latest_versions
                number = str(max((int(version.version) for version in latest), default=1))
            found = (
                client.get_model_version_by_alias(name, alias) if alias else client.get_model_version(name, str(number))
            )
        except MlflowException as error:
            if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                return None
            raise
    return fetch(store, str(found.source), edition=str(found.last_updated_timestamp))
