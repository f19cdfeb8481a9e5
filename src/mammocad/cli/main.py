"""The `mammocad` command. Commands import their work when they run, so that `--help` is quick."""

import sys

import typer

from mammocad.cli import registry_commands, stage_commands, study_commands
from mammocad.cli.console import warn
from mammocad.core.errors import UserError

app = typer.Typer(
    help="Reproducible, honestly measured mammography models. Research software, not a medical device.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    study_commands.init,
    study_commands.demo,
    study_commands.inspect,
    study_commands.import_,
    study_commands.preview,
    stage_commands.tune,
    stage_commands.train,
    stage_commands.evaluate,
    registry_commands.gate,
    registry_commands.promote,
    registry_commands.rollback,
    registry_commands.versions,
):
    app.command(command.__name__.rstrip("_"))(command)
app.add_typer(stage_commands.stages, name="stage")


def main() -> None:
    try:
        app()
    except (UserError, OSError) as error:
        warn(f"Error: {error}")
        sys.exit(1)
