"""The command that shows a study's errors."""

from typing import Annotated

import typer

from mammocad.cli.console import progress_bar, say
from mammocad.cli.stage_commands import current_study


def review(
    model: Annotated[str | None, typer.Argument(help="One of the study's models; by default dense.")] = None,
    top: Annotated[int, typer.Option(min=1, help="The most lines in each list.")] = 50,
) -> None:
    """Write a page of a model's out-of-fold errors, on which to find wrong labels and tick images for exclusion."""
    from mammocad.pipeline.review import review_errors

    with progress_bar() as progress:
        path, page = review_errors(current_study(), model, top, progress)
    for listing in page.listings:
        say(f"{listing.name}: {len(listing.entries)}")
    say(f"Open {path}")
