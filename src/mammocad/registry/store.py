"""Where a study's MLflow store is. MLflow takes seconds to import, so only `Store.client` does that."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from mammocad.core.errors import UserError
from mammocad.core.study_folder import STORE_FILE
from mammocad.core.study_folder import study_root as study_root
from mammocad.registry.tables import ARTIFACTS, follow_move

if TYPE_CHECKING:
    from mlflow import MlflowClient

SQLITE = "sqlite:///"
CHAMPION, CHALLENGER = "champion", "challenger"


def registered_name(model: str) -> str:
    """The model's name in MLflow."""
    return f"mammocad-{model}"


@dataclass(frozen=True)
class Store:
    """The MLflow store that a study uses. `open_store` makes one."""

    uri: str
    study: Path
    database: Path | None
    """The file of a SQLite store."""

    @property
    def home(self) -> Path:
        """The folder of a SQLite store, else the study's."""
        return self.study if self.database is None else self.database.parent

    @property
    def artifact_root(self) -> Path:
        return self.home / ARTIFACTS

    @property
    def local_registry(self) -> Path | None:
        """The SQLite file that holds the registered models, if one does."""
        return None if os.environ.get("MLFLOW_REGISTRY_URI") not in (None, "", self.uri) else self.database

    @property
    def is_shared(self) -> bool:
        """Whether it is any but the study's own mlflow.db, so that other studies may be using it too."""
        return self.local_registry != (self.study / STORE_FILE).resolve()

    @property
    def writable(self) -> bool:
        paths = (self.home, self.database, self.artifact_root)
        return all(os.access(path, os.W_OK) for path in paths if path and path.exists())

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
        self.require_writable()
        client = self.client
        with self._lock(), self.explained():
            yield client

    def require_writable(self) -> None:
        """Raise `UserError` on read-only storage."""
        if not self.writable:
            raise UserError(f"{self.home} is read-only, and this command must write to its registry")

    def _lock(self) -> AbstractContextManager[object]:
        from filelock import FileLock

        self.require_writable()
        self.artifact_root.mkdir(parents=True, exist_ok=True)
        return FileLock(self.artifact_root / "registry.lock", is_singleton=True)


def open_store(root: Path) -> Store:
    """MLFLOW_TRACKING_URI, else the study's mlflow.db."""
    study = _lasting_root(root.resolve())
    uri = os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}{STORE_FILE}"
    if not uri.startswith(SQLITE):
        return Store(uri, study, None)
    database = (study / unquote(uri.removeprefix(SQLITE).partition("?")[0])).resolve()
    store = Store(_sqlite_uri(database), study, database)
    if store.writable:
        follow_move(database)
    return store


def _sqlite_uri(database: Path) -> str:
    return SQLITE + database.as_posix().replace("%", "%25").replace("?", "%3F")


def _lasting_root(root: Path) -> Path:
    """A queued DVC experiment runs in a copy under the study's .dvc folder, which is deleted afterwards."""
    study = Path(os.environ.get("DVC_ROOT", root)).resolve()
    return study if root.is_relative_to(study / ".dvc") else root
