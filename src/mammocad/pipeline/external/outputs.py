"""The folder that `evaluate --out` writes."""

from collections.abc import Sequence
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.storage import write_json
from mammocad.pipeline.external.data import ExternalData
from mammocad.pipeline.external.evaluation import ExternalResult
from mammocad.pipeline.trained import Metrics
from mammocad.reporting.evaluation import Comparisons
from mammocad.reporting.figures.plots import write_plots
from mammocad.reporting.flat_tables import FINDING_COLUMNS, write_comparisons, write_findings, write_predictions
from mammocad.reporting.html_report import write_report
from mammocad.reporting.results.out_of_git import keep_out_of_git

METRICS, COMPARISONS, FIGURES = "metrics.json", "comparisons.csv", "figures"
PREDICTIONS, FINDINGS, REPORT = PRIVATE = "predictions.csv", "findings.csv", "report.html"
"""These name patients or show their images."""


def prepare_folder(folder: Path, inputs: Sequence[Path]) -> None:
    """Make the folder, unless writing there would replace one of the `inputs`, or any file of the user's own."""
    existing = [folder / name for name in (*PRIVATE, METRICS, COMPARISONS) if (folder / name).exists()]
    # The findings are written first, and mark the folder as this command's.
    header = ",".join(FINDING_COLUMNS).encode()
    is_own = (folder / FINDINGS).is_file() and (folder / FINDINGS).read_bytes().startswith(header)
    for path in existing:
        if not is_own or any(given.exists() and path.samefile(given) for given in inputs):
            raise UserError(f"{path} would be replaced; choose another --out")
    keep_out_of_git(folder, [f"/{name}" for name in PRIVATE], [folder / name for name in PRIVATE])


def write_folder(
    folder: Path, data: ExternalData, result: ExternalResult, comparisons: Comparisons, settings: EvaluateSettings
) -> Path:
    """Write the tables, figures and report into a prepared folder, and return the report's path."""
    write_findings(folder / FINDINGS, result.evaluations)
    write_predictions(folder / PREDICTIONS, result.evaluations)
    write_comparisons(folder / COMPARISONS, comparisons)
    write_json(folder / METRICS, result.metrics, Metrics)
    write_plots(folder / FIGURES, result.evaluations, settings)
    write_report(folder / REPORT, result.evaluations, settings, data.load, comparisons)
    return folder / REPORT
