"""`evaluate --data`: models and predictions files on another data set."""

import json
from collections.abc import Sequence
from pathlib import Path

from mammocad.cli.console import progress_bar, say, warn


def evaluate_on(
    path: Path,
    models: Sequence[str],
    files: Sequence[Path],
    *,
    name: str | None,
    out: Path | None,
    as_json: bool,
    skip_unreadable: bool,
    skip_missing: bool,
) -> None:
    """Measure and compare them, write the results to `out`, and log each model's run."""
    from mammocad.datasets.layouts import read_dataset
    from mammocad.pipeline.external.data import ExternalData
    from mammocad.pipeline.external.evaluation import evaluate_external, log_external
    from mammocad.pipeline.external.text import results_text
    from mammocad.pipeline.study import Study, current_params
    from mammocad.registry.locate import locate
    from mammocad.registry.store import open_store, study_root
    from mammocad.reporting.evaluation import comparisons_of, results_by_dataset
    from mammocad.scoring.bundle import SYNTHETIC_WARNING

    store, settings = open_store(study_root()), current_params().evaluate
    logged = {model: locate(store, model) for model in models}
    if not (models or files):
        default = locate(store)
        logged[default.manifest.model] = default
    if any(model.manifest.synthetic for model in logged.values()):
        warn(SYNTHETIC_WARNING)
    if out:
        from mammocad.pipeline.external.outputs import prepare_folder, write_folder

        prepare_folder(out, files)
    with progress_bar() as progress:
        data = ExternalData.read(read_dataset(path, name, progress), Study(store.home).data, skip_unreadable, progress)
        result = evaluate_external(data, logged, settings, files, skip_missing=skip_missing, store=store)
    for warning in result.warnings:
        warn(warning)
    comparisons = comparisons_of(result.evaluations, settings)
    say(json.dumps(result.metrics, indent=2) if as_json else results_text(result.evaluations, comparisons))
    for results in results_by_dataset(result.evaluations, settings).values():
        for doubt in (doubt for one in results for doubt in one.doubts):
            warn(doubt)
    if out:
        warn(f"Report: {write_folder(out, data, result, comparisons, settings)}")
    if store.exists and store.writable:
        log_external(store, list(logged.values()), result, settings)
