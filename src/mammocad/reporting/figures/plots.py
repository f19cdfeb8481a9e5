"""The report's figures as files: PNG for MLflow, and SVG for a paper."""

from collections.abc import Sequence
from pathlib import Path

from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.storage import atomic
from mammocad.reporting.evaluation import Evaluation, results_by_dataset
from mammocad.reporting.figures.result_figures import results_figure
from mammocad.reporting.figures.training_figures import training_figures


def write_plots(folder: Path, evaluations: Sequence[Evaluation], settings: EvaluateSettings) -> list[Path]:
    """results-SET for each data set, and MODEL-survivors, -learning, -validation and -tuning where they apply."""
    figures = {
        f"results-{dataset.name}": results_figure(dataset, results)
        for dataset, results in results_by_dataset(evaluations, settings).items()
    }
    for card in (evaluation.card for evaluation in evaluations if evaluation.card):
        figures |= {f"{card.model}-{name}": figure for name, figure in training_figures(card).items()}
    files: dict[Path, bytes] = {}
    for stem, figure in figures.items():
        if figure:
            files |= {folder / f"{stem}.png": figure.png(), folder / f"{stem}.svg": figure.svg()}
    for path, content in files.items():
        with atomic(path) as partial:
            partial.write_bytes(content)
    return list(files)
