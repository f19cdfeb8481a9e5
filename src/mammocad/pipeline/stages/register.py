"""The stage that registers the models. It runs every time, since DVC cannot see what the MLflow store holds."""

from collections.abc import Iterator, Mapping
from html import escape

from mammocad.core.storage import atomic, read_json
from mammocad.metrics.calibration import Calibration
from mammocad.pipeline.study import Study
from mammocad.pipeline.trained import Metrics, trained_models
from mammocad.promotion.champions import Submission, submit
from mammocad.registry.identity import registered_as
from mammocad.registry.registration import TrainedModel
from mammocad.registry.store import open_store


def run(study: Study) -> Iterator[Submission]:
    """Register each model, and put the report in its place with their versions and aliases."""
    metrics, versions = read_json(study.metrics_file, Metrics), {}
    try:
        for model in trained_models(study):
            calibration = read_json(study.calibration_file(model.name), Calibration)
            artifacts = [study.report_draft, *sorted((study.figures / model.name).iterdir())]
            trained = TrainedModel(model.folder, metrics[model.name], calibration, artifacts)
            submission = submit(study.root, trained, study.params.gate)
            versions[model.name] = registered_as(open_store(study.root), model.name, submission.content_hash)
            yield submission
    finally:  # A store that cannot be reached must not cost the report.
        _write_report(study, {name: versions.get(name) or "not registered" for name in metrics})


def _write_report(study: Study, versions: Mapping[str, str]) -> None:
    page = study.report_draft.read_text(encoding="utf-8")
    for name, version in versions.items():
        page = page.replace(f'data-version="{name}"><', f'data-version="{name}">{escape(version)}<')
    with atomic(study.report_file) as partial:
        partial.write_text(page, encoding="utf-8")
