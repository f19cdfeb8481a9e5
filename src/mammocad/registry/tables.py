"""All that touches MLflow's own tables: what scoring must know without importing MLflow, and mending a moved store."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from mammocad.core.errors import UserError

ARTIFACT_ROOT_TAG, JOURNAL_TAG = "mammocad.artifact_root", "mammocad.record"
"""Where an experiment's files lay, and the hash of the journal that a registered model agrees with."""
ARTIFACTS, REGISTRY = "mlruns", "registry"
ABSOLUTE_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
    ("experiment_tags", "value"),
)


def journal_hashes(database: Path) -> dict[str, str | None]:
    """By registered name; None for a model that has never been written to a journal."""
    tag = "SELECT value FROM registered_model_tags AS tags WHERE tags.name = models.name AND key = ?"
    return dict(query(database, f"SELECT name, ({tag}) FROM registered_models AS models", JOURNAL_TAG))


def find_version(database: Path, name: str, alias: str | None, number: str | None) -> tuple[int, str] | None:
    """The number and address of the version with this alias, or else this number, which may be "latest"."""
    aliased = "SELECT version FROM registered_model_aliases WHERE name = ?1 AND alias = ?2"
    statement = (
        "SELECT version, source FROM model_versions WHERE name = ?1 AND current_stage != 'Deleted_Internal' "
        f"AND (version = ({aliased}) OR version = ?3 OR ?3 = 'latest') ORDER BY version DESC"
    )
    for version, source in query(database, statement, name, alias, number):
        moved = (new + source[len(old) :] for old, new in _moves(database) if source.startswith(f"{old}/"))
        return int(version), next(moved, source)
    return None


def follow_move(database: Path) -> None:
    """MLflow stores absolute paths. Point them here if the study has been moved or copied."""
    if not (moves := _moves(database)):
        return
    with _connection(database) as connection, connection:
        for old, new in moves:
            for table, column in ABSOLUTE_PATH_COLUMNS:
                connection.execute(
                    f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                    f"WHERE instr({column} || '/', :old || '/') = 1",
                    {"new": new, "old": old},
                )


def _moves(database: Path) -> list[tuple[str, str]]:
    """The old and the new address of each folder that holds models."""
    statement = "SELECT DISTINCT value FROM experiment_tags WHERE key = ? AND value != ?"
    return [
        (old.removesuffix(ARTIFACTS) + folder, database.with_name(folder).as_uri())
        for (old,) in query(database, statement, ARTIFACT_ROOT_TAG, database.with_name(ARTIFACTS).as_uri())
        for folder in (ARTIFACTS, REGISTRY)
    ]


def query(database: Path, statement: str, *values: object) -> list[Any]:
    """No rows if the store has no tables yet."""
    if not database.is_file():
        return []
    with _connection(database) as connection:
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'registered_model_aliases'").fetchall():
            return []
        return connection.execute(statement, values).fetchall()


@contextmanager
def _connection(database: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(database, timeout=60)) as connection:
            yield connection
    except sqlite3.Error as error:
        raise UserError(f"{database}: cannot use this MLflow store: {error}") from error
