"""From a model's name or URI to its folder. A study's own store is read without importing MLflow."""

import os
import re
import tempfile
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from mammocad.core.errors import UserError
from mammocad.core.model import MODEL_NAMES
from mammocad.core.storage import digest
from mammocad.registry.bundle import LoggedModel
from mammocad.registry.store import CHAMPION, Store, registered_name

SHORT_NAME = re.compile(rf"(?:mammocad-)?({'|'.join(MODEL_NAMES)})([@/]\w+)?")
REGISTRY_URI = re.compile(r"models:/([^@/]+)(?:@([\w-]+)|/(\d{1,9}|latest))")
SOURCE = "SELECT source FROM model_versions WHERE name = ?1 AND current_stage != 'Deleted_Internal'"
ALIASED = "SELECT version FROM registered_model_aliases WHERE name = ?1 AND alias = ?2"


def locate(store: Store, model: str | None = None) -> LoggedModel:
    """`model` is "cascade" (its champion), "cascade@challenger", "cascade/3", an MLflow model URI or a folder."""
    if model is None:
        return _default(store)
    if short := SHORT_NAME.fullmatch(model):
        model = f"models:/{registered_name(short[1])}{short[2] or f'@{CHAMPION}'}"
    if REGISTRY_URI.fullmatch(model):
        if (found := _registered(store, model)) is None:
            raise UserError(f"{model}: not registered; `mammocad versions` lists what is")
        return found
    if not Path(model).is_dir() and not urlparse(model).scheme:
        raise UserError(f"{model}: no such model; give {', '.join(MODEL_NAMES)}, a model URI or a model's folder")
    # What lies at any other address can change, so an earlier download of it is not trusted.
    return _fetched(store, model, refresh=not model.startswith("runs:/"))


def _default(store: Store) -> LoggedModel:
    """The champion of dense, else of the next model, but never a phantom model while there is a real one."""
    synthetic = []
    for name in reversed(MODEL_NAMES):
        if champion := _registered(store, f"models:/{registered_name(name)}@{CHAMPION}"):
            if not champion.manifest.synthetic:
                return champion
            synthetic.append(champion)
    if not synthetic:
        raise UserError(f"{store.home}: no model is registered here; run `dvc repro` in a study, or give --model")
    return synthetic[0]


def _registered(store: Store, uri: str) -> LoggedModel | None:
    name, alias, number = next(REGISTRY_URI.finditer(uri)).groups()
    if store.database is None or os.environ.get("MLFLOW_REGISTRY_URI"):
        sources = _ask_registry(store, name, alias, number)
    elif alias:
        sources = [row[0] for row in store.query(f"{SOURCE} AND version = ({ALIASED})", name, alias)]
    else:
        statement = f"{SOURCE} AND (version = ?2 OR ?2 = 'latest') ORDER BY version DESC"
        sources = [row[0] for row in store.query(statement, name, number)]
    return _fetched(store, sources[0]) if sources else None


def _ask_registry(store: Store, name: str, alias: str | None, number: str | None) -> list[str]:
    client = store.client
    from mlflow.exceptions import MlflowException

    with store.explained():
        try:
            if alias:
                return [str(client.get_model_version_by_alias(name, alias).source)]
            if number == "latest":
                latest = client.get_registered_model(name).latest_versions
                number = str(max((int(version.version) for version in latest), default=1))
            return [str(client.get_model_version(name, str(number)).source)]
        except MlflowException as error:
            if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
                return []
            raise


def _fetched(store: Store, source: str, *, refresh: bool = False) -> LoggedModel:
    """A local model is used where it lies. Another is downloaded once, and keeps its compiled kernels."""
    if Path(source).is_dir():
        return LoggedModel(Path(source).resolve())
    if source.startswith("file:"):
        return LoggedModel(Path(url2pathname(urlparse(source).path)))
    folder = store.artifact_root / "downloads" / digest(store.uri, source)
    with store.locked():
        from mlflow.artifacts import download_artifacts

        if refresh or not folder.is_dir():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                whole = download_artifacts(source, dst_path=f"{scratch}/new", tracking_uri=store.uri)
                if folder.is_dir():
                    folder.rename(Path(scratch, "old"))
                Path(whole).rename(folder)
    return LoggedModel(folder)
