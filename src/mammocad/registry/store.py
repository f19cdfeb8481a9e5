"""Where a study's MLflow store is. MLflow takes seconds to import, so only `Store.client` does that."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from mammocad.core.errors import UserError

if TYPE_CHECKING:
    from mlflow import MlflowClient

SQLITE = "sqlite:///"
ARTIFACT_ROOT_TAG = "mammocad.artifact_root"
CHAMPION, CHALLENGER = "champion", "challenger"
ABSOLUTE_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
    ("experiment_tags", "value"),
)


def registered_name(model: str) -> str:
    return f"mammocad-{model}"


@dataclass(frozen=True)
class Store:
    uri: str
    home: Path
    """The folder of a SQLite store, else the study's."""
    database: Path | None
    """The file of a SQLite store."""

    @property
    def artifact_root(self) -> Path:
        return self.home / "mlruns"

    @property
    def exists(self) -> bool:
        return self.database is None or self.database.is_file()

    @cached_property
    def client(self) -> "MlflowClient":
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
        os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
        os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "WARNING")
        from mlflow import MlflowClient

        if self.database and not self.exists:
            # MLflow can never again open a store whose tables it was stopped from making, so they are made aside.
            with self._lock(), tempfile.TemporaryDirectory(dir=self.artifact_root) as folder, self.explained():
                if not self.exists:
                    draft = Path(folder, self.database.name)
                    MlflowClient(_sqlite_uri(draft)).search_experiments()
                    draft.rename(self.database)
        return MlflowClient(self.uri, os.environ.get("MLFLOW_REGISTRY_URI") or self.uri)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn a failure of the store into one line. The URI is left out, since it may hold a password."""
        from mlflow.exceptions import MlflowException
        from sqlalchemy.exc import DBAPIError

        try:
            yield
        except (MlflowException, DBAPIError) as error:
            cause = str(error).strip().splitlines()[0]
            raise UserError(f"{self.database or 'MLFLOW_TRACKING_URI'}: {cause}") from error

    @contextmanager
    def locked(self) -> Iterator["MlflowClient"]:
        """The client, for one writer at a time. The lock ends with its process, so a kill leaves none behind."""
        client = self.client
        with self._lock(), self.explained():
            yield client

    def _lock(self) -> AbstractContextManager[object]:
        from filelock import FileLock

        self.artifact_root.mkdir(parents=True, exist_ok=True)
        return FileLock(self.artifact_root / "registry.lock", is_singleton=True)

    def query(self, statement: str, *values: object) -> list[tuple[str, ...]]:
        """Rows from a SQLite store, read without MLflow; none if it has no such table yet."""
        if self.database is None or not self.exists:
            return []
        with self._connection(self.database) as connection:
            if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'registered_model_aliases'").fetchall():
                return []
            return connection.execute(statement, values).fetchall()

    def follow_move(self) -> None:
        """MLflow stores absolute paths. Point them here if the study has been moved or copied."""
        here = self.artifact_root.as_uri()
        stale = self.query("SELECT value FROM experiment_tags WHERE key = ? AND value != ?", ARTIFACT_ROOT_TAG, here)
        if self.database is None or not stale:
            return
        with self._connection(self.database) as connection, connection:
            for (old,) in set(stale):
                for table, column in ABSOLUTE_PATH_COLUMNS:
                    connection.execute(
                        f"UPDATE {table} SET {column} = :here || substr({column}, length(:old) + 1) "
                        f"WHERE instr({column} || '/', :old || '/') = 1",
                        {"here": here, "old": old},
                    )

    @staticmethod
    @contextmanager
    def _connection(database: Path) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(database, timeout=60)) as connection:
                yield connection
        except sqlite3.Error as error:
            raise UserError(f"{database}: cannot use this MLflow store: {error}") from error


def study_root() -> Path:
    """The nearest folder, from the current one up, with a study's settings or store; else the current one."""
    here = Path.cwd()
    marked = (
        folder for folder in (here, *here.parents) for name in ("params.yaml", "mlflow.db") if (folder / name).is_file()
    )
    return next(marked, here)


def open_store(root: Path) -> Store:
    """MLFLOW_TRACKING_URI, else the study's mlflow.db."""
    study = _lasting_root(root.resolve())
    uri = os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}mlflow.db"
    if not uri.startswith(SQLITE):
        return Store(uri, study, None)
    database = (study / unquote(uri.removeprefix(SQLITE).partition("?")[0])).resolve()
    store = Store(_sqlite_uri(database), database.parent, database)
    store.follow_move()
    return store


def _sqlite_uri(database: Path) -> str:
    return SQLITE + database.as_posix().replace("%", "%25").replace("?", "%3F")


def _lasting_root(root: Path) -> Path:
    """A queued DVC experiment runs in a copy under the study's .dvc folder, which is deleted afterwards."""
    study = Path(os.environ.get("DVC_ROOT", root)).resolve()
    return study if root.is_relative_to(study / ".dvc") else root
