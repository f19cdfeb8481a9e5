import shutil
from types import SimpleNamespace

import pytest
from support.registry import SmallStudy

from mammocad.core.records import Outcome
from mammocad.core.settings.prepare import PrepareSettings
from mammocad.datasets.phantoms.cohort import write_phantoms
from mammocad.imaging.store import prepare_samples
from mammocad.models.cascade.candidates.cache import build_candidates
from mammocad.models.cascade.settings import CandidateSettings, CascadeSettings
from mammocad.models.cascade.training import CascadeTrainer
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
    """A cascade that learnt from the first two of four phantom patients, and its predictions for all four."""
    folder = tmp_path_factory.mktemp("trained")
    dataset = write_phantoms(folder / "data", patients=4)
    samples = prepare_samples(dataset.cases, folder / "data", folder / "prepared", PrepareSettings())
    build_candidates(samples, CandidateSettings(), folder / "candidates")
    trainer = CascadeTrainer(CandidateSettings(), CascadeSettings(), folder / "candidates")
    model = trainer.fit(samples[:8], seed=0).model
    model.save(folder / "weights")
    return SimpleNamespace(
        data=folder / "data",
        weights=folder / "weights",
        files=[dataset.root / sample.case.path for sample in samples],
        outcomes=[Outcome(row.case, trainer.predict(model, row), row.acquisition.pixel_mm) for row in samples],
    )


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
