"""Making MLflow's registered model say what the study's journal says."""

import json
import math
from dataclasses import replace

from mammocad.core.errors import UserError
from mammocad.core.storage import atomic
from mammocad.registry.downloads import holds_model, local_folder
from mammocad.registry.journal.file import Journal
from mammocad.registry.model_registry import DISCLAIMER, add_history, create_registered, headline_list
from mammocad.registry.registered_model import ID_TAG, RegisteredModel, Version
from mammocad.registry.store import CHAMPION, Store, registered_name
from mammocad.registry.tracking import COMMIT_TAG, MODELS, Metrics, Run, logged_run
from mammocad.scoring.bundle import MANIFEST, SYNTHETIC_WARNING, LoggedModel


def restore(store: Store, journal: Journal, before: RegisteredModel | None) -> None:
    """Replace `before`, the model as MLflow has it now; the caller holds the lock. No run and no file is deleted.

    MLflow numbers versions itself, counting from 1, so the only way to give it the journal's numbers is to start again.
    """
    client, name, registered = store.client, registered_name(journal.model), journal.registered
    champion = registered.aliased(CHAMPION)
    if store.is_shared and champion and not holds_model(journal.folder(champion)):
        raise UserError(f"{journal.folder(champion)}: the champion is not here to be copied to MLflow; run `dvc pull`")
    known = _logged_versions(store, journal.model)
    known |= {version.id: version for version in before.versions.values() if version.metrics} if before else {}
    versions = {
        number: _placed(store, journal, version, known.get(version.id))
        for number, version in registered.versions.items()
    }
    if before is not None:
        client.delete_registered_model(name)
    family = next(
        (version.tags["family"] for version in versions.values() if version.tags.get("family")), journal.model
    )
    empty = create_registered(store, journal.model, family)
    for number in range(1, max(journal.numbers.values()) + 1):
        if version := versions.get(number):
            client.create_model_version(
                name, version.source, version.run_id, version.tags, description=version.description
            )
        else:
            client.delete_model_version(name, client.create_model_version(name, "deleted").version)
    for alias, number in registered.aliases.items():
        client.set_registered_model_alias(name, alias, str(number))
    add_history(store, empty, *registered.history)


def _logged_versions(store: Store, model: str) -> dict[str, Version]:
    """By id, the models whose runs are here, registered or not. A checkout may have hidden them for a while."""
    if store.is_shared or (experiment := store.client.get_experiment_by_name(MODELS)) is None:
        return {}
    runs = store.client.search_runs([experiment.experiment_id], f"tags.model = '{model}' AND status = 'FINISHED'")
    return {
        run.data.tags.get(ID_TAG, run.info.run_id): Version(
            model, 0, run.info.run_id, {}, {}, {}, f"{run.info.artifact_uri}/model"
        )
        for run in runs
    }


def _placed(store: Store, journal: Journal, version: Version, known: Version | None) -> Version:
    """The recorded version with a run in this store, and the address of its files, which may not be pulled yet."""
    tags, folder = version.tags | {ID_TAG: version.id}, journal.folder(version)
    if known is None:
        run_tags = tags | {COMMIT_TAG: tags["commit"]}
        with logged_run(store, MODELS, version.model, run_tags) as run:
            run.log_settings(version.settings)
            run.log_metrics(version.metrics)
            if store.is_shared and holds_model(folder):
                store.client.log_artifacts(run.id, str(folder), "model")
        known = replace(version, run_id=run.id, source=f"{run.artifact_uri}/model")
    store.client.update_run(known.run_id, name=run_name(version))
    is_changed = known.metrics != version.metrics
    if is_changed:
        replace_metrics(store, known, version.metrics)
    warning = [SYNTHETIC_WARNING] if version.synthetic else []
    description = "\n\n".join([*warning, headline_list(version.metrics), DISCLAIMER])
    is_in_run = store.is_shared or holds_model(local_folder(known.source))
    return replace(
        version,
        run_id=known.run_id,
        tags=known.tags | tags,
        source=known.source if is_in_run else folder.as_uri(),
        description=description if is_changed else known.description or description,
    )


def run_name(version: Version) -> str:
    """What MLflow's interface calls the version's run."""
    return f"{version.model} v{version.number}, {version.tags['datasets']}"


def replace_metrics(store: Store, version: Version, metrics: Metrics) -> None:
    """In the version's run, and in the run's copy of the model if that is on this machine."""
    run = Run(store.client, version.run_id, "")
    # MLflow cannot delete a metric, so one that no longer applies is ended with NaN.
    ended = {
        dataset: dict.fromkeys(values.keys() - metrics.get(dataset, {}).keys(), math.nan)
        for dataset, values in version.metrics.items()
    }
    folder = local_folder(version.source)
    if folder and holds_model(folder) and folder.is_relative_to(store.artifact_root):
        path = LoggedModel(folder).files / MANIFEST
        with atomic(path) as partial:
            partial.write_text(json.dumps(json.loads(path.read_bytes()) | {"metrics": metrics}, indent=2))
    run.log_metrics(ended)
    run.log_metrics(metrics)
