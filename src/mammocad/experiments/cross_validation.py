"""Out-of-fold predictions and the refit, for any model."""

import json
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mammocad.core.mammogram import Sample
from mammocad.core.model import CurvePoint, Fitted, Trainer
from mammocad.core.progress import Progress, silent
from mammocad.core.records import Case, Outcome
from mammocad.core.storage import digest, read_json, write_json
from mammocad.core.tables import read_records, write_records
from mammocad.experiments.card import OUTCOMES, WEIGHTS
from mammocad.experiments.cohort import REFIT, Partition, samples_hash, select
from mammocad.experiments.outcomes import predict_samples
from mammocad.experiments.ranks import Rank
from mammocad.experiments.spec import ModelSpec, Overrides
from mammocad.experiments.workers import run_jobs

CHECKPOINTS, LOG = "checkpoints", "log.json"


@dataclass(frozen=True, slots=True)
class CrossValidation:
    outcomes: list[Outcome]
    curves: dict[str, tuple[CurvePoint, ...]]
    notes: tuple[str, ...]
    weights: Path
    """The refit's, inside the scratch folder."""
    training_cases: list[Case]
    settings: Overrides
    """The refit's sections of params.yaml, after tuning and with a preset's values filled in."""


@dataclass(frozen=True, slots=True)
class _FitLog:
    curves: tuple[CurvePoint, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Fit:
    """One training and its predictions. Its log is written last, and marks it as finished."""

    spec: ModelSpec
    overrides: Overrides
    training: list[Sample]
    test: list[Sample]
    folder: Path
    threads: int = 1

    def train(self, progress: Progress) -> tuple[Trainer[Any], Fitted[Any]]:
        trainer = self.spec.trainer(self.overrides, self.folder / CHECKPOINTS, self.threads)
        return trainer, trainer.fit(self.training, self.spec.params.seed, progress)

    def __call__(self, progress: Progress) -> _FitLog:
        log = self.folder / LOG
        if not log.exists():
            trainer, fitted = self.train(progress)
            outcomes = predict_samples(trainer, fitted.model, self.test, progress)
            write_records(self.folder / OUTCOMES, outcomes, Outcome)
            (self.folder / WEIGHTS).mkdir(exist_ok=True)
            fitted.model.save(self.folder / WEIGHTS)
            write_json(log, _FitLog(fitted.curves, fitted.notes), _FitLog)
            shutil.rmtree(self.folder / CHECKPOINTS, ignore_errors=True)
        return read_json(log, _FitLog)


def cross_validate(
    spec: ModelSpec,
    samples: Sequence[Sample],
    parts: Sequence[Partition],
    tuned: Mapping[str, Overrides],
    scratch: Path,
    progress: Progress = silent,
) -> CrossValidation:
    """Fit every part, and predict its test patients.

    Parameters
    ----------
    parts : sequence of Partition
        The folds, and the refit.
    tuned : mapping
        By a part's name, the values that its own search chose.
    scratch : Path
        Keeps finished fits, which are not repeated while their code, settings, images and truth stand.
    """
    fits, jobs, refit_name = _plan(spec, samples, parts, tuned, scratch)
    for stale in set(scratch.glob("*")) - {fit.folder for fit in jobs.values()}:
        shutil.rmtree(stale)
    threaded = [(name, replace(fit, threads=spec.threads(len(jobs)))) for name, fit in jobs.items()]
    results = run_jobs(threaded, f"Training {spec.name}", spec.workers(), scratch, progress)
    logs = dict(zip(jobs, results, strict=True))
    logs = {name: logs[name] for name in fits} | {REFIT: logs[refit_name]}
    return CrossValidation(
        outcomes=[
            replace(outcome, fold=index)
            for index, fit in enumerate(fits.values())
            for outcome in read_records(fit.folder / OUTCOMES, Outcome)
        ],
        curves={name: log.curves for name, log in logs.items()},
        # Of notes that differ only in their counts, the refit's is kept.
        notes=tuple({re.sub(r"\d+", "", note): note for log in logs.values() for note in log.notes}.values()),
        weights=jobs[refit_name].folder / WEIGHTS,
        training_cases=[sample.case for sample in jobs[refit_name].training],
        settings=spec.sections(jobs[refit_name].overrides, jobs[refit_name].training),
    )


def fit_share(
    spec: ModelSpec,
    samples: Sequence[Sample],
    parts: Sequence[Partition],
    tuned: Mapping[str, Overrides],
    scratch: Path,
    progress: Progress,
    rank: Rank,
) -> None:
    """Do one rank's part of the fits, and leave them in `scratch` for `cross_validate` to find.

    Each rank takes whole fits in turn. Where there are more ranks than fits, several train each network together.
    """
    _, jobs, _ = _plan(spec, samples, parts, tuned, scratch)
    threads = rank.cores(len(jobs))
    own = [(name, replace(fit, threads=threads)) for name, fit in jobs.items()]
    together = spec.family.distributed and rank.ranks > len(jobs)
    with rank.in_groups(len(jobs)) if together else nullcontext():
        if rank.number < len(jobs):
            list(run_jobs(own[rank.number :: rank.ranks], f"Training {spec.name}", 1, scratch, progress))
        elif together and not ((fit := own[rank.number % len(jobs)][1]).folder / LOG).exists():
            fit.train(silent)


def _plan(
    spec: ModelSpec,
    samples: Sequence[Sample],
    parts: Sequence[Partition],
    tuned: Mapping[str, Overrides],
    scratch: Path,
) -> tuple[dict[str, _Fit], dict[str, _Fit], str]:
    """The folds' fits, all the fits to run, and the name among those of the refit."""
    code = spec.fingerprint(__name__)
    fits: dict[str, _Fit] = {}
    for part in parts:
        overrides = tuned.get(part.name, {})
        training, test = select(samples, part.training), select(samples, part.test)
        settings = json.dumps(spec.sections(overrides, training))
        key = digest(code, settings, samples_hash(training), samples_hash(test))
        fits[part.name] = _Fit(spec, overrides, training, test, scratch / key)

    # A single split's fold is its refit. Otherwise the refit is the longest job, so it starts first.
    refit = fits.pop(REFIT)
    twins = [name for name, fit in fits.items() if (fit.training, fit.overrides) == (refit.training, refit.overrides)]
    return (fits, fits, twins[0]) if twins else (fits, {REFIT: refit, **fits}, REFIT)
