"""Results on outside data, as the command line shows them."""

from collections.abc import Mapping, Sequence

from mammocad.metrics.held_out import BREAST_RATES
from mammocad.promotion.verdict_text import aligned
from mammocad.registry.tracking import Metrics
from mammocad.reporting.evaluation import COMPARED, Comparisons, Evaluation, p_text


def results_text(evaluations: Sequence[Evaluation], comparisons: Comparisons) -> str:
    """Each model's metrics in a column, and then the paired tests."""
    lines = [f"{one.name}: {one.version}" for one in evaluations]
    lines += ["", *_side_by_side({one.name: one.metrics for one in evaluations})]
    for (later, earlier), datasets in comparisons.items():
        rows = [
            (name, f"{one.difference:+z.3f} ({one.low:+z.3f} to {one.high:+z.3f})", *map(p_text, p_values))
            for rates in datasets.values()
            for name, one in rates.items()
            if name in COMPARED and (p_values := (one.bootstrap_p, one.delong_p))
        ]
        heading = f"{later} - {earlier}", "Difference (95% interval)", "p, bootstrap", "p, DeLong"
        lines += ["", *aligned([heading, *rows])] if rows else []
    return "\n".join(lines)


def calibration_text(before: Metrics, after: Metrics) -> str:
    """What the old and the new threshold do."""
    shown = "patients", "breasts", "positive_breasts", "breast_auc", *BREAST_RATES
    return "\n".join(_side_by_side({"Before": before, "After": after}, shown))


def _side_by_side(columns: Mapping[str, Metrics], shown: Sequence[str] = ()) -> list[str]:
    rows = [("Data set", "Metric", *columns)]
    for dataset in next(iter(columns.values())):
        values = [metrics[dataset] for metrics in columns.values()]
        names = dict.fromkeys(name for own in values for name in own if not name.endswith(("_low", "_high")))
        rows += [(dataset, name, *(_cell(own, name) for own in values)) for name in shown or names if name in names]
    return aligned(rows)


def _cell(values: Mapping[str, float], name: str) -> str:
    """A count as it is, and a rate with its interval."""
    if f"{name}_low" in values:
        return f"{values[name]:.3f} ({values[f'{name}_low']:.3f} to {values[f'{name}_high']:.3f})"
    return f"{values[name]:.0f}" if name in values else ""
