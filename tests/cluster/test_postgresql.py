import shutil
from concurrent.futures import ThreadPoolExecutor

import optuna
import pytest
from mlflow import MlflowClient
from support.registry import cli, mlflow_on_loopback
from support.servers import LOOPBACK, postgres_programs, postgres_server

from mammocad.core.settings.tune import Dimension
from mammocad.experiments.tuning.search import SearchPlan, open_storage, run_search

pytestmark = pytest.mark.skipif(not postgres_programs(), reason="needs PostgreSQL, which .ci/packages installs")


@pytest.fixture(scope="module")
def postgres():
    with postgres_server("optuna", "shared", "mlflow") as url:
        yield url


def test_workers_tune_and_register_as_they_did_on_sqlite(phantom_study, study_copy, postgres, tmp_path, monkeypatch):
    root = study_copy.root
    shutil.rmtree(root / "work" / "scratch")
    for name in ("mlflow.db", "work/tuning/cascade.json"):
        (root / name).unlink()
    monkeypatch.chdir(root)
    command = f"server --backend-store-uri {postgres}/mlflow --workers 1"
    image = min((root / "data" / "phantom" / "images").iterdir())

    with mlflow_on_loopback(command, tmp_path, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false") as (_, url):
        variables = {"MAMMOCAD_OPTUNA_STORAGE": f"{postgres}/optuna", "MLFLOW_TRACKING_URI": url, "NO_PROXY": LOOPBACK}
        with monkeypatch.context() as shared:
            for name, value in variables.items():
                shared.setenv(name, value)
            study_copy.run("mammocad", "tune", "cascade", MAMMOCAD_JOBS="2")
            study_copy.set("models", ["cascade"])
            assert cli("stage", "register").exit_code == 0
            answer = cli("score", "--model", "cascade", image, "--json").stdout

    assert study_copy.json("work/tuning/cascade.json") == phantom_study.json("work/tuning/cascade.json")
    assert len(optuna.get_all_study_names(f"{postgres}/optuna")) == 3
    assert [model.name for model in MlflowClient(f"{postgres}/mlflow").search_registered_models()] == [
        "mammocad-cascade"
    ]
    assert not (root / "mlflow.db").exists()
    monkeypatch.chdir(phantom_study.root)
    assert answer == cli("score", image, "--json", "--model", "cascade").stdout != ""


def test_two_workers_share_one_search(postgres):
    url, plan = f"{postgres}/shared", SearchPlan({"x": Dimension(low=0.0, high=1.0)}, trials=12, steps=1, seed=0)
    optuna.create_study(storage=open_storage(url), study_name="search", direction="maximize")
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda _: run_search(url, "search", plan, lambda x: [x.get("x", 0.5)]), range(2)))
    assert [len(trials) for trials in results] == [12, 12]
    assert len(optuna.load_study(study_name="search", storage=url).trials) <= 13
