"""A registered model on a data set that it has never seen."""

from dataclasses import dataclass, replace
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.progress import Progress, silent
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.storage import digest
from mammocad.datasets.dataset import Dataset
from mammocad.datasets.importing.dataset_checks import check_dataset
from mammocad.datasets.importing.privacy import pseudonymised
from mammocad.datasets.patients.exams import with_exams_joined
from mammocad.datasets.store import dataset_folders, is_stored, load_dataset
from mammocad.metrics.summary import summarise
from mammocad.registry.store import Store
from mammocad.registry.tracking import COMMIT_TAG, EVALUATIONS, git_commit, logged_run
from mammocad.scoring.bundle import LoggedModel
from mammocad.scoring.overlap import refuse_overlap
from mammocad.scoring.predictions import predict_cases


@dataclass(frozen=True, slots=True)
class ExternalResult:
    metrics: dict[str, dict[str, float]]
    left_out: list[str]
    data_hash: str
    warnings: list[str]


def evaluate_external(
    model: LoggedModel,
    dataset: Dataset,
    settings: EvaluateSettings,
    *,
    data_folder: Path | None = None,
    skip_unreadable: bool = False,
    progress: Progress = silent,
) -> ExternalResult:
    """Refuses a set that shares a patient with the model's training data, or that would silently lose images.

    `dataset` is as its layout's reader gave it. The sets in a study's `data_folder` help to recognise patients.
    """
    found = check_dataset(dataset, progress)
    folders = filter(is_stored, dataset_folders(data_folder)) if data_folder else ()
    study = [load_dataset(folder, folder.name) for folder in folders]
    as_stored = pseudonymised(found.dataset.cases, found.revealing, [case for each in study for case in each.cases])
    problems = [
        *found.dataset.problems,
        *refuse_overlap(model, replace(found.dataset, cases=tuple(as_stored)), found.summaries, study, progress),
    ]
    outcomes, errors = predict_cases(
        model, [(case, dataset.root / case.path) for case in with_exams_joined(found.dataset.cases)], progress
    )
    left_out = [str(problem) for problem in problems if problem.left_out] + errors
    if not outcomes or (left_out and not skip_unreadable):
        fix = "; --skip-unreadable leaves them out" if outcomes else ", and no other is left"
        raise UserError("\n".join([f"{dataset.root}: {len(left_out)} images cannot be scored{fix}", *left_out]))
    data_hash = digest(*sorted(repr(outcome.case) for outcome in outcomes))
    warnings = [str(problem) for problem in problems if not problem.left_out]
    return ExternalResult(summarise(outcomes, settings), left_out, data_hash, warnings)


def log_external(store: Store, model: LoggedModel, result: ExternalResult, settings: EvaluateSettings) -> None:
    manifest = model.manifest
    tags = {
        "model": manifest.model,
        "content_hash": manifest.content_hash,
        "synthetic": str(manifest.synthetic).lower(),
        "data_hash": result.data_hash,
        "images_left_out": str(len(result.left_out)),
        COMMIT_TAG: git_commit(store.home),
    }
    with logged_run(store, EVALUATIONS, f"{manifest.model} on {' + '.join(result.metrics)}", tags) as run:
        run.log_settings({"evaluate": settings.model_dump(mode="json")})
        run.log_metrics(result.metrics)
