"""A search inside each fold and one for the refit, so that no trial sees a patient whose prediction is reported."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.mammogram import Sample
from mammocad.core.progress import Progress, silent
from mammocad.core.storage import digest
from mammocad.experiments.card import Trial
from mammocad.experiments.cohort import Partition, samples_hash
from mammocad.experiments.spec import ModelSpec
from mammocad.experiments.tuning.objective import InnerFold, Objective, inner_folds, needs_refit
from mammocad.experiments.tuning.result import TuningResult
from mammocad.experiments.tuning.search import SearchPlan, best_settings, open_storage, run_search
from mammocad.experiments.workers import run_jobs


@dataclass(frozen=True, slots=True)
class _Search:
    spec: ModelSpec
    folds: list[InnerFold]
    storage: str

    @property
    def plan(self) -> SearchPlan:
        params, name = self.spec.params, self.spec.name
        search = params.search(name)
        quick_keys = tuple(key for key in search.space if not needs_refit(self.spec, key))
        quick_trials = search.quick_trials if quick_keys else 0
        return SearchPlan(
            params.search_space(name), search.trials, len(self.folds), params.seed, quick_trials, quick_keys
        )

    @property
    def key(self) -> str:
        """All that decides a trial's value. A search without quick trials can be extended by raising its trials."""
        spec, plan = self.spec, self.plan
        search = spec.params.search(spec.name).model_dump(mode="json", include={"metric", "space"})
        sections = spec.sections({}, self.folds[0][0])
        settings = [sections, search, spec.params.evaluate.min_dice, plan.quick_trials and plan.trials]
        data = (samples_hash(samples) for fold in self.folds for samples in fold)
        code = spec.fingerprint(__name__)
        weights = spec.weights_digest()
        return f"{spec.name}-{digest(code, weights, json.dumps(settings), *data)}"

    def __call__(self, progress: Progress) -> list[Trial]:
        objective = Objective(self.spec, self.folds, progress)
        return run_search(self.storage, self.key, self.plan, objective.values, progress)


def tune(
    spec: ModelSpec,
    samples: Sequence[Sample],
    parts: Sequence[Partition],
    storage: str,
    scratch: Path,
    log: Callable[[Sequence[Trial]], None],
    progress: Progress = silent,
) -> TuningResult:
    """Search for settings within each part's training patients (nested cross-validation).

    Parameters
    ----------
    storage : str
        The URL of Optuna's database. Trials that it holds are not repeated.
    scratch : Path
        A folder through which workers report progress.
    log : callable
        Is given each search's new trials as soon as the search ends.
    """
    searches: dict[str, _Search] = {}
    notes = []
    for part in parts:
        try:
            searches[part.name] = _Search(spec, inner_folds(spec, samples, part), storage)
        except UserError:
            notes.append(f"{part.name} keeps the settings of params.yaml: its patients are too few for a search.")

    # A single split's fold and its refit have the same patients, and so the same search.
    keys = {name: search.key for name, search in searches.items()}
    first = {key: name for name, key in reversed(keys.items())}
    jobs = [(name, search) for name, search in searches.items() if name in first.values()]
    open_storage(storage)  # Workers would race to create the tables.
    results = run_jobs(jobs, f"Tuning {spec.name}", spec.workers(), scratch, progress)
    trials: dict[str, list[Trial]] = {}
    for (name, _), result in zip(jobs, results, strict=True):
        trials[name] = [replace(trial, search=name) for trial in result]
        if new := [trial for trial in trials[name] if trial.seconds is not None]:
            log(new)

    min_gain = spec.params.search(spec.name).min_gain
    return TuningResult(
        best={name: best_settings(trials[first[key]], min_gain) for name, key in keys.items()},
        # Without timings the same search writes the same file, and DVC retrains nothing.
        trials=tuple(replace(trial, seconds=None) for search in trials.values() for trial in search),
        notes=tuple(notes),
    )
