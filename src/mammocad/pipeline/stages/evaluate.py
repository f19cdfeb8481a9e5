"""The stage that measures and calibrates the out-of-fold predictions."""

import shutil

from mammocad.core.storage import write_json
from mammocad.metrics.calibration import Calibration
from mammocad.metrics.held_out import HeldOutCalibrations, ModelOutcomes
from mammocad.metrics.summary import measure
from mammocad.pipeline.study import Study
from mammocad.pipeline.trained import Metrics, trained_models
from mammocad.reporting.evaluation import Evaluation
from mammocad.reporting.figures.plot_rows import FOLDERS, write_plot_rows
from mammocad.reporting.flat_tables import write_findings, write_predictions


def run(study: Study) -> list[Evaluation]:
    """Write the metrics, the calibrations, the flat tables and the rows for plots."""
    settings = study.params.evaluate
    evaluations = []
    for model in trained_models(study):
        card, outcomes = model.card(), model.outcomes()
        calibrations = HeldOutCalibrations.cross_fitted(outcomes, settings)
        own = ModelOutcomes.of(outcomes, calibrations)
        evaluations.append(Evaluation(card.model, own, measure(own, settings), card.datasets, card))
        write_json(study.calibration_file(model.name), calibrations.frozen, Calibration)
    for name in FOLDERS:
        shutil.rmtree(study.plots / name, ignore_errors=True)
    write_plot_rows(study.plots, evaluations, settings)
    write_predictions(study.predictions_file, evaluations)
    write_findings(study.findings_file, evaluations)
    write_json(study.metrics_file, {evaluation.name: evaluation.metrics for evaluation in evaluations}, Metrics)
    return evaluations
