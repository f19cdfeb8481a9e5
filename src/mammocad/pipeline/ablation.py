"""The CNN paper's ablation on a study. It is no DVC stage: it costs five cross-validations."""

from mammocad.core.progress import Progress
from mammocad.core.storage import atomic
from mammocad.experiments.ablation import ROWS, RowSpec, row_outcomes
from mammocad.metrics.summary import summarise
from mammocad.models.curriculum.inception import BACKBONE
from mammocad.pipeline.inputs import load_inputs
from mammocad.pipeline.study import Study
from mammocad.training.backbones import create_backbone


def run(study: Study, imagenet: str, progress: Progress) -> str:
    """Write reports/ablation.md and return it. Finished fits are kept, so a second run only counts."""
    inputs = load_inputs(study, "curriculum")
    # Missing weights should stop the run now, not at its fourth row.
    create_backbone(BACKBONE, imagenet)
    datasets = inputs.split.datasets
    names = [f"{dataset.name}{' (synthetic)' * dataset.synthetic}" for dataset in datasets]
    table = [["Network", "Pre-training", "Augmentation", *names, "The paper, on DDSM"], ["---"] * (4 + len(names))]
    for number, row in enumerate(ROWS):
        spec = RowSpec("curriculum", study.params, study.work, row, imagenet)
        outcomes = row_outcomes(spec, inputs.samples, inputs.parts, study.scratch / f"ablation-{number}", progress)
        metrics = summarise(outcomes, study.params.evaluate)
        cells = [_auc(metrics.get(dataset.name, {})) for dataset in datasets]
        table.append([row.network, row.pretraining, row.augmentation, *cells, f"{row.published_auc:.2f}"])
    lines = [f"| {' | '.join(cells)} |" for cells in table]
    caption = f"Breast AUC with its 95% interval; {inputs.split.description}. Every row trains on equal multiply-adds."
    text = "\n".join([*lines, "", caption])
    with atomic(study.reports / "ablation.md") as path:
        path.write_text(text + "\n", encoding="utf-8")
    return text


def _auc(metrics: dict[str, float]) -> str:
    if "breast_auc" not in metrics:
        return "not measurable"
    return f"{metrics['breast_auc']:.2f} ({metrics['breast_auc_low']:.2f}–{metrics['breast_auc_high']:.2f})"
