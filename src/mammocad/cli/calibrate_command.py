"""`calibrate`: the same weights with a new calibration and threshold."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from mammocad.cli.console import progress_bar, say, warn
from mammocad.core.errors import UserError

SUFFIX = "-calibrated"
LONGEST_NAME = 40


def _share(value: float | None) -> float | None:
    if value is not None and not 0 < value < 1:
        raise typer.BadParameter("give a share between 0 and 1, such as 0.9 for 90%")
    return value


def calibrate(
    model: Annotated[str | None, typer.Option(help="As `score --model`.")] = None,
    data: Annotated[Path | None, typer.Option(help="Labelled local images that the model never trained on.")] = None,
    prevalence: Annotated[
        float | None, typer.Option(callback=_share, help="The share of breasts with cancer, if not that of the data.")
    ] = None,
    specificity: Annotated[
        float | None, typer.Option(callback=_share, help="The share of negative breasts to leave unflagged.")
    ] = None,
    recall_rate: Annotated[float | None, typer.Option(callback=_share, help="The share of exams to flag.")] = None,
    hold_out: Annotated[
        float | None, typer.Option(callback=_share, help="The share of patients to keep out of the fit, as a check.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The name of that data set in the results.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write the model to this new folder, and register nothing.")] = None,
    skip_unreadable: Annotated[bool, typer.Option("--skip-unreadable", help="Leave out unreadable images.")] = False,
) -> None:
    """Refit a model's calibration and cancer threshold without training, and register it as a challenger."""
    from mammocad.core.study_folder import is_study, study_root
    from mammocad.datasets.layouts import read_dataset
    from mammocad.metrics.calibration import CalibrationGoal
    from mammocad.pipeline.external.calibration import recalibrate
    from mammocad.pipeline.external.data import ExternalData
    from mammocad.pipeline.external.text import calibration_text
    from mammocad.pipeline.study import Study, current_params
    from mammocad.promotion.champions import submit
    from mammocad.registry.identity import registered_as
    from mammocad.registry.journal.sharing import copy_model
    from mammocad.registry.locate import locate
    from mammocad.registry.store import open_store

    if specificity and recall_rate:
        raise typer.BadParameter("one threshold cannot meet both --specificity and --recall-rate; give one")
    if data is None and (hold_out or name):
        raise typer.BadParameter("--hold-out and --name need --data")
    root, params = study_root(), current_params()
    store = open_store(root)
    if out is None:
        if not is_study(root):
            raise UserError("there is no study here to register in; give --out DIR, or make one with `mammocad init`")
        store.require_writable()
    elif out.exists() and (out.is_file() or any(out.iterdir())):
        raise UserError(f"{out} is in use; give a new folder")
    parent = locate(store, model)
    new_name = parent.manifest.model
    if not registered_as(store, new_name, parent.manifest.content_hash):
        new_name = new_name.removesuffix(SUFFIX)[: LONGEST_NAME - len(SUFFIX)] + SUFFIX
    default = None if recall_rate else params.evaluate.operating_specificity
    goal = CalibrationGoal(specificity or default, recall_rate, prevalence)
    with progress_bar() as progress:
        dataset = read_dataset(data, name, progress) if data else None
        local = ExternalData.read(dataset, Study(store.home).data, skip_unreadable, progress) if dataset else None
        result = recalibrate(parent, new_name, local, goal, params.evaluate, hold_out)
    for warning in result.warnings:
        warn(warning)
    say(calibration_text(result.before, result.after))
    if prevalence:
        say("ppv, npv and recall_rate are at the data's own prevalence, not the stated one.")
    say(f"\nFor {goal}, a breast is flagged above {result.model.calibration.breast_threshold:.4g}.")
    if out:
        with tempfile.TemporaryDirectory() as scratch:
            copy_model(result.model.save(Path(scratch)), out)
        say(f"Use it with --model {out.absolute()}")
    else:
        submission = submit(root, result.model, params.gate)
        say(f"{submission}\nUse it with --model {new_name}/{submission.version}")
