"""The entry points of the DVC stages."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mammocad.cli.console import progress_bar, say, warn

if TYPE_CHECKING:
    from mammocad.pipeline.study import Study

Model = Annotated[str, typer.Argument(help="One of `models` in params.yaml.")]
STAGE_HELP = "fingerprint, split, prepare, a cache such as candidates or patches, report, or register."


def current_study() -> "Study":
    from mammocad.pipeline.study import Study

    return Study.find()


@contextmanager
def _running(stage: str) -> Iterator[tuple["Study", Callable[[], None]]]:
    """A stage imports its work inside this block, once its code has been hashed."""
    from mammocad.pipeline.execution.running import running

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
    data: Annotated[Path | None, typer.Option(help="A data set that the models never trained on.")] = None,
    model: Annotated[list[str] | None, typer.Option(help="As `score --model`. Repeat it to compare.")] = None,
    predictions: Annotated[list[Path] | None, typer.Option(help="A table of path and score. Repeatable.")] = None,
    out: Annotated[Path | None, typer.Option(help="Write the metrics, predictions and report to this folder.")] = None,
    name: Annotated[str | None, typer.Option(help="The name of the data set in the results.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the metrics as JSON.")] = False,
    skip_unreadable: Annotated[bool, typer.Option("--skip-unreadable", help="Leave out unreadable images.")] = False,
    skip_missing: Annotated[bool, typer.Option("--skip-missing", help="Leave out images that a table lacks.")] = False,
) -> None:
    """Measure the study's models out of fold or, with --data, compare models and predictions on another data set."""
    if data is not None:
        from mammocad.cli.evaluate_command import evaluate_on

        skipping = {"skip_unreadable": skip_unreadable, "skip_missing": skip_missing}
        evaluate_on(data, model or (), predictions or (), name=name, out=out, as_json=as_json, **skipping)
    elif model or predictions or out or name:
        raise typer.BadParameter("--model, --predictions, --out and --name need --data")
    else:
        _evaluate_study(as_json)


def _evaluate_study(as_json: bool) -> None:
    with _running("evaluate") as (study, _):
        from mammocad.core.settings.evaluate import HEADLINES
        from mammocad.pipeline.stages.evaluate import run

        evaluations = run(study)
    if as_json:
        say(study.metrics_file.read_text().rstrip())
        return
    for evaluation in evaluations:
        for dataset, values in evaluation.metrics.items():
            figures = ", ".join(_with_interval(values, name) for name in HEADLINES if name in values)
            is_synthetic = all(info.synthetic for info in evaluation.datasets)
            say(f"{evaluation.name} on {dataset}{' (synthetic)' * is_synthetic}: {figures}")


def _with_interval(values: dict[str, float], name: str) -> str:
    interval = f" ({values[f'{name}_low']:.2f} to {values[f'{name}_high']:.2f})" if f"{name}_low" in values else ""
    return f"{name} {values[name]:.2f}{interval}"


def stage(name: Annotated[str, typer.Argument(help=STAGE_HELP)]) -> None:
    """Run one of the other DVC stages. `dvc repro` calls this."""
    study = current_study()
    if name in STAGES:
        STAGES[name]()
    elif name in study.params.caches:
        _fill_cache(name)
    else:
        raise typer.BadParameter(f"{name!r} is none of {', '.join([*STAGES, *study.params.caches])}")


def _fingerprint() -> None:
    from mammocad.pipeline.stages.fingerprint import run

    _say_all(run(current_study()))


def _split() -> None:
    with _running("split") as (study, _):
        from mammocad.pipeline.stages.split import run

        _say_all(run(study))


def _prepare() -> None:
    with _running("prepare") as (study, _), progress_bar() as progress:
        from mammocad.pipeline.stages.prepare import run

        run(study, progress)


def _fill_cache(name: str) -> None:
    with _running(name) as (study, _), progress_bar() as progress:
        from mammocad.pipeline.stages.cache import run

        run(study, name, progress)


def _report() -> None:
    with _running("report") as (study, _):
        from mammocad.pipeline.stages.report import run

        run(study)


def _register() -> None:
    from mammocad.pipeline.execution.running import confirm_trained_code, writing
    from mammocad.pipeline.stages.register import run

    study = current_study()
    confirm_trained_code(study)
    with writing(study, "register", warn):
        _say_all(run(study))
    say(f"Report: {study.report_file}")


STAGES = {"fingerprint": _fingerprint, "split": _split, "prepare": _prepare, "report": _report, "register": _register}
