"""A registered model on a data set that it has never seen."""

from dataclasses import dataclass, replace
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.parallel import parallel_map
from mammocad.core.progress import Progress, silent
from mammocad.core.records import Case
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.storage import digest, file_digest
from mammocad.datasets.dataset import Dataset
from mammocad.metrics.summary import summarise
from mammocad.registry.bundle import LoggedModel
from mammocad.registry.predictions import predict_cases, roster_of
from mammocad.registry.store import Store
from mammocad.registry.tracking import COMMIT_TAG, EVALUATIONS, git_commit, logged_run


@dataclass(frozen=True, slots=True)
class ExternalResult:
    metrics: dict[str, dict[str, float]]
    left_out: list[str]
    data_hash: str


def evaluate_external(
    model: LoggedModel,
    dataset: Dataset,
    settings: EvaluateSettings,
    *,
    skip_unreadable: bool = False,
    progress: Progress = silent,
) -> ExternalResult:
    """Refuses a set that shares a patient with the model's training data, or that would silently lose images."""

    def hashed(case: Case) -> Case:
        return replace(case, content=case.content or file_digest(dataset.root / case.path))

    cases = list(parallel_map(hashed, dataset.cases, "Hashing images", progress, prefer="threads"))
    _refuse_overlap(model, cases, dataset.root)
    outcomes, errors = predict_cases(model, [(case, dataset.root / case.path) for case in cases], progress)
    left_out = [str(problem) for problem in dataset.problems if problem.left_out] + errors
    if not outcomes or (left_out and not skip_unreadable):
        fix = "; --skip-unreadable leaves them out" if outcomes else ", and no other is left"
        raise UserError("\n".join([f"{dataset.root}: {len(left_out)} images cannot be scored{fix}", *left_out]))
    data_hash = digest(*sorted(repr(outcome.case) for outcome in outcomes))
    return ExternalResult(summarise(outcomes, settings), left_out, data_hash)


def _refuse_overlap(model: LoggedModel, cases: list[Case], folder: Path) -> None:
    roster = roster_of(model)
    if seen := roster.seen(cases):
        total = len({case.patient_key for case in cases})
        message = f"{folder}: overlap: the model trained on {len(seen)} of these {total} patients"
        if not any(case.content in roster.patient_of_file for case in cases):
            message += f", going by their ids in '{cases[0].dataset}'; if these are other women, give another --name"
        raise UserError(message)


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
