"""ROC, FROC and calibration of all models on one data set."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes

from mammocad.core.records import DatasetInfo, Point
from mammocad.metrics.bands import FPI_GRID
from mammocad.metrics.summary import FPIS
from mammocad.reporting.evaluation import DatasetEvaluation
from mammocad.reporting.figures.canvas import Canvas, canvas, model_colours

CASCADE_PAPER = {0.1: 0.35, 0.5: 0.69, 1.0: 0.82}
"""TPR by FPI on INbreast as published, by the paper's own count."""
CNN_PAPER_AUC = 0.92
CASCADE_LAYOUT, CNN_LAYOUT = "inbreast", "ddsm"
"""A paper's figures are shown only beside results on its own data."""
RATE_LIMITS = (-0.01, 1.01)
FROCS = {
    "mass": ("FROC, masses", "tpr_mean"),
    "cancer": ("FROC, malignant masses", "cancer_tpr_mean"),
    "calcification": ("FROC, calcification clusters", "calcification_tpr_mean"),
}
"""Each band's title, and the metric that sums it up."""


def results_figure(dataset: DatasetInfo, results: Sequence[DatasetEvaluation]) -> Canvas | None:
    """None if no curve applies."""
    drawn = {name for result in results for name in result.bands}
    frocs = [name for name in FROCS if name in drawn]
    has_probabilities = any(result.reliability for result in results)
    if not (panels := len(frocs) + ("breast" in drawn) + has_probabilities):
        return None
    columns = 2 if panels in (2, 4) else 3
    with canvas(dataset.name, panels, synthetic=dataset.synthetic, columns=columns, height=4.1) as page:
        free = iter(page.panels)
        if "breast" in drawn:
            _draw_roc(next(free), dataset, results)
        for name in frocs:
            _draw_froc(next(free), dataset, results, name)
        if has_probabilities:
            _draw_calibration(next(free), results)
        return page


def _draw_bands(axes: Axes, results: Sequence[DatasetEvaluation], curve: str, metric: str, metric_label: str) -> None:
    colours = model_colours(result.model for result in results)
    for result in results:
        if band := result.bands.get(curve):
            colour, label = colours[result.model], f"{result.model}, {metric_label} {result.metrics[metric]:.2f}"
            axes.fill_between(band.limits, band.low, band.high, step="post", color=colour, alpha=0.13, linewidth=0)
            axes.step(band.limits, band.rates, where="post", color=colour, label=label)


def _draw_thresholds(axes: Axes, results: Sequence[DatasetEvaluation], points: Mapping[str, Point]) -> None:
    colours = model_colours(result.model for result in results)
    for model, point in points.items():
        axes.plot(*point, "o", color=colours[model], markeredgecolor="white", markersize=7, zorder=3)
    if points:
        axes.plot([], [], "o", color="grey", markersize=5, label="at its own threshold")


def _draw_diagonal(axes: Axes, top: float = 1.0) -> None:
    axes.plot((0, 1), (0, 1), ":", color="grey", linewidth=1)
    limits = tuple(top * limit for limit in RATE_LIMITS)
    axes.set(xlim=limits, ylim=limits)


def _draw_roc(axes: Axes, dataset: DatasetInfo, results: Sequence[DatasetEvaluation]) -> None:
    _draw_diagonal(axes)
    _draw_bands(axes, results, "breast", "breast_auc", "AUC")
    rates = {one.model: one.metrics for one in results if {"specificity", "sensitivity"} <= one.metrics.keys()}
    _draw_thresholds(axes, results, {name: (1 - own["specificity"], own["sensitivity"]) for name, own in rates.items()})
    if dataset.layout == CNN_LAYOUT:
        axes.plot([], [], " ", label=f"CNN paper: {CNN_PAPER_AUC} on its\nown split, not measured here")
    axes.set(title="ROC, breasts", xlabel="1 − specificity", ylabel="Sensitivity")
    axes.legend(loc="lower right")


def _draw_froc(axes: Axes, dataset: DatasetInfo, results: Sequence[DatasetEvaluation], name: str) -> None:
    title, metric = FROCS[name]
    _draw_bands(axes, results, name, metric, "mean TPR")
    rates = {one.model: one.metrics for one in results if f"{name}_sensitivity" in one.metrics}
    _draw_thresholds(
        axes, results, {key: (own[f"{name}_fpi"], own[f"{name}_sensitivity"]) for key, own in rates.items()}
    )
    if name == "mass" and dataset.layout == CASCADE_LAYOUT:
        label = "cascade paper, by its own count"
        axes.plot(list(CASCADE_PAPER), list(CASCADE_PAPER.values()), "kD", markersize=5, fillstyle="none", label=label)
    axes.set(title=title, xlabel="False positives per image", ylabel="True positive rate")
    axes.set(xscale="log", xlim=(FPI_GRID[0], FPI_GRID[-1]), ylim=RATE_LIMITS)
    ticks = (FPI_GRID[0], *FPIS)
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.legend(loc="best")


def _draw_calibration(axes: Axes, results: Sequence[DatasetEvaluation]) -> None:
    colours, highest = model_colours(result.model for result in results), 0.01
    for result in results:
        if bins := result.reliability:
            label = f"{result.model}, Brier {bins.brier:.3f}"
            axes.plot(bins.predicted, bins.observed, "o-", markersize=4, color=colours[result.model], label=label)
            highest = max(highest, *bins.predicted, *bins.observed)
    # At a screening prevalence every point would otherwise lie in one corner.
    _draw_diagonal(axes, min(1.0, 1.5 * highest))
    axes.set(title="Calibration, images", xlabel="Score", ylabel="Share positive")
    axes.legend(loc="best")
