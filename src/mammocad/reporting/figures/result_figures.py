"""ROC, FROC and calibration of all models on one data set."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from mammocad.core.records import FINDING_KINDS, DatasetInfo, FindingKind
from mammocad.metrics.bands import FPI_GRID
from mammocad.metrics.summary import FPIS
from mammocad.reporting.evaluation import DatasetEvaluation
from mammocad.reporting.figures.canvas import canvas, model_colours

CASCADE_PAPER = {0.1: 0.35, 0.5: 0.69, 1.0: 0.82}
"""TPR by FPI on INbreast as published, by the paper's own count."""
CNN_PAPER_AUC = 0.92
RATE_LIMITS = (-0.01, 1.01)
FROC_TITLES: dict[FindingKind, str] = {"mass": "FROC, masses", "calcification": "FROC, calcification clusters"}


def results_figure(dataset: DatasetInfo, results: Sequence[DatasetEvaluation]) -> bytes:
    drawn = {name for result in results for name in result.bands}
    kinds = [kind for kind in FINDING_KINDS if kind in drawn]
    panels = len(kinds) + ("breast" in drawn) + 1
    columns, height = (2, 4.0) if panels == 4 else (3, 4.1)
    with canvas(dataset.name, panels, synthetic=dataset.synthetic, columns=columns, height=height) as page:
        free = iter(page.panels)
        if "breast" in drawn:
            _draw_roc(next(free), results)
        for kind in kinds:
            _draw_froc(next(free), results, kind)
        _draw_calibration(next(free), results)
        return page.png()


def _draw_bands(axes: Axes, results: Sequence[DatasetEvaluation], curve: str, metric: str, metric_label: str) -> None:
    colours = model_colours(result.model for result in results)
    for result in results:
        if band := result.bands.get(curve):
            colour, label = colours[result.model], f"{result.model}, {metric_label} {result.metrics[metric]:.2f}"
            axes.fill_between(band.limits, band.low, band.high, step="post", color=colour, alpha=0.13, linewidth=0)
            axes.step(band.limits, band.rates, where="post", color=colour, label=label)


def _draw_diagonal(axes: Axes) -> None:
    axes.plot((0, 1), (0, 1), ":", color="grey", linewidth=1)
    axes.set(xlim=RATE_LIMITS, ylim=RATE_LIMITS)


def _draw_roc(axes: Axes, results: Sequence[DatasetEvaluation]) -> None:
    _draw_diagonal(axes)
    _draw_bands(axes, results, "breast", "breast_auc", "AUC")
    axes.plot([], [], " ", label=f"CNN paper: {CNN_PAPER_AUC} on DDSM,\nnot measured here")
    axes.set(title="ROC, breasts", xlabel="False positive rate", ylabel="True positive rate")
    axes.legend(loc="lower right")


def _draw_froc(axes: Axes, results: Sequence[DatasetEvaluation], kind: FindingKind) -> None:
    _draw_bands(axes, results, kind, "tpr_mean" if kind == "mass" else f"{kind}_tpr_mean", "mean TPR")
    if kind == "mass":
        label = "cascade paper: INbreast,\nby its own count"
        axes.plot(list(CASCADE_PAPER), list(CASCADE_PAPER.values()), "kD", markersize=5, fillstyle="none", label=label)
    axes.axvline(results[0].settings.operating_fpi, color="grey", linestyle=":", linewidth=1)
    axes.set(title=FROC_TITLES[kind], xlabel="False positives per image", ylabel="True positive rate")
    axes.set(xscale="log", xlim=(FPI_GRID[0], FPI_GRID[-1]), ylim=RATE_LIMITS)
    ticks = (FPI_GRID[0], *FPIS)
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.legend(loc="best")


def _draw_calibration(axes: Axes, results: Sequence[DatasetEvaluation]) -> None:
    _draw_diagonal(axes)
    colours = model_colours(result.model for result in results)
    for result in results:
        bins = result.reliability
        label = f"{result.model}, Brier {bins.brier:.3f}"
        axes.plot(bins.predicted, bins.observed, "o-", markersize=4, color=colours[result.model], label=label)
    axes.set(title="Calibration, images", xlabel="Calibrated score (cross-fitted)", ylabel="Share positive")
    axes.legend(loc="best")
