"""How a model was trained: survivors by stage, learning curves and tuning history."""

from collections.abc import Sequence
from itertools import accumulate

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from mammocad.core.grouping import grouped
from mammocad.core.model import CurvePoint
from mammocad.experiments.card import ModelCard
from mammocad.reporting.figures.canvas import Canvas, canvas

REFIT = "refit"
COLOUR = "#0072b2"
SURVIVORS = {"survivors": "Candidates left", "mass_survivors": "Masses that still have a candidate", "svms": "SVMs"}

PointsByFit = dict[str, list[CurvePoint]]
"""One curve's points, by fit."""


def curves_by_name(card: ModelCard) -> dict[str, PointsByFit]:
    curves: dict[str, PointsByFit] = {}
    for fit, points in card.curves.items():
        for name, own in grouped(points, lambda point: point.name).items():
            curves.setdefault(name, {})[fit] = own
    return curves


def training_figures(card: ModelCard) -> dict[str, Canvas]:
    """Those of "survivors", "learning", "validation" and "tuning" that the card has something for."""
    curves = curves_by_name(card)
    survivors = {name: curves.pop(name) for name in SURVIVORS if name in curves}
    validation = {name: curves.pop(name) for name in list(curves) if "validation" in name}
    figures = {}
    if survivors:
        figures["survivors"] = _survivors_figure(card, survivors)
    if curves:
        figures["learning"] = _learning_figure(card, curves, "learning curves")
    if validation:
        figures["validation"] = _learning_figure(
            card, validation, "validation curves, on patients kept back in training,"
        )
    if any(trial.value is not None for trial in card.trials):
        figures["tuning"] = _tuning_figure(card)
    return figures


def _draw_fits(axes: Axes, card: ModelCard, fits: PointsByFit) -> None:
    for fit, points in fits.items():
        axes.plot(
            [point.step for point in points],
            [point.value for point in points],
            color=COLOUR,
            marker="." if len(points) < 10 else "",
            linewidth=1.8 if fit == REFIT else 0.8,
            alpha=1 if fit == REFIT else 0.4,
        )
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))


def _learning_figure(card: ModelCard, curves: dict[str, PointsByFit], subject: str) -> Canvas:
    title = f"{card.model}: {subject} of the refit (thick) and the folds (thin)"
    columns = 3 if len(curves) in (1, 2, 3, 5, 6, 9) else 4
    with canvas(title, len(curves), synthetic=card.synthetic, columns=columns, height=2.5) as page:
        for axes, (name, fits) in zip(page.panels, curves.items(), strict=True):
            _draw_fits(axes, card, fits)
            axes.set_title(name, fontsize=9)
            axes.set_xlabel("Step")
        return page


def _survivors_figure(card: ModelCard, curves: dict[str, PointsByFit]) -> Canvas:
    title = f"{card.model}: survivors by stage, among the training patients of the refit (thick) and the folds (thin)"
    with canvas(title, len(curves), synthetic=card.synthetic, columns=len(curves), height=3.0) as page:
        for axes, (name, fits) in zip(page.panels, curves.items(), strict=True):
            _draw_fits(axes, card, fits)
            for point in fits.get(REFIT, ()):
                position = point.step, point.value
                axes.annotate(f"{point.value:,.0f}", position, (0, 6), textcoords="offset points", ha="center")
            axes.margins(x=0.1)
            highest = max(point.value for points in fits.values() for point in points)
            axes.set(title=SURVIVORS[name], xlabel="Stage (0 is the input)", ylim=(0, 1.15 * highest + 1))
        return page


def _tuning_figure(card: ModelCard) -> Canvas:
    valued = [(trial.search, trial.number, trial.value) for trial in card.trials if trial.value is not None]
    title = f"{card.model}: {len(card.trials)} tuning trials, {len(card.trials) - len(valued)} of them pruned"
    with canvas(title, 1, synthetic=card.synthetic, columns=1, height=3.0) as page:
        (axes,) = page.panels
        for search, trials in grouped(sorted(valued), lambda trial: trial[0]).items():
            _draw_search(axes, search, [number for _, number, _ in trials], [value for _, _, value in trials])
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.set(title="Each trial, and the best so far", xlabel="Trial", ylabel="Objective, inner split")
        axes.legend(loc="best", ncols=6)
        return page


def _draw_search(axes: Axes, search: str, numbers: Sequence[int], values: Sequence[float]) -> None:
    colour, width = ("black", 2) if search == REFIT else (None, 1)
    (best,) = axes.step(numbers, list(accumulate(values, max)), where="post", color=colour, lw=width, label=search)
    axes.plot(numbers, values, ".", color=best.get_color(), alpha=0.5)
