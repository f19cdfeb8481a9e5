"""The command that rebuilds the model inside the package."""

from pathlib import Path
from typing import Annotated

import typer

from mammocad.cli.console import progress_bar, say


def build_starter(
    cbis: Annotated[Path, typer.Argument(help="CBIS-DDSM's mass training set, as `import` reads it.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The study to make, or to go on with.")],
) -> None:
    """Train the starter model again from CBIS-DDSM."""
    from mammocad.datasets.importing.adding import import_dataset
    from mammocad.datasets.patients.clues import CBIS
    from mammocad.pipeline.execution.tools import dvc
    from mammocad.pipeline.scaffold import changing_data
    from mammocad.pipeline.starter import starter_study, write_starter

    study = starter_study(folder)
    with changing_data(study), progress_bar() as progress:
        say(str(import_dataset(cbis, study.data, CBIS, progress=progress)))
    dvc(study, "repro", "evaluate", shown=True)
    say(f"Wrote {write_starter(study)}. Use it with --model, or copy its files into src/mammocad/starter.")
