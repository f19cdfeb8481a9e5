import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock
from support.studies import SMALL, StudyFolder

# Tests must neither report to anyone nor write to a store that the developer's shell points at.
os.environ.update(DVC_NO_ANALYTICS="1", MLFLOW_DISABLE_TELEMETRY="true")
SERVICES = ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "MAMMOCAD_OPTUNA_STORAGE", "MAMMOCAD_DASK_SCHEDULER")
for variable in (*SERVICES, "MLFLOW_RUN_ID", "DVC_ROOT"):
    os.environ.pop(variable, None)
# The suite's own processes fill the cores, and on a few small images starting workers takes longer than their work.
os.environ.update(MAMMOCAD_JOBS="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
# Hundreds of commands start, some with another HOME. They share what Python, Numba and Matplotlib have compiled.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
os.environ.setdefault("XDG_CACHE_HOME", str(Path.home() / ".cache"))


@pytest.fixture(scope="session")
def for_all_workers(tmp_path_factory, worker_id):
    base = tmp_path_factory.getbasetemp()
    return base if worker_id == "master" else base.parent


@pytest.fixture(scope="session")
def empty_database(for_all_workers):
    """Making MLflow's tables takes seconds, so it is done once."""
    from mammocad.registry.store import open_store

    with FileLock(for_all_workers / "store.lock"):
        store = open_store(for_all_workers / "store")
        store.client.search_registered_models()
    return store.database


@pytest.fixture
def with_store(empty_database):
    """A function that gives a new study MLflow's empty tables."""

    def give(study):
        shutil.copyfile(empty_database, study.root / "mlflow.db")
        return study

    return give


@pytest.fixture(scope="session")
def phantom_study(for_all_workers):
    """A small study of all three models after `dvc repro`, built once for all workers. Change only copies of it."""
    study, log = StudyFolder(for_all_workers / "première étude"), for_all_workers / "repro.log"
    with FileLock(for_all_workers / "study.lock"):
        if not log.exists():
            StudyFolder.create(study.root, SMALL)
            study.run("mammocad", "demo", "--patients", "10")
            log.write_text(study.run("dvc", "repro"), encoding="utf-8")
            study.commit()
    return study


@pytest.fixture
def one_worker(monkeypatch):
    monkeypatch.setenv("MAMMOCAD_JOBS", "1")


@pytest.fixture
def study_copy(phantom_study, tmp_path):
    return phantom_study.copy_to(tmp_path / "moved study")
