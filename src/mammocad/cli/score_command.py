"""The command that scores files with a registered model."""

import gc
import json
from pathlib import Path
from typing import Annotated, Any

import typer

from mammocad.cli.console import progress_bar, say, warn
from mammocad.core.errors import UserError

MODEL_HELP = "cascade, dense@challenger, dense/3, a model URI or folder. By default the champion of dense."


def score(
    paths: Annotated[list[Path], typer.Argument(help="Image files, or folders of them.", readable=False)],
    model: Annotated[str | None, typer.Option(metavar="URI", help=MODEL_HELP)] = None,
    pixel_mm: Annotated[float | None, typer.Option(help="The size of a pixel, in place of the files' own.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One object an image, a line each.")] = False,
    out: Annotated[Path | None, typer.Option(help="Write a worklist, tables, overlays and DICOM results.")] = None,
    heat_maps: Annotated[bool, typer.Option("--heat-maps", help="With --out, full-size heat maps too.")] = False,
) -> None:
    """Score mammograms, their breasts and their exams. Exit 1 if any image failed."""
    from mammocad.imaging.files import find_images
    from mammocad.imaging.spacing import checked_spacing
    from mammocad.registry.locate import locate
    from mammocad.registry.store import open_store, study_root
    from mammocad.reporting.results.outputs import Outputs, is_result
    from mammocad.reporting.results.score_files import score_files
    from mammocad.reporting.review.page import PAGE
    from mammocad.scoring.batch import start
    from mammocad.scoring.bundle import SYNTHETIC_WARNING

    if heat_maps and out is None:
        raise UserError("--heat-maps needs --out")
    if pixel_mm is not None:
        checked_spacing(pixel_mm, "given")
    logged = locate(open_store(study_root()), model)
    outputs = None if out is None else Outputs(out, heat_maps)
    found, passed_over = find_images(paths)
    named = set(paths)
    files = [file for file in found if file in named or not is_result(file, out)]
    if passed_over:
        warn(f"Files passed over because they hold no image: {len(passed_over)}")
    if not files:
        raise UserError(f"{', '.join(map(str, paths))}: no images found")
    if outputs is not None:
        outputs.prepare(files)
    if logged.manifest.synthetic:
        warn(SYNTHETIC_WARNING)

    # Importing torch makes a million objects that never die. Scanning them, then and at exit, costs a second.
    gc.disable()
    try:
        runtime = start(logged, warn)
    finally:
        gc.freeze()
        gc.enable()
    failed = 0
    with progress_bar() as progress:
        for answer in score_files(runtime, files, pixel_mm, outputs, progress):
            if as_json:
                say(json.dumps(answer))
            if answer["error"]:
                failed += 1
                warn(f"Error: {answer['error']}")
            elif not as_json:
                say(_line(answer))
    if out is not None:
        warn(f"Worklist: {out / PAGE}")
    raise typer.Exit(1 if failed else 0)


def _line(answer: dict[str, Any]) -> str:
    from mammocad.reporting.results.worklist import notes_of

    marked = [
        f"{finding['kind']} {finding['score']:.2f} at {[round(edge) for edge in finding['box']]}"
        for finding in answer["findings"]
        if finding["marked"]
    ]
    view = " ".join(filter(None, (answer["laterality"], answer["view"])))
    notes = notes_of(answer)
    spacing = f"{answer['pixel_mm']:g} mm ({answer['pixel_mm_source']})"
    parts = (f"score {answer['score']:.3f}", view, *notes, spacing, ", ".join(marked) or "nothing marked")
    parts += (*_exam_parts(answer), "breast flagged" if answer["breast_flagged"] else "")
    return f"{answer['file']}: {'; '.join(filter(None, parts))}"


def _exam_parts(answer: dict[str, Any]) -> list[str]:
    """Nothing for an image that is an exam of its own."""
    if answer["exam_images"] == 1:
        return []
    score = "no score" if answer["exam_score"] is None else f"{answer['exam_score']:.3f}"
    failed = f" ({answer['exam_failed']} of its {answer['exam_images']} images failed)" if answer["exam_failed"] else ""
    return [f"breast {answer['breast']}: {answer['breast_score']:.3f}", f"exam {answer['exam']}: {score}{failed}"]
