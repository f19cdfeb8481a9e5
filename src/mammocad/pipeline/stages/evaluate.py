"""The stage that measures and calibrates the out-of-fold predictions."""

import shutil

from mammocad.core.storage import write_json
from mammocad.metrics.calibration import Calibration, fit_calibration
from mammocad.metrics.summary import summarise
from mammocad.pipeline.study import Study
from mammocad.pipeline.trained import Metrics, trained_models
from mammocad.reporting.evaluation import Evaluation
from mammocad.reporting.figures.plot_rows import FOLDERS, write_plot_rows


def run(study: Study) -> list[Evaluation]:
    settings = study.params.evaluate
    evaluations = []
    for model in trained_models(study):
        outcomes = model.outcomes()
        evaluations.append(Evaluation(model.card(), outcomes, summarise(outcomes, settings)))
        write_json(study.calibration_file(model.name), fit_calibration(outcomes, settings), Calibration)
    for name in FOLDERS:
        shutil.rmtree(study.plots / name, ignore_errors=True)
    write_plot_rows(study.plots, evaluations, settings)
    write_json(study.metrics_file, {evaluation.card.model: evaluation.metrics for evaluation in evaluations}, Metrics)
    return evaluations
