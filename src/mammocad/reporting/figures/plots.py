"""The report's figures as PNG files, for MLflow."""

from collections.abc import Sequence
from pathlib import Path

from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.storage import atomic
from mammocad.reporting.evaluation import Evaluation, results_by_dataset
from mammocad.reporting.figures.result_figures import results_figure
from mammocad.reporting.figures.training_figures import training_figures


def write_plots(folder: Path, evaluations: Sequence[Evaluation], settings: EvaluateSettings) -> list[Path]:
    """results-SET.png for each data set, and MODEL-survivors, -learning and -tuning.png where they apply."""
    figures = {
        folder / f"results-{dataset.name}.png": results_figure(dataset, results)
        for dataset, results in results_by_dataset(evaluations, settings).items()
    }
    for card in (evaluation.card for evaluation in evaluations):
        figures |= {folder / f"{card.model}-{name}.png": png for name, png in training_figures(card).items()}
    for path, png in figures.items():
        with atomic(path) as partial:
            partial.write_bytes(png)
    return list(figures)
