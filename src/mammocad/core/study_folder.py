"""Finding the study that a command is run in."""

from pathlib import Path

PARAMS_FILE, STAGES_FILE, STORE_FILE = "params.yaml", "dvc.yaml", "mlflow.db"


def study_root(start: Path | None = None) -> Path:
    """The nearest study at or above `start`, by default the current folder.

    Outside any study it is the nearest folder with just settings or an MLflow store, and failing that `start` itself.
    """
    here = (start or Path.cwd()).resolve()
    folders = (here, *here.parents)
    partial = (folder for folder in folders if (folder / PARAMS_FILE).is_file() or (folder / STORE_FILE).is_file())
    return next(filter(is_study, folders), None) or next(partial, here)


def is_study(folder: Path) -> bool:
    """Whether the folder has a study's stages and settings."""
    return (folder / STAGES_FILE).is_file() and (folder / PARAMS_FILE).is_file()
