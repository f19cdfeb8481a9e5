"""The stage that writes the page which compares the models, and each model's figures for MLflow."""

import shutil

from mammocad.core.storage import read_json
from mammocad.datasets.attributes.joining import with_attributes
from mammocad.imaging.store import load_samples
from mammocad.metrics.held_out import ModelOutcomes
from mammocad.pipeline.study import Study
from mammocad.pipeline.trained import Metrics, absences, trained_models
from mammocad.reporting.evaluation import Evaluation
from mammocad.reporting.figures.plots import write_plots
from mammocad.reporting.html_report import write_report


def run(study: Study) -> None:
    """The register stage adds the versions, and puts the page among the reports."""
    settings = study.params.evaluate
    metrics = read_json(study.metrics_file, Metrics)
    shutil.rmtree(study.figures, ignore_errors=True)
    evaluations = []
    for model in trained_models(study):
        card, notes = model.card(), tuple(absences(study))
        own = ModelOutcomes.out_of_fold(with_attributes(model.outcomes(), study.data), settings)
        evaluations.append(Evaluation(card.model, own, metrics[model.name], card.datasets, card, notes=notes))
        write_plots(study.figures / model.name, evaluations[-1:], settings)
    samples = {(sample.case.dataset, sample.case.image): sample for sample in load_samples(study.prepared)}
    write_report(study.report_draft, evaluations, settings, lambda case: samples[case.dataset, case.image].load())
