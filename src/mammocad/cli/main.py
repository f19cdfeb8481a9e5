"""The `mammocad` command. Commands import their work when they run, so that `--help` is quick."""

import sys

import typer

from mammocad.cli.console import warn
from mammocad.core.errors import UserError

app = typer.Typer(
    help="Reproducible, honestly measured mammography models. Research software, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main() -> None:
    try:
        app()
    except (UserError, OSError) as error:
        warn(f"Error: {error}")
        sys.exit(1)
