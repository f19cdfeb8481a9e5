"""Registered models and predictions files on a data set that none of them has seen."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.records import Outcome
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.storage import digest
from mammocad.experiments.prediction_files.reading import GivenPredictions, read_predictions
from mammocad.metrics.held_out import HeldOutCalibrations, ModelOutcomes
from mammocad.metrics.summary import measure
from mammocad.pipeline.external.data import ExternalData
from mammocad.registry.identity import card_of, version_text
from mammocad.registry.store import Store
from mammocad.registry.tracking import COMMIT_TAG, EVALUATIONS, git_commit, logged_run
from mammocad.reporting.evaluation import Evaluation
from mammocad.scoring.bundle import LoggedModel
from mammocad.scoring.overlap import unknown_overlap
from mammocad.scoring.predictions import frozen_calibration, training_patients_of


@dataclass(frozen=True, slots=True)
class ExternalResult:
    """The models and then the files, all measured on the same images."""

    evaluations: list[Evaluation]
    left_out: int
    """How many images."""
    warnings: list[str]

    @property
    def metrics(self) -> dict[str, dict[str, dict[str, float]]]:
        """In the shape of metrics.json."""
        return {evaluation.name: evaluation.metrics for evaluation in self.evaluations}


def evaluate_external(
    data: ExternalData,
    models: Mapping[str, LoggedModel],
    settings: EvaluateSettings,
    files: Sequence[Path] = (),
    *,
    skip_missing: bool = False,
    store: Store | None = None,
) -> ExternalResult:
    """Measure models and predictions files on the images that all of them have a score for.

    Everything that can be refused is refused before the first image is scored.

    Parameters
    ----------
    data : ExternalData
        No model may have trained on its patients, or have been calibrated on them.
    models : mapping
        By what the user called each. It is named so in the results only if its own name is not unique.
    files : sequence of Path
        Predictions files.
    skip_missing : bool
        Whether to go on without the images that a file has no score for.
    store : Store, optional
        Knows the models' versions and aliases.
    """
    tables = [table for file in files for table in read_predictions(file, data.cases)]
    names = _names(models, tables)
    warnings = data.warnings + [f"Warning: {note}" for table in tables for note in table.gaps(data.cases, skip_missing)]
    for model in models.values():
        warnings += data.refuse_seen(model, calibration=True)
    cases = [case for case in data.cases if all(table.covers(case) for table in tables)]
    if not cases:
        raise UserError("no image has a score in all of the predictions files")
    predicted = []
    for model in models.values():
        outcomes, errors = data.predict(model, cases)
        predicted.append({outcome.case.image: outcome for outcome in outcomes})
        cases, warnings = [outcome.case for outcome in outcomes], warnings + errors
    lost = len(data.cases) + len(data.unreadable) - len(cases)
    notes = (f"{lost} images could not be read or had no score, and are left out for every model.",) if lost else ()

    def of_model(name: str, model: LoggedModel, by_image: Mapping[str, Outcome]) -> Evaluation:
        own = ModelOutcomes.of([by_image[case.image] for case in cases], HeldOutCalibrations(frozen_calibration(model)))
        unknown = () if training_patients_of(model) else (unknown_overlap(model),)
        warning = (f"{name}: {model.manifest.warning}",) if model.manifest.warning else ()
        described = card_of(model), version_text(store, model), notes + unknown + warning
        return Evaluation(name, own, measure(own, settings), (data.info,), *described)

    pixel_mm = cache(lambda case: data.load(case).acquisition.pixel_mm)

    def of_table(name: str, table: GivenPredictions) -> Evaluation:
        own = table.outcomes(cases, pixel_mm)
        return Evaluation(name, own, measure(own, settings), (data.info,), None, "predictions file", notes)

    evaluations = [*map(of_model, names, models.values(), predicted), *map(of_table, names[len(models) :], tables)]
    return ExternalResult(evaluations, lost, list(dict.fromkeys(warnings)))


def _names(models: Mapping[str, LoggedModel], tables: Sequence[GivenPredictions]) -> list[str]:
    """A model's name or a file's stem; where two share one, what the user typed."""
    choices = [(model.manifest.model, typed) for typed, model in models.items()]
    choices += [(table.name, f"{table.file} {table.model}".rstrip()) for table in tables]
    uses = Counter(short for short, _ in choices)
    names = [short if uses[short] == 1 else typed for short, typed in choices]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"{twice[0]} is given twice")
    return names


def log_external(
    store: Store, models: Sequence[LoggedModel], result: ExternalResult, settings: EvaluateSettings
) -> None:
    """A run for each of the `models` that the result was made from. It holds no prediction and no name of a file."""
    for model, evaluation in zip(models, result.evaluations, strict=False):
        manifest = model.manifest
        tags = {
            "model": manifest.model,
            "content_hash": manifest.content_hash,
            "synthetic": str(manifest.synthetic).lower(),
            "data_hash": digest(*sorted(repr(outcome.case) for outcome in evaluation.outcomes)),
            "images_left_out": str(result.left_out),
            COMMIT_TAG: git_commit(store.home),
        }
        with logged_run(store, EVALUATIONS, f"{manifest.model} on {' + '.join(evaluation.metrics)}", tags) as run:
            run.log_settings({"evaluate": settings.model_dump(mode="json")})
            run.log_metrics(evaluation.metrics)
