import os

import pytest
from filelock import FileLock
from support.studies import SMALL, StudyFolder

# Tests must neither report to anyone nor write to a store that the developer's shell points at.
os.environ.update(DVC_NO_ANALYTICS="1", MLFLOW_DISABLE_TELEMETRY="true")
SERVICES = ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "MAMMOCAD_OPTUNA_STORAGE", "MAMMOCAD_DASK_SCHEDULER")
for variable in (*SERVICES, "MLFLOW_RUN_ID"):
    os.environ.pop(variable, None)


@pytest.fixture(scope="session")
def phantom_study(tmp_path_factory, worker_id):
    """A small study of all three models after `dvc repro`, built once for all workers. Change only copies of it."""
    base = tmp_path_factory.getbasetemp()
    shared = base if worker_id == "master" else base.parent
    study, log = StudyFolder(shared / "première étude"), shared / "repro.log"
    with FileLock(shared / "study.lock"):
        if not log.exists():
            StudyFolder.create(study.root, SMALL)
            study.run("mammocad", "demo", "--patients", "10")
            log.write_text(study.run("dvc", "repro"), encoding="utf-8")
            study.commit()
    return study


@pytest.fixture
def one_worker(monkeypatch):
    """On a few small images, starting workers takes longer than their work."""
    monkeypatch.setenv("MAMMOCAD_JOBS", "1")


@pytest.fixture
def study_copy(phantom_study, tmp_path):
    return phantom_study.copy_to(tmp_path / "moved study")
