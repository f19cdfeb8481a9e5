import shutil

import pytest
from support.cascade import small_cascade
from support.registry import SmallStudy

from mammocad.registry.store import open_store


@pytest.fixture(scope="package", autouse=True)
def own_store():
    with pytest.MonkeyPatch.context() as patch:
        for name in ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI", "MLFLOW_RUN_ID", "DVC_ROOT"):
            patch.delenv(name, raising=False)
        patch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
        patch.setenv("MAMMOCAD_JOBS", "1")
        yield


@pytest.fixture(scope="package")
def trained(tmp_path_factory, own_store):
    return small_cascade(tmp_path_factory.mktemp("trained"))


@pytest.fixture(scope="package")
def empty_database(tmp_path_factory, own_store):
    """Making MLflow's tables takes seconds, so it is done once."""
    store = open_store(tmp_path_factory.mktemp("store"))
    store.client.search_registered_models()
    return store.database


@pytest.fixture
def study(tmp_path, trained, empty_database, monkeypatch):
    """The current folder, with nothing registered."""
    made = SmallStudy.make(tmp_path / "étude 100% sûre", trained.weights, empty_database)
    monkeypatch.chdir(made.root)
    return made


@pytest.fixture
def phantom_study(study, trained):
    """With the four patients in data/, and the cascade as champion."""
    shutil.copytree(trained.data, study.root / "data")
    study.register(trained.outcomes[:8])
    return study
