"""One self-contained page for a run."""

import json
from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mammocad.core.records import DatasetInfo
from mammocad.core.settings.evaluate import EvaluateSettings
from mammocad.core.storage import atomic
from mammocad.metrics.calibration import NEVER_MARKED
from mammocad.metrics.paired import Difference
from mammocad.metrics.subgroups import Subgroup, subgroups_of
from mammocad.reporting.cohort_table import CohortRow, cohort_table
from mammocad.reporting.drawing import MARKED, TRUTH, UNMARKED
from mammocad.reporting.evaluation import (
    COMPARED,
    Comparisons,
    DatasetEvaluation,
    Evaluation,
    comparisons_of,
    p_text,
    results_by_dataset,
)
from mammocad.reporting.figures.canvas import Canvas, model_colours
from mammocad.reporting.figures.result_figures import (
    CASCADE_LAYOUT,
    CASCADE_PAPER,
    CNN_LAYOUT,
    CNN_PAPER_AUC,
    results_figure,
)
from mammocad.reporting.figures.training_figures import training_figures
from mammocad.reporting.gallery import GalleryRow, ImageLoader, gallery_of

TEMPLATES = Path(__file__).with_name("templates")
TABLES = {
    "headline": {
        "breast_auc": "Breast AUC",
        "pr_auc": "PR-AUC",
        "sensitivity_at_90_specificity": "Sensitivity at 90% specificity",
        "tpr_mean": "Mean mass TPR",
        "cancer_tpr_mean": "Mean TPR, malignant masses",
        "calcification_tpr_mean": "Mean calcification TPR",
    },
    "At each model's own thresholds": {
        "sensitivity": "Sensitivity",
        "specificity": "Specificity",
        "ppv": "PPV",
        "npv": "NPV",
        "recall_rate": "Recall rate",
        "mass_sensitivity": "Masses marked",
        "mass_fpi": "False mass marks an image",
        "calcification_sensitivity": "Clusters marked",
        "calcification_fpi": "False cluster marks an image",
    },
    "Lesions": {
        "tpr_at_0_1_fpi": "Mass TPR at 0.1 FPI",
        "tpr_at_0_5_fpi": "at 0.5 FPI",
        "tpr_at_1_fpi": "at 1 FPI",
        "cancer_tpr_at_0_1_fpi": "Malignant masses at 0.1 FPI",
        "cancer_tpr_at_1_fpi": "at 1 FPI",
        "calcification_cancer_tpr_mean": "Mean TPR, malignant clusters",
        "mass_free_tpr_mean": "Mean mass TPR, FPI on mass-free images only",
        "mass_dice": "Dice of found masses",
        "mass_malignancy_auc": "Malignancy AUC of found masses",
    },
}
"""By title, each table's metrics and their labels."""
DEVELOPMENT_LAYOUTS = ("inbreast", "mias", "cbis-ddsm", "rsna")


@dataclass(frozen=True, slots=True)
class DatasetSection:
    """`subgroups` holds a row a subgroup, with each model's figures by its name."""

    info: DatasetInfo
    results: list[DatasetEvaluation]
    figure: Canvas | None
    cohort: dict[str, list[CohortRow]]
    differences: dict[tuple[str, str], dict[str, Difference]]
    subgroups: dict[tuple[str, str], dict[str, Subgroup]]
    galleries: dict[str, list[GalleryRow]]

    @property
    def measured(self) -> set[str]:
        return {name for result in self.results for name in result.metrics}


def write_report(
    path: Path,
    evaluations: Sequence[Evaluation],
    settings: EvaluateSettings,
    load: ImageLoader,
    comparisons: Comparisons | None = None,
) -> None:
    """Write the page. The same inputs give the same bytes.

    `load` gives a case's prepared picture, for the gallery. `comparisons` are worked out unless given.
    """
    comparisons = comparisons or comparisons_of(evaluations, settings)
    sections = [
        _section(info, results, comparisons, load)
        for info, results in results_by_dataset(evaluations, settings).items()
    ]
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda content: b64encode(content).decode()
    environment.filters["json"] = lambda value: json.dumps(value, indent=2, ensure_ascii=False)
    environment.filters["p"] = p_text
    page = environment.get_template("report.html.j2").render(
        sections=sections,
        evaluations={one.name: one for one in evaluations},
        training_figures={one.name: training_figures(one.card) for one in evaluations if one.card},
        tables=TABLES,
        measured=set().union(*(section.measured for section in sections)),
        compared={name: label for table in TABLES.values() for name, label in table.items() if name in COMPARED},
        development_layouts=DEVELOPMENT_LAYOUTS,
        settings=settings,
        never_marked=NEVER_MARKED,
        cascade_paper=any(one.info.layout == CASCADE_LAYOUT for one in sections) and CASCADE_PAPER,
        cnn_paper_auc=any(one.info.layout == CNN_LAYOUT for one in sections) and CNN_PAPER_AUC,
        colours=model_colours(one.name for one in evaluations),
        outline_colours={"truth": TRUTH, "marked finding": MARKED, "finding below the operating point": UNMARKED},
    )
    with atomic(path) as partial:
        partial.write_text(page, encoding="utf-8", errors="backslashreplace")


def _section(
    info: DatasetInfo, results: list[DatasetEvaluation], comparisons: Comparisons, load: ImageLoader
) -> DatasetSection:
    subgroups: dict[tuple[str, str], dict[str, Subgroup]] = {}
    for result in results:
        for subgroup in subgroups_of(result.cohort, result.settings):
            shown = subgroup if "mass" in result.kinds else replace(subgroup, tpr=None)
            if shown.images or shown.tpr:
                subgroups.setdefault((shown.factor, shown.level), {})[result.model] = shown
    largest = max((result.cohort.outcomes for result in results), key=len)
    return DatasetSection(
        info,
        results,
        results_figure(info, results),
        cohort_table([outcome.case for outcome in largest]),
        {pair: datasets[info.name] for pair, datasets in comparisons.items() if info.name in datasets},
        subgroups,
        {result.model: gallery_of(result, load) for result in results if result.kinds},
    )
