"""The commands that make a study and fill it with data."""

import json
from pathlib import Path
from typing import Annotated

import typer

from mammocad.cli.console import progress_bar, say, warn
from mammocad.cli.stage_commands import current_study


def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, or an existing study.")]) -> None:
    """Make a study, or update an existing one's stages and keep its settings."""
    from mammocad.pipeline.scaffold import init_study
    from mammocad.registry.journal.synchronising import restore_registry

    study = init_study(folder)
    restore_registry(study.root)
    say(f"{study.root} is ready. There, run `mammocad import PATH` or `mammocad demo`, and then `dvc repro`.")


def demo(
    patients: Annotated[int | None, typer.Option(min=1, help="How many, if not the standard cohort.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="Another seed gives other patients.")] = 0,
) -> None:
    """Write the synthetic phantom cohort into data/."""
    from mammocad.datasets.phantoms.cohort import DEFAULT_PATIENTS, write_phantoms
    from mammocad.pipeline.scaffold import changing_data

    study = current_study()
    with changing_data(study), progress_bar() as progress:
        dataset = write_phantoms(study.data, patients or DEFAULT_PATIENTS, seed, progress)
    say(f"Wrote {len(dataset.cases)} synthetic images to {dataset.root}")


def inspect(
    path: Annotated[Path, typer.Argument(help="A data set as downloaded, or a manifest.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Say what a folder holds and what is wrong with it. Exit 1 if it, or any image in it, cannot be read."""
    from mammocad.datasets.importing.inspection import inspect_folder

    with progress_bar() as progress:
        inspection = inspect_folder(path, progress)
    say(json.dumps(inspection.as_json()) if as_json else str(inspection))
    if inspection.images_left_out:
        raise typer.Exit(1)


def import_(
    path: Annotated[Path, typer.Argument(help="A data set as downloaded, or a manifest. It is never changed.")],
    name: Annotated[str | None, typer.Option(help="Its name in the study; by default its layout's.")] = None,
    skip_unreadable: Annotated[bool, typer.Option("--skip-unreadable", help="Leave out unreadable images.")] = False,
    join_duplicates: Annotated[
        bool, typer.Option("--join-duplicates", help="Treat patients who share a picture as one.")
    ] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Drop the set's images that PATH does not list.")] = False,
) -> None:
    """Add images to a data set in data/, under DVC. Phantoms leave when real data arrives."""
    from mammocad.datasets.importing.adding import import_dataset
    from mammocad.pipeline.scaffold import changing_data

    study = current_study()
    with changing_data(study), progress_bar() as progress:
        result = import_dataset(
            path,
            study.data,
            name,
            skip_unreadable=skip_unreadable,
            join_duplicates=join_duplicates,
            replace_set=replace,
            progress=progress,
        )
    for problem in result.inspection.problems:
        warn(f"{'Left out' if problem.left_out else 'Warning'}: {problem}")
    say(str(result))


def preview(
    file: Annotated[Path, typer.Argument(help="A mammogram.")],
    out: Annotated[Path, typer.Option(metavar="PNG", help="The picture to write.")],
    pixel_mm: Annotated[float | None, typer.Option(help="The file's pixel size, in place of its own.")] = None,
) -> None:
    """Write the picture that the models see, with the breast's outline."""
    from mammocad.imaging.preview import write_preview
    from mammocad.pipeline.study import current_params

    acquisition = write_preview(file, out, current_params().prepare, pixel_mm).acquisition
    side, view = acquisition.laterality or "unknown", acquisition.view or "unknown"
    say(f"{out}: side {side}, view {view}, {acquisition.pixel_mm:g} mm a pixel ({acquisition.pixel_mm_source})")
