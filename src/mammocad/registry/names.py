"""Which models a study has registered."""

import re

from mammocad.core.model import MODEL_NAME
from mammocad.registry.store import Store, registered_name
from mammocad.registry.tables import REGISTRY, journal_hashes


def model_names(store: Store) -> list[str]:
    """Those in the study's journal or in MLflow, by name. A SQLite store is read without importing MLflow."""
    prefix = registered_name("")
    if store.local_registry is None:
        client = store.client
        with store.explained():
            registered = [model.name for model in client.search_registered_models(f"name LIKE '{prefix}%'")]
    else:
        registered = list(journal_hashes(store.local_registry))
    names = {name.removeprefix(prefix) for name in registered if name.startswith(prefix)}
    names |= {path.stem for path in (store.study / REGISTRY).glob("*.jsonl")}
    return sorted(name for name in names if re.fullmatch(MODEL_NAME, name))
