"""The command that times each stage and interface beside a plain implementation."""

import json
from pathlib import Path
from typing import Annotated

import typer

from mammocad.cli.console import progress_bar, say
from mammocad.cli.stage_commands import current_study

ONLY_HELP = "Rows, with commas: cascade, default, passes, patches, folds, bootstrap, import, help, cold, serve."


def benchmark(
    data: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="A data set to score and import; else the study's largest.")
    ] = None,
    only: Annotated[list[str] | None, typer.Option(metavar="ROWS", help=ONLY_HELP)] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Only try each row; its figures are rough.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Time a reproduced study's models and stages beside plain versions. Exit 1 if a row cannot be measured."""
    study = current_study()
    from mammocad.benchmark.suite import hardware, markdown, measure
    from mammocad.benchmark.timing import Workload

    names = [name for given in only or () for name in given.replace(",", " ").split()]
    with progress_bar() as progress:
        rows = measure(Workload(study, data, quick), names, progress)
    if as_json:
        say(json.dumps({"hardware": hardware(), "quick": quick, "rows": [row.as_json() for row in rows]}))
    else:
        say(f"{markdown(rows)}\n\nWall-clock times{', rough (--quick),' * quick} on {hardware()}.")
    raise typer.Exit(1 if any(isinstance(row.result, str) for row in rows) else 0)
