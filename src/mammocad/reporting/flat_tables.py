"""Predictions, findings and paired comparisons as flat tables. The first two name patients and files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from mammocad.core.grouping import grouped
from mammocad.experiments.prediction_files.image_names import image_name
from mammocad.metrics.cohort import breast_score, is_positive
from mammocad.metrics.held_out import is_flagged
from mammocad.reporting.csv_files import write_csv
from mammocad.reporting.evaluation import Comparisons, Evaluation

PREDICTION_COLUMNS = (
    *("model", "dataset", "path", "patient", "exam", "laterality", "view", "label", "score", "breast_score"),
    *("breast_flagged", "held_out_score", "raw_score", "raw_breast_score", "fold", "sha256"),
)
FINDING_COLUMNS = ("model", "dataset", "path", "kind", "score", "x0", "y0", "x1", "y1", "malignancy", "marked")
COMPARISON_COLUMNS = (
    *("dataset", "model", "baseline", "metric", "value", "baseline_value"),
    *("difference", "difference_low", "difference_high", "bootstrap_p", "delong_p"),
)


def write_predictions(path: Path, evaluations: Sequence[Evaluation]) -> None:
    """A row for each model and image. `evaluate --predictions` and the gate read it back."""
    write_csv(path, PREDICTION_COLUMNS, (row for evaluation in evaluations for row in _prediction_rows(evaluation)))


def write_findings(path: Path, evaluations: Sequence[Evaluation]) -> None:
    """A row for each finding that a model would answer with."""
    write_csv(path, FINDING_COLUMNS, (row for evaluation in evaluations for row in _finding_rows(evaluation)))


def write_comparisons(path: Path, comparisons: Comparisons) -> None:
    """A row for each pair of models, data set and rate that both have."""
    rows = (
        (
            *(dataset, *pair, name, one.challenger, one.baseline),
            *(one.difference, one.low, one.high, one.bootstrap_p, one.delong_p),
        )
        for pair, datasets in comparisons.items()
        for dataset, rates in datasets.items()
        for name, one in rates.items()
    )
    write_csv(path, COMPARISON_COLUMNS, rows)


def _prediction_rows(evaluation: Evaluation) -> Iterator[tuple[object, ...]]:
    """Scores are as the model answers. The flag and `held_out_score` come from a calibration that never saw her."""
    calibrations = evaluation.model.calibrations
    frozen = calibrations.frozen if calibrations else None
    held_out = calibrations.by_patient(evaluation.outcomes) if calibrations else {}
    for views in grouped(evaluation.outcomes, lambda outcome: outcome.case.breast_key).values():
        own = held_out.get(views[0].case.patient_key)
        flagged = is_flagged(views, own) if own else None
        for view in views:
            case, raw = view.case, view.prediction.score
            yield (
                *(evaluation.name, case.dataset, image_name(case), case.patient, case.exam, case.laterality, case.view),
                int(is_positive(views)),
                frozen.probability(raw) if frozen else raw,
                breast_score(views, frozen),
                None if flagged is None else int(flagged),
                own.probability(raw) if own else raw,
                *(raw, breast_score(views), view.fold, case.content),
            )


def _finding_rows(evaluation: Evaluation) -> Iterator[tuple[object, ...]]:
    calibrations = evaluation.model.calibrations
    for outcome in evaluation.outcomes:
        image = evaluation.name, outcome.case.dataset, image_name(outcome.case)
        for finding in (calibrations.frozen.apply(outcome.prediction) if calibrations else outcome.prediction).findings:
            marked = int(calibrations.frozen.is_marked(finding)) if calibrations else None
            yield *image, finding.kind, finding.score, *finding.box, finding.malignancy, marked
