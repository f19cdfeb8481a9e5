"""The `mammocad` command. Commands import their work when they run, so that `--help` is quick."""

import atexit
import errno
import gc
import logging
import sys
import warnings
from concurrent.futures import BrokenExecutor
from pathlib import Path

import typer

from mammocad.cli import (
    calibrate_command,
    export_command,
    label_commands,
    registry_commands,
    review_command,
    score_command,
    stage_commands,
    study_commands,
)
from mammocad.cli.research import ablate_command, benchmark_command, starter_command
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
    label_commands.inspect,
    label_commands.manifest,
    study_commands.import_,
    study_commands.exclude,
    label_commands.preview,
    stage_commands.tune,
    stage_commands.train,
    stage_commands.evaluate,
    calibrate_command.calibrate,
    stage_commands.stage,
    registry_commands.gate,
    registry_commands.promote,
    registry_commands.rollback,
    registry_commands.versions,
    score_command.score,
    review_command.review,
    export_command.export,
    ablate_command.ablate,
    starter_command.build_starter,
    benchmark_command.benchmark,
):
    app.command(command.__name__.rstrip("_").replace("_", "-"))(command)


def _described(error: OSError) -> str:
    if not error.filename:
        return str(error)
    path = Path(str(error.filename))
    # The name of a temporary file would tell the user nothing.
    where = path.parent if path.name.startswith(".partial-") else path
    advice = "; this command must write there, so run it on a copy that you can write to"
    return f"{where}: {error.strerror}{advice if error.errno == errno.EROFS else ''}"


def main() -> None:
    # The libraries make a million objects that never die. Scanning them again and again, and once more at exit, took a
    # third of a short command's time. Young garbage is collected as often as ever.
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    atexit.register(gc.freeze)
    # MLflow logs a database error at length before it raises it, and the command then reports it in one line.
    logging.getLogger("mlflow.store.db.utils").addFilter(lambda record: record.levelno != logging.ERROR)
    # joblib replaces a worker that has grown between jobs, as one does over a fit, and nothing is lost.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs were given", UserWarning)
    try:
        app()
    except UserError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {_described(error)}")
    except BrokenExecutor:
        sys.exit("Error: a worker was killed, perhaps for lack of memory; set MAMMOCAD_JOBS lower and run this again")
