"""A study's errors page. It names files and shows patients, so it is no stage: DVC and MLflow never receive it."""

from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.progress import Progress
from mammocad.experiments.card import OUTCOMES
from mammocad.models.table import BUILT_IN
from mammocad.pipeline.study import Study
from mammocad.pipeline.trained import ModelFolder
from mammocad.reporting.results.out_of_git import keep_out_of_git
from mammocad.reporting.review.errors_page import write_errors_page
from mammocad.reporting.review.page import PAGE, PAGE_FILES, Page


def review_errors(study: Study, model: str | None, top: int, progress: Progress) -> tuple[Path, Page]:
    """Write the page of `model`, by default the trained one of the most preferred family. Returns its path too."""
    if model is not None:
        study.require_listed(model)
    listed = study.params.models
    names = [model] if model else [name for name in (*reversed(BUILT_IN), *listed) if name in listed]
    name = next((name for name in names if (study.model_folder(name) / OUTCOMES).is_file()), None)
    if name is None:
        raise UserError(f"{study.model_folder(names[0])}: has no out-of-fold predictions; run `dvc repro`")
    trained, folder = ModelFolder(name, study.model_folder(name)), study.work / "review" / name
    keep_out_of_git(folder, [f"/{PAGE}", f"/{PAGE_FILES}"], [folder / PAGE])
    page = write_errors_page(
        folder, trained.card(), trained.outcomes(), study.data, study.params.evaluate, top, progress
    )
    return folder / PAGE, page
