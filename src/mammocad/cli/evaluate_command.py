"""`evaluate --data`: a registered model on another data set."""

import json
from pathlib import Path

from mammocad.cli.console import progress_bar, say, warn


def evaluate_registered(
    path: Path, model: str | None, name: str | None = None, as_json: bool = False, skip_unreadable: bool = False
) -> None:
    """Measure a registered model on another data set, and log the run."""
    from mammocad.datasets.layouts import read_dataset
    from mammocad.pipeline.external import evaluate_external, log_external
    from mammocad.pipeline.study import Study, current_params
    from mammocad.promotion.listing import metrics_text
    from mammocad.registry.locate import locate
    from mammocad.registry.store import open_store, study_root
    from mammocad.scoring.bundle import SYNTHETIC_WARNING

    store, settings = open_store(study_root()), current_params().evaluate
    logged = locate(store, model)
    if logged.manifest.synthetic:
        warn(SYNTHETIC_WARNING)
    with progress_bar() as progress:
        dataset = read_dataset(path, name, progress)
        result = evaluate_external(
            logged,
            dataset,
            settings,
            data_folder=Study(store.home).data,
            skip_unreadable=skip_unreadable,
            progress=progress,
        )
    for problem in result.warnings:
        warn(f"Warning: {problem}")
    for problem in result.left_out:
        warn(f"Left out {problem}")
    say(json.dumps({logged.manifest.model: result.metrics}, indent=2) if as_json else metrics_text(result.metrics))
    if store.exists and store.writable:
        log_external(store, logged, result, settings)
