"""The gate with a predictions file as its baseline: paired, on the challenger's out-of-fold images."""

from dataclasses import replace
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.datasets.folder import WORKBOOK_ENDINGS
from mammocad.datasets.store import load_datasets
from mammocad.experiments.prediction_files.reading import GivenPredictions, read_predictions
from mammocad.metrics.cohort import by_dataset
from mammocad.metrics.held_out import ModelOutcomes
from mammocad.metrics.paired import paired_differences
from mammocad.promotion.gate import Gate, challenger_of
from mammocad.promotion.verdict import MetricPair, Verdict, judge
from mammocad.registry.journal.synchronising import current_registry
from mammocad.registry.locate import locate
from mammocad.scoring.bundle import SYNTHETIC_WARNING
from mammocad.scoring.predictions import logged_outcomes


def is_predictions_file(path: Path) -> bool:
    """Going by its ending. Any other baseline is a metrics file."""
    return path.suffix.lower() in (".csv", ".tsv", *WORKBOOK_ENDINGS)


def gate_predictions(
    gate: Gate, file: Path, model: str | None, number: int | None, skip_missing: bool
) -> list[Verdict]:
    """A verdict on the challenger of the model named, or of each. None is recorded, since no champion took part."""
    cases = [case for dataset in load_datasets(gate.data_folder) for case in dataset.cases]
    tables, verdicts = read_predictions(file, cases), []
    for registered in current_registry(gate.store, model):
        version, table = challenger_of(registered, number), _rows_of(tables, registered.model)
        logged = {outcome.case.content: outcome for outcome in logged_outcomes(locate(gate.store, version.uri))}
        if not (at_hand := [case for case in cases if case.content in logged]):
            raise UserError(f"{gate.data_folder} has no image that {registered.model} was measured on; try `dvc pull`")
        notes = table.gaps(at_hand, skip_missing)
        if gone := len(logged.keys() - {case.content for case in at_hand}):
            notes.append(f"{gone} of the images that it was measured on are no longer in the study.")
        given = table.outcomes([case for case in at_hand if table.covers(case)], lambda _: 1.0)
        # The challenger's outcomes give the truth and the pixel size.
        own = [logged[content] for content in dict.fromkeys(outcome.case.content for outcome in given.outcomes)]
        counts = {name: len({one.case.patient_key for one in rows}) for name, rows in by_dataset(own).items()}
        pairs = {
            (dataset, metric): replace(MetricPair.of(one), is_too_small=counts[dataset] < gate.settings.min_patients)
            for dataset, rates in paired_differences(ModelOutcomes(own, given.kinds), given, gate.evaluate).items()
            for metric, one in rates.items()
        }
        paired = [f"{dataset}: paired on {count} patients." for dataset, count in counts.items()]
        notes = [SYNTHETIC_WARNING] * version.synthetic + paired + notes
        summary = f"version {version.number} against {table.name}"
        verdicts.append(judge(registered.model, pairs, version.metrics, gate.settings, summary, notes))
    return verdicts


def _rows_of(tables: list[GivenPredictions], model: str) -> GivenPredictions:
    """In a file of several models, such as a study's own, each model is held to its own rows."""
    if own := [table for table in tables if table.model == model or len(tables) == 1]:
        return own[0]
    raise UserError(f"{tables[0].file}: holds {', '.join(table.model for table in tables)}, but not {model}")
