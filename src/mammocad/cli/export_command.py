"""The command that writes a model to hand on."""

from pathlib import Path
from typing import Annotated

import typer

from mammocad.cli.console import say, warn


def export(
    model: Annotated[str, typer.Argument(help="dense, dense@challenger, dense/3, starter, a model URI or folder.")],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
) -> None:
    """Write a model that scores and serves, and holds no record of any training patient."""
    from mammocad.registry.locate import locate
    from mammocad.registry.packaging.export import export_model
    from mammocad.registry.store import open_store, study_root

    manifest = export_model(locate(open_store(study_root()), model), folder).manifest
    if manifest.warning:
        warn(manifest.warning)
    say(f"Exported {manifest.model}-{manifest.content_hash[:8]} to {folder}. Its README.md says how to use it.")
