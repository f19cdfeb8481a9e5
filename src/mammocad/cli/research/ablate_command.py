"""`mammocad ablate`."""

from typing import Annotated

import typer

from mammocad.cli.console import progress_bar, say
from mammocad.cli.stage_commands import current_study


def ablate(
    weights: Annotated[
        str, typer.Option(help="InceptionV3's ImageNet weights: imagenet to download them, or a folder.")
    ] = "imagenet",
) -> None:
    """Repeat the CNN paper's five-row table on this study, after `dvc repro split patches`."""
    from mammocad.pipeline.ablation import run

    with progress_bar() as progress:
        table = run(current_study(), weights, progress)
    say(table)
