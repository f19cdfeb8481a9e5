"""One self-contained page for a run."""

import json
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mammocad.core.records import DatasetInfo
from mammocad.core.settings.evaluate import HEADLINES, EvaluateSettings
from mammocad.core.storage import atomic
from mammocad.metrics.calibration import fit_calibration
from mammocad.metrics.cohort import counted_kinds
from mammocad.metrics.paired import Difference, paired_differences
from mammocad.metrics.subgroups import Subgroup, subgroups_of
from mammocad.reporting.drawing import MARKED, TRUTH, UNMARKED
from mammocad.reporting.evaluation import DatasetEvaluation, Evaluation, results_by_dataset
from mammocad.reporting.figures.canvas import model_colours
from mammocad.reporting.figures.result_figures import CASCADE_PAPER, CNN_PAPER_AUC, results_figure
from mammocad.reporting.figures.training_figures import training_figures
from mammocad.reporting.gallery import GalleryRow, ImageLoader, gallery_of

TEMPLATES = Path(__file__).with_name("templates")
METRIC_LABELS = {
    "breast_auc": "Breast AUC",
    "tpr_at_0_1_fpi": "Mass TPR at 0.1 FPI",
    "tpr_at_0_5_fpi": "at 0.5 FPI",
    "tpr_at_1_fpi": "at 1 FPI",
    "tpr_mean": "Mean mass TPR",
    "mass_free_tpr_mean": "Mean mass TPR, FPI on mass-free images only",
    "mass_dice": "Dice of found masses",
    "mass_malignancy_auc": "Malignancy AUC of found masses",
    "calcification_tpr_mean": "Mean calcification TPR",
}
DEVELOPMENT_LAYOUTS = ("inbreast", "mias")


@dataclass(frozen=True, slots=True)
class DatasetSection:
    """`subgroups` holds a row a subgroup, with each model's figures by its name."""

    info: DatasetInfo
    results: list[DatasetEvaluation]
    figure: bytes
    differences: dict[tuple[str, str], dict[str, Difference]]
    subgroups: dict[tuple[str, str], dict[str, Subgroup]]
    galleries: dict[str, list[GalleryRow]]


def write_report(path: Path, evaluations: Sequence[Evaluation], settings: EvaluateSettings, load: ImageLoader) -> None:
    """`load` gives a case's prepared picture, for the gallery. The same inputs give the same bytes."""
    sections = [
        _section(info, results, settings, load) for info, results in results_by_dataset(evaluations, settings).items()
    ]
    measured = {name for section in sections for result in section.results for name in result.metrics}
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    environment.filters["json"] = lambda value: json.dumps(value, indent=2, ensure_ascii=False)
    page = environment.get_template("report.html.j2").render(
        sections=sections,
        models=[(one.card, fit_calibration(one.outcomes, settings), training_figures(one.card)) for one in evaluations],
        kinds={one.card.model: counted_kinds(one.outcomes) for one in evaluations},
        headline={name: label for name, label in METRIC_LABELS.items() if name in measured},
        compared=[name for name in HEADLINES if name in measured],
        development_layouts=DEVELOPMENT_LAYOUTS,
        settings=settings,
        cascade_paper=CASCADE_PAPER,
        cnn_paper_auc=CNN_PAPER_AUC,
        colours=model_colours(one.card.model for one in evaluations),
        outline_colours={"truth": TRUTH, "marked finding": MARKED, "finding below the operating point": UNMARKED},
    )
    with atomic(path) as partial:
        partial.write_text(page, encoding="utf-8", errors="backslashreplace")


def _section(
    info: DatasetInfo, results: list[DatasetEvaluation], settings: EvaluateSettings, load: ImageLoader
) -> DatasetSection:
    differences: dict[tuple[str, str], dict[str, Difference]] = {}
    for earlier, later in combinations(results, 2):
        paired = paired_differences(later.cohort.outcomes, earlier.cohort.outcomes, settings)
        differences[later.model, earlier.model] = paired.get(info.name, {})
    subgroups: dict[tuple[str, str], dict[str, Subgroup]] = {}
    for result in results:
        for subgroup in subgroups_of(result.cohort, settings):
            subgroups.setdefault((subgroup.factor, subgroup.level), {})[result.model] = subgroup
    galleries: dict[str, list[GalleryRow]] = {result.model: gallery_of(result, load) for result in results}
    return DatasetSection(info, results, results_figure(info, results), differences, subgroups, galleries)
