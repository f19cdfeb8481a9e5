"""One Optuna study: it resumes after a kill, and several workers can share it."""

import os
import socket
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

import optuna
import psutil
from optuna.trial import FrozenTrial, TrialState
from pydantic import JsonValue

from mammocad.core.errors import UserError
from mammocad.core.progress import Progress, silent
from mammocad.core.settings.tune import Dimension
from mammocad.core.storage import digest
from mammocad.experiments.card import Trial

Settings = dict[str, JsonValue]
RANDOM_TRIALS = 4
FINISHED = (TrialState.COMPLETE, TrialState.PRUNED)
TIME_TO_SIGN = timedelta(seconds=10)
"""A worker names itself on a trial just after starting it, and another may look in between."""


@dataclass(frozen=True, slots=True)
class SearchPlan:
    """The defaults, then trials over the whole space, then quick ones that move only `quick_keys` of the best."""

    space: dict[str, Dimension]
    trials: int
    steps: int
    """The values that a whole trial reports."""
    seed: int
    quick_trials: int = 0
    quick_keys: tuple[str, ...] = ()

    @property
    def total(self) -> int:
        return self.trials + self.quick_trials


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)


def open_storage(url: str) -> optuna.storages.RDBStorage:
    """Connect to Optuna's database, making its tables if need be."""
    patience = {"connect_args": {"timeout": 60}} if url.startswith("sqlite") else {}
    try:
        return optuna.storages.RDBStorage(url, engine_kwargs=patience)
    except ImportError as error:
        raise UserError(f"the database for the trials needs its driver: {error.__cause__ or error}") from None


@_quiet_optuna()
def run_search(
    url: str,
    key: str,
    plan: SearchPlan,
    values: Callable[[Settings], Iterable[float | None]],
    progress: Progress = silent,
) -> list[Trial]:
    """Run trials until the study named `key` has the planned number. Only those run here have `seconds`.

    `values` yields a trial's value so far, step by step; the last is final.
    """
    pruner = optuna.pruners.MedianPruner(n_startup_trials=2)
    study = optuna.create_study(
        storage=open_storage(url), study_name=key, direction="maximize", pruner=pruner, load_if_exists=True
    )
    seconds: dict[int, float] = {}
    while len(finished := study.get_trials(deepcopy=False, states=FINISHED)) < plan.total:
        progress("trials", len(finished), plan.total)
        started = time.perf_counter()
        trial = study.ask()
        trial.set_user_attr("worker", [socket.gethostname(), os.getpid()])
        settings = _propose(study, trial, plan, finished)
        trial.set_user_attr("settings", settings)
        _judge(study, trial, values(settings), plan.steps)
        seconds[trial.number] = time.perf_counter() - started
    return [
        replace(_record(index, trial), seconds=seconds.get(trial.number))
        for index, trial in enumerate(finished[: plan.total])
    ]


def best_settings(trials: Sequence[Trial], min_gain: float) -> Settings:
    """The best trial's settings if it clearly beats the defaults, else none."""
    default = next((trial.value for trial in trials if not trial.settings), None)
    best = max((t for t in trials if t.value is not None), key=lambda trial: trial.value or 0, default=None)
    if default is None or best is None or (best.value or 0) <= default + min_gain:
        return {}
    return best.settings


def _propose(study: optuna.Study, trial: optuna.Trial, plan: SearchPlan, finished: list[FrozenTrial]) -> Settings:
    if not finished:
        return {}
    # Each trial is seeded by its place among those that count, so a resumed search proposes what a whole one would.
    earlier = [other for other in study.get_trials(deepcopy=False) if other.number < trial.number]
    place = sum(other.state in FINISHED or _is_running(other) for other in earlier)
    seed = int(digest(str(plan.seed), str(place))[:8], 16)
    study.sampler = optuna.samplers.TPESampler(
        seed=seed, n_startup_trials=RANDOM_TRIALS, multivariate=False, constant_liar=False
    )
    if place < plan.trials:
        return {key: _suggest(trial, key, dimension) for key, dimension in plan.space.items()}
    best = best_settings([_record(0, other) for other in finished], min_gain=0)
    return best | {key: _suggest(trial, key, plan.space[key]) for key in plan.quick_keys}


def _is_running(trial: FrozenTrial) -> bool:
    """False for the trials of a killed process on this host, which stay marked as running.

    Optuna's heartbeat serves `Study.optimize` alone, and finds such a trial only after a grace period. A search
    resumed within it would count the trial, and so propose other settings than a whole one.
    """
    if trial.state != TrialState.RUNNING:
        return False
    if "worker" not in trial.user_attrs:
        return trial.datetime_start is None or datetime.now() - trial.datetime_start < TIME_TO_SIGN
    host, process = trial.user_attrs["worker"]
    return host != socket.gethostname() or (process != os.getpid() and psutil.pid_exists(process))


def _suggest(trial: optuna.Trial, key: str, dimension: Dimension) -> JsonValue:
    low, high = dimension.low, dimension.high
    if low is None or high is None:
        return trial.suggest_categorical(key, dimension.choices)
    if isinstance(low, int) and isinstance(high, int):
        return trial.suggest_int(key, low, high, log=dimension.log)
    return trial.suggest_float(key, low, high, log=dimension.log)


def _judge(study: optuna.Study, trial: optuna.Trial, values: Iterable[float | None], steps: int) -> None:
    """A trial that has done all its work keeps its value; one without a value counts as pruned."""
    value = None
    for step, value in enumerate(values):
        if value is not None:
            trial.report(value, step)
            if step < steps - 1 and trial.should_prune():
                value = None
                break
    study.tell(trial, value, TrialState.PRUNED if value is None else TrialState.COMPLETE)


def _record(number: int, trial: FrozenTrial) -> Trial:
    value = trial.value if trial.state == TrialState.COMPLETE else None
    return Trial("", number, trial.user_attrs["settings"], value)
