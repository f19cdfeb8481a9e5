"""The commands that compare, promote and list registered models."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mammocad.cli.console import progress_bar, say, warn
from mammocad.core.errors import UserError
from mammocad.core.progress import Progress, silent
from mammocad.core.study_folder import study_root

if TYPE_CHECKING:
    from mammocad.experiments.params import Params
    from mammocad.promotion.gate import Gate
    from mammocad.promotion.verdict import Verdict

Model = Annotated[str | None, typer.Argument(help="A model's name. By default every registered model.")]
Number = Annotated[int | None, typer.Option("--version", help="Take this version in place of the challenger.")]
Markdown = Annotated[Path | None, typer.Option(help="Also write the table to this file, for a pull request.")]
BASELINE_HELP = "A predictions file to hold the challenger to or, with --metrics, a metrics file."
Reason = Annotated[str, typer.Option(help="Why; recorded in the model's history.")]


def gate(
    model: Model = None,
    number: Number = None,
    metrics: Annotated[Path | None, typer.Option(help="Judge this metrics file, with no registry.")] = None,
    baseline: Annotated[Path | None, typer.Option(help=BASELINE_HELP)] = None,
    skip_missing: Annotated[bool, typer.Option("--skip-missing", help="Leave out images that it lacks.")] = False,
    params: Annotated[Path | None, typer.Option(help="Take settings from this file, not the study's.")] = None,
    markdown: Markdown = None,
) -> None:
    """Compare challenger with champion. Exit 0: passed; 1: regression; 2: cannot compare."""
    from mammocad.promotion.file_gate import gate_files
    from mammocad.promotion.predictions_gate import gate_predictions, is_predictions_file
    from mammocad.promotion.verdict import worst

    with _failing_as_cannot_compare():
        if metrics is None and baseline is None:
            with progress_bar() as progress:
                verdicts = _registry_gate(model, number, progress, params).check(model, number)
        elif baseline is not None and is_predictions_file(baseline):
            if metrics is not None:
                raise UserError(f"{baseline} is paired with the challenger's own predictions; leave out --metrics")
            registry = _registry_gate(model, number, silent, params)
            verdicts = gate_predictions(registry, baseline, model, number, skip_missing)
        elif metrics is None or baseline is None or number is not None:
            raise UserError("--metrics and a metrics file as --baseline go together, and without --version")
        else:
            verdicts = gate_files(metrics, baseline, _params(params).gate, model)
        _show(verdicts, markdown)
    raise typer.Exit(worst(verdict.status for verdict in verdicts).value)


def promote(
    model: Model = None,
    number: Number = None,
    force: Annotated[bool, typer.Option("--force", help="Promote whatever the verdict. Needs --reason.")] = False,
    reason: Reason = "",
    markdown: Markdown = None,
) -> None:
    """Make the challenger champion if it passes the gate. Exit codes are the gate's."""
    from mammocad.promotion import champions as promotion
    from mammocad.promotion.verdict import worst

    with _failing_as_cannot_compare():
        with progress_bar() as progress:
            results = promotion.promote(
                _registry_gate(model, number, progress), model, number, force=force, reason=reason
            )
        try:
            _show([result.verdict for result in results], markdown)
        finally:
            say("\n".join(result.message for result in results))
    raise typer.Exit(worst(result.status for result in results).value)


def rollback(
    model: Annotated[str | None, typer.Argument(help="By default, the models of the latest promotion.")] = None,
    reason: Reason = "",
) -> None:
    """Restore the champion before the present one. Exit 2 if there is none."""
    from mammocad.pipeline.study import Study
    from mammocad.promotion import champions as promotion
    from mammocad.registry.store import open_store

    with _failing_as_cannot_compare():
        for version in promotion.rollback(open_store(Study.find().root), model, reason):
            say(f"{version.model} version {version.number} is champion again.")


def versions(
    model: Model = None,
    as_json: Annotated[bool, typer.Option("--json", help="One object a model, with all its settings.")] = False,
) -> None:
    """List each version's commit, data hash, settings and verdict, and the history of champions."""
    from mammocad.promotion.listing import describe_registered, versions_text
    from mammocad.registry.journal.synchronising import current_registry
    from mammocad.registry.store import open_store

    described = [describe_registered(registered) for registered in current_registry(open_store(study_root()), model)]
    say("\n".join(map(json.dumps, described)) if as_json else "\n\n".join(map(versions_text, described)))


@contextmanager
def _failing_as_cannot_compare() -> Iterator[None]:
    """Exit code 1 is kept for a regression."""
    try:
        yield
    except (UserError, OSError) as error:
        warn(f"Error: {error}")
        raise typer.Exit(2) from error


def _params(file: Path | None = None) -> "Params":
    """That file's settings, else the study's, or the defaults outside one."""
    from mammocad.experiments.params import Params, load_params
    from mammocad.pipeline.study import Study

    if file is not None:
        return load_params(file)
    study = Study(study_root())
    return study.params if study.params_file.is_file() else Params()


def _registry_gate(model: str | None, number: int | None, progress: Progress, file: Path | None = None) -> "Gate":
    from mammocad.pipeline.study import Study
    from mammocad.promotion.gate import Gate
    from mammocad.registry.store import open_store

    if number is not None and model is None:
        raise UserError("--version needs the model's name")
    study, params = Study.find(), _params(file)
    return Gate(open_store(study.root), study.data, params.gate, params.evaluate, progress)


def _show(verdicts: Sequence["Verdict"], markdown: Path | None) -> None:
    from mammocad.core.storage import atomic
    from mammocad.promotion.verdict_text import as_markdown, as_text

    say(as_text(verdicts))
    if markdown is not None:
        with atomic(markdown) as partial:
            partial.write_text(as_markdown(verdicts), encoding="utf-8")
