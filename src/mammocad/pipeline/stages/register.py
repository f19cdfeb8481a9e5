"""The stage that registers the models. It runs every time, since DVC cannot see what the MLflow store holds."""

from collections.abc import Iterator

from mammocad.core.storage import read_json
from mammocad.metrics.calibration import Calibration
from mammocad.pipeline.study import Study
from mammocad.pipeline.trained import Metrics, trained_models
from mammocad.promotion.champions import Submission, submit
from mammocad.registry.registration import TrainedModel


def run(study: Study) -> Iterator[Submission]:
    metrics = read_json(study.metrics_file, Metrics)
    for model in trained_models(study):
        calibration = read_json(study.calibration_file(model.name), Calibration)
        artifacts = [study.report_file, *sorted((study.figures / model.name).iterdir())]
        trained = TrainedModel(model.folder, metrics[model.name], calibration, artifacts)
        yield submit(study.root, trained, study.params.gate)
