"""The commands that look at images and labels before an import. They need no study."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from mammocad.cli.console import progress_bar, report_problems, say


def inspect(
    path: Annotated[Path, typer.Argument(help="A data set as downloaded, a manifest, or any folder of images.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Say what a folder holds and what is wrong with it. Exit 1 if it, or any image in it, cannot be read."""
    from mammocad.datasets.drafting.description import inspect_or_describe

    with progress_bar() as progress:
        inspection = inspect_or_describe(path, progress)
    say(json.dumps(inspection.as_json()) if as_json else str(inspection))
    if inspection.images_left_out:
        raise typer.Exit(1)


def manifest(
    path: Annotated[Path, typer.Argument(help="Class folders, a COCO or YOLO export, or a folder of DICOM files.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write. It must not exist yet.")],
    patient_pattern: Annotated[
        str | None, typer.Option(metavar="REGEX", help="Its first group, searched in a file's name, is the patient.")
    ] = None,
) -> None:
    """Draft a manifest for you to complete. What the files do not tell is left blank."""
    from mammocad.datasets.drafting.draft import draft_manifest
    from mammocad.datasets.drafting.table import summary
    from mammocad.pipeline.drafts import check_is_free, write_draft

    check_is_free(out)
    with progress_bar() as progress:
        draft = draft_manifest(path, patient_pattern, progress)
    write_draft(draft, out)
    report_problems(draft.problems)
    say(summary(draft, out))


def preview(
    path: Annotated[Path, typer.Argument(help="A mammogram, or anything that `inspect` reads.")],
    out: Annotated[Path, typer.Option(metavar="PATH", help="A PNG file for one image, a folder for a data set.")],
    pixel_mm: Annotated[float | None, typer.Option(help="One image's pixel size, in place of its own.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Draw only so many of a data set's images.")] = None,
) -> None:
    """Write the picture that the models see of one image, or contact sheets of a data set with its masks and marks."""
    from mammocad.datasets.drafting.description import is_collection, read_or_draft
    from mammocad.imaging.preview import write_preview
    from mammocad.pipeline.study import current_params
    from mammocad.reporting.contact_sheets import write_contact_sheets

    settings = current_params().prepare
    if not is_collection(path):
        acquisition = write_preview(path, out, settings, pixel_mm).acquisition
        side, view = acquisition.laterality or "unknown", acquisition.view or "unknown"
        say(f"{out}: side {side}, view {view}, {acquisition.pixel_mm:g} mm a pixel ({acquisition.pixel_mm_source})")
        return
    if pixel_mm is not None:
        raise typer.BadParameter("--pixel-mm is for one image; a manifest has the column pixel_mm")
    with progress_bar() as progress:
        dataset, labels = read_or_draft(path, progress)
        shown = tuple(sorted(dataset.cases, key=lambda case: not case.lesions)[:limit])
        sheets = write_contact_sheets(replace(dataset, cases=shown), out, settings, labels, progress)
    report_problems([*dataset.problems, *sheets.problems])
    say(f"{out}: {len(shown)} of {len(dataset.cases)} images on {len(sheets.files)} sheet(s), those with marks first")
