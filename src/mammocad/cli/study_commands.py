"""The commands that make a study and fill it with data."""

from pathlib import Path
from typing import Annotated

import typer

from mammocad.cli.console import progress_bar, report_problems, say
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


def import_(
    path: Annotated[Path, typer.Argument(help="A data set as downloaded, or a manifest. It is never changed.")],
    name: Annotated[str | None, typer.Option(help="Its name in the study; by default its layout's.")] = None,
    skip_unreadable: Annotated[bool, typer.Option("--skip-unreadable", help="Leave out unreadable images.")] = False,
    join_duplicates: Annotated[
        bool, typer.Option("--join-duplicates", help="Treat patients who share a picture as one.")
    ] = False,
    replace: Annotated[bool, typer.Option("--replace", help="Drop the set's images that PATH does not list.")] = False,
    exclude: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of images to leave out, now and in later imports.")
    ] = None,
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
            exclude=exclude,
            progress=progress,
        )
    report_problems(result.inspection.problems)
    say(str(result))


def exclude(
    file: Annotated[Path | None, typer.Argument(help="A table with a path column, as a review page saves it.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Bring FILE's images back, or all without FILE.")] = False,
) -> None:
    """Leave images out of the study's data sets, or bring them back. Their source is not needed."""
    from mammocad.datasets.importing.excluding import exclude_images
    from mammocad.pipeline.scaffold import changing_data

    if not (file or undo):
        raise typer.BadParameter("give the list of images to leave out, or --undo")
    study = current_study()
    with changing_data(study), progress_bar() as progress:
        results = exclude_images(file, study.data, undo=undo, progress=progress)
    for result in results:
        report_problems(result.inspection.problems)
        say(str(result))
    if not results:
        say("No image was excluded.")
