"""Curves as CSV rows, for `dvc plots`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.reporting.csv_files import write_csv
from mammocad.reporting.evaluation import Evaluation, results_by_dataset
from mammocad.reporting.figures.training_figures import REFIT, curves_by_name

FOLDERS = ("roc", "froc", "learning")
FILES = {
    "breast": ("roc", "", "fpr"),
    "mass": ("froc", "", "fpi"),
    "cancer": ("froc", "-cancer", "fpi"),
    "calcification": ("froc", "-calcification", "fpi"),
}
"""Each band's folder, the ending of its name, and its x column."""


def write_plot_rows(folder: Path, evaluations: Sequence[Evaluation], settings: EvaluateSettings) -> None:
    """One file a curve under roc/ (fpr, tpr), froc/ (fpi, tpr) and learning/ (step, value: the refit's)."""
    for name in FOLDERS:
        (folder / name).mkdir(parents=True, exist_ok=True)
    for dataset, results in results_by_dataset(evaluations, settings).items():
        for result in results:
            for curve, band in result.bands.items():
                subfolder, ending, x = FILES[curve]
                rows = np.column_stack([band.limits, band.rates, band.low, band.high]).round(4).tolist()
                path = folder / subfolder / f"{result.model}-{dataset.name}{ending}.csv"
                write_csv(path, (x, "tpr", "tpr_low", "tpr_high"), rows)
    for card in (evaluation.card for evaluation in evaluations if evaluation.card):
        for name, fits in curves_by_name(card).items():
            if REFIT in fits:
                points = ((point.step, round(point.value, 6)) for point in fits[REFIT])
                write_csv(folder / "learning" / f"{card.model}-{name}.csv", ("step", "value"), points)
