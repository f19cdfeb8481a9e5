"""Logging a trained model's run and adding it to the registry."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

from mammocad.core.storage import read_json
from mammocad.experiments.card import CARD, ModelCard
from mammocad.metrics.calibration import Calibration
from mammocad.registry.bundle import SYNTHETIC_WARNING, Manifest
from mammocad.registry.catalogue import CONTENT_TAG, Entry, Event, Version, crown, now, read_entry, record_verdict
from mammocad.registry.packaging import describe, save_pyfunc
from mammocad.registry.store import CHALLENGER, CHAMPION, Store, open_store, registered_name
from mammocad.registry.tracking import COMMIT_TAG, DESCRIPTION_TAG, MODELS, Metrics, Run, git_commit, logged_run

DISCLAIMER = "Research software, not a medical device."
SUMMARIES = {
    "cascade": "Finds masses by morphological sifting, superpixels and a cascade of SVM ensembles.",
    "curriculum": "Scores whole images with two Wide ResNets that first learn lesions from patches.",
    "dense": "Outlines masses and calcifications and scores images with a fully convolutional network.",
}


@dataclass(frozen=True, slots=True)
class Registered:
    name: str
    version: int
    content_hash: str
    is_new: bool
    is_champion: bool

    def __str__(self) -> str:
        state = "registered" if self.is_new else "was already registered"
        return f"{self.name} version {self.version} {state}, and is {CHAMPION if self.is_champion else CHALLENGER}"


def register(
    root: Path, model_folder: Path, metrics: Metrics, calibration: Calibration, *, artifacts: Sequence[Path] = ()
) -> Registered:
    """Make this model the challenger, logging it only if no version has the same content.

    It also becomes champion if there is none, or if it is the first to have learnt from real data.
    """
    store = open_store(root)
    card = read_json(model_folder / CARD, ModelCard)
    manifest = describe(model_folder, card, metrics, calibration)
    name = registered_name(card.model)
    with store.locked() as client:
        if (entry := read_entry(store, card.model)) is None:
            client.create_registered_model(name, description=f"{SUMMARIES[card.model]} {DISCLAIMER}")
            entry = Entry(card.model, {}, {}, {})
        same = (row for row in entry.versions.values() if row.tags[CONTENT_TAG] == manifest.content_hash)
        if (version := next((row for row in same if _has_files(store, row)), None)) is None:
            tags, description = _tags(root, card, manifest), _description(card, metrics)
            run_tags = tags | {COMMIT_TAG: tags["commit"], DESCRIPTION_TAG: description}
            with logged_run(store, MODELS, card.model, run_tags) as run, tempfile.TemporaryDirectory() as scratch:
                _log_training(run, card, metrics, calibration, artifacts)
                saved = save_pyfunc(model_folder, manifest, calibration, Path(scratch))
                client.log_artifacts(run.id, str(saved), "model")
            tags |= {"verdict": "not gated"}
            source = f"{run.artifact_uri}/model"
            created = client.create_model_version(name, source, run.id, tags, description=description)
            version = Version(card.model, int(created.version), run.id, tags)
            client.update_run(run.id, name=f"{card.model} v{version.number}, {tags['datasets']}")
        client.set_registered_model_alias(name, CHALLENGER, str(version.number))
        is_champion = _crown_if_first(store, entry, version)
    return Registered(name, version.number, manifest.content_hash, version.number not in entry.versions, is_champion)


def _has_files(store: Store, version: Version) -> bool:
    """Deleting mlruns/, or `mlflow gc`, leaves versions in the registry with nothing behind them."""
    from mlflow.exceptions import MlflowException

    try:
        return bool(store.client.list_artifacts(version.run_id, "model"))
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise
        return False


def _crown_if_first(store: Store, entry: Entry, version: Version) -> bool:
    champion = entry.aliased(CHAMPION)
    if champion is not None and (version.synthetic or not champion.synthetic):
        return champion.number == version.number
    reason = "first version" if champion is None else "first version trained on real data"
    record_verdict(store, version, reason)
    crown(store, entry, Event("first", version.number, now(), reason))
    return True


def _tags(root: Path, card: ModelCard, manifest: Manifest) -> dict[str, str]:
    return {
        "model": card.model,
        "datasets": " + ".join(dataset.name for dataset in card.datasets),
        "synthetic": json.dumps(card.synthetic),
        "commit": git_commit(root),
        "data_hash": card.data_hash,
        CONTENT_TAG: manifest.content_hash,
    }


def _description(card: ModelCard, metrics: Metrics) -> str:
    headlines = [
        f"- {dataset}: `{name}` {values[name]:.3f} ({values[f'{name}_low']:.3f} to {values[f'{name}_high']:.3f})"
        for dataset, values in metrics.items()
        for name in ("breast_auc", "tpr_mean")
        if f"{name}_low" in values
    ]
    warning = [SYNTHETIC_WARNING] if card.synthetic else []
    method = f"Measured on unseen patients ({card.split}), with 95% intervals:"
    return "\n\n".join([*warning, method, "\n".join(headlines), *card.notes, DISCLAIMER])


def _log_training(
    run: Run, card: ModelCard, metrics: Metrics, calibration: Calibration, artifacts: Sequence[Path]
) -> None:
    run.log_settings({"prepare": card.prepare.model_dump(mode="json")} | card.settings)
    run.log_datasets(card.datasets, card.data_hash)
    run.log_metrics(metrics)
    run.log_points(
        replace(point, name=f"training/{fit}/{point.name}") for fit, points in card.curves.items() for point in points
    )
    run.client.log_dict(run.id, TypeAdapter(Calibration).dump_python(calibration, mode="json"), "calibration.json")
    for path in artifacts:
        if path.is_dir():
            run.client.log_artifacts(run.id, str(path), path.name)
        else:
            run.client.log_artifact(run.id, str(path))
