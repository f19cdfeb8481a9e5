"""The entry points of the DVC stages."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from mammocad.cli.console import progress_bar, say, warn

if TYPE_CHECKING:
    from mammocad.pipeline.study import Study

Model = Annotated[Literal["cascade", "curriculum", "dense"], typer.Argument(help="The model.")]
HEADLINES = ("breast_auc", "tpr_at_1_fpi", "tpr_mean")

stages = typer.Typer(help="The other DVC stages. `dvc repro` calls them.", no_args_is_help=True, rich_markup_mode=None)


def current_study() -> "Study":
    from mammocad.pipeline.study import Study

    return Study.find()


@contextmanager
def _running(stage: str) -> Iterator[tuple["Study", Callable[[], None]]]:
    """A stage imports its work inside this block, once its code has been hashed."""
    from mammocad.pipeline.running import running

    study = current_study()
    with running(study, stage, warn) as confirm:
        yield study, confirm


def _say_all(lines: Iterable[object]) -> None:
    for line in lines:
        say(str(line))


def tune(model: Model) -> None:
    """Search for a model's settings inside each fold. Start it again to resume, or to add a worker."""
    with _running(f"tune@{model}") as (study, _), progress_bar() as progress:
        from mammocad.pipeline.stages.tune import run

        lines = run(study, model, progress)
    _say_all(lines)


def train(model: Model) -> None:
    """Cross-validate a model, and refit it on all training patients."""
    with _running(f"train@{model}") as (study, confirm), progress_bar() as progress:
        from mammocad.pipeline.stages.train import run

        lines = run(study, model, progress, confirm)
    _say_all(lines)


def evaluate(
    model: Annotated[str | None, typer.Option(metavar="URI", help="A registered model, to run on --data.")] = None,
    data: Annotated[Path | None, typer.Option(help="A data set that the model never trained on.")] = None,
    name: Annotated[str | None, typer.Option(help="The name of that data set in the results.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the metrics as JSON.")] = False,
    skip_unreadable: Annotated[bool, typer.Option("--skip-unreadable", help="Leave out unreadable images.")] = False,
) -> None:
    """Measure the study's models out of fold or, with --data, a registered model on another data set."""
    if data is not None:
        from mammocad.cli.evaluate_command import evaluate_registered

        evaluate_registered(data, model, name, as_json, skip_unreadable)
    elif model is not None or name is not None:
        raise typer.BadParameter("--model and --name need --data")
    else:
        _evaluate_study(as_json)


def _evaluate_study(as_json: bool) -> None:
    with _running("evaluate") as (study, _):
        from mammocad.pipeline.stages.evaluate import run

        evaluations = run(study)
    if as_json:
        say(study.metrics_file.read_text().rstrip())
        return
    for evaluation in evaluations:
        for dataset, values in evaluation.metrics.items():
            figures = ", ".join(_with_interval(values, name) for name in HEADLINES if name in values)
            say(f"{evaluation.card.model} on {dataset}{' (synthetic)' * evaluation.card.synthetic}: {figures}")


def _with_interval(values: dict[str, float], name: str) -> str:
    interval = f" ({values[f'{name}_low']:.2f} to {values[f'{name}_high']:.2f})" if f"{name}_low" in values else ""
    return f"{name} {values[name]:.2f}{interval}"


@stages.command()
def fingerprint() -> None:
    """Check params.yaml and hash the code that each stage runs."""
    from mammocad.pipeline.stages.fingerprint import run

    _say_all(run(current_study()))


@stages.command()
def split() -> None:
    """Divide the patients, and check that models can learn from them."""
    with _running("split") as (study, _):
        from mammocad.pipeline.stages.split import run

        _say_all(run(study))


@stages.command()
def prepare() -> None:
    """Turn each file into the picture that models see."""
    with _running("prepare") as (study, _), progress_bar() as progress:
        from mammocad.pipeline.stages.prepare import run

        run(study, progress)


@stages.command()
def candidates() -> None:
    """Sift each image and describe its superpixels, for the cascade."""
    with _running("candidates") as (study, _), progress_bar() as progress:
        from mammocad.pipeline.stages.candidates import run

        run(study, progress)


@stages.command()
def patches() -> None:
    """List the positions that the networks learn from."""
    with _running("patches") as (study, _), progress_bar() as progress:
        from mammocad.pipeline.stages.patches import run

        run(study, progress)


@stages.command()
def report() -> None:
    """Write the page that compares the models."""
    with _running("report") as (study, _):
        from mammocad.pipeline.stages.report import run

        run(study)
    say(f"Report: {study.report_file}")


@stages.command()
def register() -> None:
    """Log and register each model that MLflow does not hold yet."""
    from mammocad.pipeline.stages.register import run
    from mammocad.pipeline.running import confirm_trained_code

    study = current_study()
    confirm_trained_code(study)
    _say_all(run(study))
