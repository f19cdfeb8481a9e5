"""From a logged model's address to a folder on this machine."""

import atexit
import shutil
import tempfile
from contextlib import nullcontext
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from mammocad.core.storage import digest
from mammocad.registry.store import Store
from mammocad.scoring.bundle import MANIFEST, LoggedModel


def local_folder(source: str) -> Path | None:
    """Where this address lies, if that is on this machine."""
    if source.startswith("file:"):
        return Path(url2pathname(urlparse(source).path))
    return Path(source).resolve() if Path(source).is_dir() or Path(source).is_absolute() else None


def holds_model(folder: Path | None) -> bool:
    """Whether a logged model's files are there."""
    return folder is not None and (LoggedModel(folder).files / MANIFEST).is_file()


def fetch(store: Store, source: str, *, edition: str = "", refresh: bool = False) -> LoggedModel:
    """A local model is used where it lies. Another is downloaded once an `edition`, and keeps its compiled kernels."""
    if local := local_folder(source):
        return LoggedModel(local)
    downloads = store.artifact_root / "downloads" if store.writable else _until_exit()
    folder = downloads / digest(store.uri, source, edition)
    with store.locked() if store.writable else nullcontext(store.client), store.explained():
        from mlflow.artifacts import download_artifacts

        if refresh or not folder.is_dir():
            downloads.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=downloads) as scratch:
                whole = download_artifacts(source, dst_path=f"{scratch}/new", tracking_uri=store.uri)
                if folder.is_dir():
                    folder.rename(Path(scratch, "old"))
                Path(whole).rename(folder)
    return LoggedModel(folder)


def _until_exit() -> Path:
    """A folder that lasts as long as this process."""
    folder = tempfile.mkdtemp(prefix="mammocad-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
