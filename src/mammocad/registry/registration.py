"""Logging a trained model's run and adding it to the registry."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from pydantic import TypeAdapter

from mammocad.core.storage import read_json, write_json
from mammocad.experiments.card import CARD, ModelCard
from mammocad.metrics.calibration import Calibration
from mammocad.registry.calibrated import CalibratedModel
from mammocad.registry.downloads import fetch, holds_model, local_folder
from mammocad.registry.journal.file import Journal
from mammocad.registry.journal.restoring import replace_metrics, run_name
from mammocad.registry.journal.sharing import copy_model
from mammocad.registry.model_registry import (
    CURVES_PREFIX,
    DISCLAIMER,
    create_registered,
    headline_list,
    read_registered,
)
from mammocad.registry.packaging.saving import describe, save_pyfunc
from mammocad.registry.registered_model import CONTENT_TAG, VERDICT_TAG, Version
from mammocad.registry.store import CHALLENGER, Store, registered_name
from mammocad.registry.tracking import COMMIT_TAG, DESCRIPTION_TAG, MODELS, Metrics, Run, git_commit, logged_run
from mammocad.scoring.bundle import BUNDLE, MANIFEST, SYNTHETIC_WARNING, Manifest


@dataclass(frozen=True)
class TrainedModel:
    """A model's folder, with what the pipeline made from it."""

    folder: Path
    metrics: Metrics
    calibration: Calibration
    artifacts: Sequence[Path] = ()
    """Files and folders to log with its run."""

    @cached_property
    def card(self) -> ModelCard:
        return read_json(self.folder / CARD, ModelCard)

    @cached_property
    def manifest(self) -> Manifest:
        return describe(self.folder, self.card, self.metrics, self.calibration)

    def save(self, scratch: Path) -> Path:
        """Write the model under `scratch`, and return its folder."""
        return save_pyfunc(self.folder, self.manifest, self.calibration, scratch)


Registrable = TrainedModel | CalibratedModel


def register(store: Store, root: Path, trained: Registrable) -> tuple[Version, bool]:
    """Make this model the challenger, inside `changing_registry`. `root` is the folder whose commit made it.

    Returns its version, and whether that is new. A version with the same content is kept, and brought up to date.
    """
    model = trained.card.model
    registered = read_registered(store, model) or create_registered(store, model, trained.manifest.family)
    twins = [twin for twin in registered.versions.values() if twin.tags[CONTENT_TAG] == trained.manifest.content_hash]
    if twins:
        # Two clones may each have registered it. Moving the alias between such twins would only disturb git.
        version = next((twin for twin in twins if twin == registered.aliased(CHALLENGER)), twins[0])
        _refresh(store, version, trained)
    else:
        version = _log(store, root, trained)
    store.client.set_registered_model_alias(registered_name(model), CHALLENGER, str(version.number))
    return replace(version, metrics=trained.manifest.metrics), not twins


def _log(store: Store, root: Path, trained: Registrable) -> Version:
    card, tags, description = trained.card, _tags(root, trained), _description(trained)
    run_tags = tags | {COMMIT_TAG: tags["commit"], DESCRIPTION_TAG: description}
    with logged_run(store, MODELS, card.model, run_tags) as run, tempfile.TemporaryDirectory() as scratch:
        _log_training(run, trained)
        saved = trained.save(Path(scratch))
        store.client.log_artifacts(run.id, str(saved), "model")
    name, tags, source = registered_name(card.model), tags | {VERDICT_TAG: "not gated"}, f"{run.artifact_uri}/model"
    created = store.client.create_model_version(name, source, run.id, tags, description=description)
    version = Version(card.model, int(created.version), run.id, tags, {}, {})
    store.client.update_run(run.id, name=run_name(version))
    return version


def _refresh(store: Store, version: Version, trained: Registrable) -> None:
    """Give a version back the files that it has lost, and the metrics that other `evaluate` settings have changed."""
    client, has_files = store.client, _has_files(store, version)
    if has_files and version.metrics == trained.manifest.metrics:
        return
    folder, source = Journal.read(store.study, version.model).folder(version), local_folder(version.source)
    with tempfile.TemporaryDirectory() as scratch:
        if has_files:
            saved = Path(scratch, "model")
            copy_model(fetch(store, version.source).folder, saved)
            write_json(saved / "artifacts" / BUNDLE / MANIFEST, trained.manifest, Manifest)
        else:
            saved = trained.save(Path(scratch))
        if source != folder:
            client.log_artifacts(version.run_id, str(saved), "model")
        copy_model(saved, folder)
    description = _description(trained)
    client.update_model_version(registered_name(version.model), str(version.number), description)
    client.set_tag(version.run_id, DESCRIPTION_TAG, description)
    _log_files(Run(client, version.run_id, ""), trained)
    replace_metrics(store, version, trained.metrics)


def _has_files(store: Store, version: Version) -> bool:
    """`git clean` and `mlflow gc` leave versions in the registry with nothing behind them."""
    from mlflow.exceptions import MlflowException

    if folder := local_folder(version.source):
        return holds_model(folder)
    try:
        return bool(store.client.list_artifacts(version.run_id, "model"))
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return False


def _tags(root: Path, trained: Registrable) -> dict[str, str]:
    card = trained.card
    return {
        "model": card.model,
        "family": trained.manifest.family,
        "datasets": " + ".join(dataset.name for dataset in card.datasets),
        "synthetic": json.dumps(card.synthetic),
        "commit": git_commit(root),
        "data_hash": card.data_hash,
        CONTENT_TAG: trained.manifest.content_hash,
    }


def _description(trained: Registrable) -> str:
    card = trained.card
    warning = [SYNTHETIC_WARNING] if card.synthetic else []
    method = f"Measured on unseen patients ({card.split}), with 95% intervals:"
    return "\n\n".join([*warning, method, headline_list(trained.metrics), *card.notes, DISCLAIMER])


def _log_training(run: Run, trained: Registrable) -> None:
    card = trained.card
    run.log_settings({"prepare": card.prepare.model_dump(mode="json")} | card.settings)
    run.log_datasets(card.datasets, card.data_hash)
    run.log_metrics(trained.metrics)
    for fit, points in card.curves.items():
        run.log_points(replace(point, name=f"{CURVES_PREFIX}{fit}/{point.name}") for point in points)
    _log_files(run, trained)


def _log_files(run: Run, trained: Registrable) -> None:
    calibration = TypeAdapter(Calibration).dump_python(trained.calibration, mode="json")
    run.client.log_dict(run.id, calibration, "calibration.json")
    for path in trained.artifacts:
        if path.is_dir():
            run.client.log_artifacts(run.id, str(path), path.name)
        else:
            run.client.log_artifact(run.id, str(path))
