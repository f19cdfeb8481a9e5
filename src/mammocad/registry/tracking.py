"""MLflow runs: one for each trained model, search, trial and outside evaluation.

Runs are made through the client and never resumed, so the MLFLOW_RUN_ID that `mlflow run` exports is only noted.
"""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import JsonValue

from mammocad.core.model import CurvePoint
from mammocad.core.records import DatasetInfo
from mammocad.experiments.card import Trial
from mammocad.registry.store import Store, open_store
from mammocad.registry.tables import ARTIFACT_ROOT_TAG, REGISTRY

if TYPE_CHECKING:
    from mlflow import MlflowClient

Metrics = Mapping[str, Mapping[str, float]]
"""By data set, then by metric."""

MODELS, TUNING, EVALUATIONS = "mammocad models", "mammocad tuning", "mammocad evaluations"
DESCRIPTIONS = {
    MODELS: "One run for each registered version. Metrics are out of fold, named DATA SET/METRIC, with 95% intervals.",
    TUNING: "One run for each search, with its trials nested inside. The objective is measured on training patients.",
    EVALUATIONS: "Registered models on data sets that they never trained on.",
}
DESCRIPTION_TAG, COMMIT_TAG = "mlflow.note.content", "mlflow.source.git.commit"


@dataclass(frozen=True, slots=True)
class Run:
    """An open MLflow run."""

    client: "MlflowClient"
    id: str
    artifact_uri: str

    def log_settings(self, settings: Mapping[str, JsonValue]) -> None:
        """Log nested settings under dotted keys."""
        from mlflow.entities import Param

        self.client.log_batch(self.id, params=[Param(key, value) for key, value in _flattened(settings)])

    def log_datasets(self, datasets: Iterable[DatasetInfo], data_hash: str) -> None:
        """Log the data sets as the run's inputs."""
        from mlflow.entities import Dataset, DatasetInput

        described = (Dataset(info.name, data_hash, "code", json.dumps({"tags": asdict(info)})) for info in datasets)
        self.client.log_inputs(self.id, [DatasetInput(dataset, []) for dataset in described])

    def log_points(self, points: Iterable[CurvePoint]) -> None:
        """Log each point as a metric at its step."""
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        self.client.log_batch(self.id, metrics=[Metric(point.name, point.value, now, point.step) for point in points])

    def log_metrics(self, metrics: Metrics) -> None:
        """Log each value as `DATA SET/METRIC`."""
        self.log_points(
            CurvePoint(f"{dataset}/{name}", 0, value)
            for dataset, values in metrics.items()
            for name, value in values.items()
        )


def _flattened(settings: Mapping[str, JsonValue], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value)


def git_commit(root: Path) -> str:
    """HEAD, with "-dirty" if tracked files differ from it. The lock file, reports and registry are only results."""

    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True).stdout.strip()

    commit = git("rev-parse", "--verify", "--quiet", "HEAD")
    results = (f":!{path}" for path in ("dvc.lock", "reports", REGISTRY))
    changed = git("status", "--porcelain", "--untracked-files=no", "--", ".", *results)
    return f"{commit}-dirty" if commit and changed else commit or "none"


def _experiment_id(store: Store, name: str) -> str:
    if (experiment := store.client.get_experiment_by_name(name)) is None:
        with store.locked() as client:
            if (experiment := client.get_experiment_by_name(name)) is None:
                tags = {DESCRIPTION_TAG: DESCRIPTIONS[name], "mlflow.experimentKind": "custom_model_development"}
                if store.database is None:
                    return client.create_experiment(name, tags=tags)
                root = store.artifact_root.as_uri()
                return client.create_experiment(name, f"{root}/{name.split()[-1]}", tags | {ARTIFACT_ROOT_TAG: root})
    if experiment.lifecycle_stage == "deleted":
        store.client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id


@contextmanager
def logged_run(store: Store, experiment: str, name: str, tags: Mapping[str, str]) -> Iterator[Run]:
    """A new run, which is marked finished only if the block is."""
    if store.database:
        store.require_writable()
    client = store.client
    inherited = {"mlflow_project_run": "MLFLOW_RUN_ID", "dvc_experiment": "DVC_EXP_NAME"}
    origin = {tag: os.environ[variable] for tag, variable in inherited.items() if variable in os.environ}
    with store.explained():
        all_tags = {"mlflow.source.name": "mammocad", **origin, **tags}
        info = client.create_run(_experiment_id(store, experiment), tags=all_tags, run_name=name).info
        status = "FAILED"
        try:
            yield Run(client, info.run_id, info.artifact_uri)
            status = "FINISHED"
        finally:
            client.set_terminated(info.run_id, status)


@contextmanager
def trial_logger(root: Path, model: str, search: str) -> Iterator[Callable[[Trial], None]]:
    """Yield a function that logs a trial as a run nested in this search's. A search with no new trial logs nothing."""
    store = open_store(root)
    tags = {"model": model, "search": search}
    with ExitStack() as stack:

        @cache
        def parent() -> Run:
            commit = {COMMIT_TAG: git_commit(root)}
            return stack.enter_context(logged_run(store, TUNING, f"{model} search, {search}", tags | commit))

        def log(trial: Trial) -> None:
            state = "pruned" if trial.value is None else "complete"
            nested = tags | {"mlflow.parentRunId": parent().id, "state": state}
            with logged_run(store, TUNING, f"trial {trial.number}", nested) as run:
                run.log_settings(trial.settings)
                measured = {"objective": trial.value, "seconds": trial.seconds}
                run.log_points(CurvePoint(name, 0, value) for name, value in measured.items() if value is not None)
                if trial.value is not None:
                    parent().log_points([CurvePoint("objective", trial.number, trial.value)])

        yield log
