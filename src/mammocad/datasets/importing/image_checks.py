"""Every image of a data set, read once: hashed, decoded as training would, and copied if it is to be imported."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from hashlib import sha256
from pathlib import Path, PurePosixPath

import numpy as np

from mammocad.core.code.fingerprint import code_fingerprint
from mammocad.core.compute.cluster import scheduler_address
from mammocad.core.compute.parallel import parallel_map
from mammocad.core.errors import UserError
from mammocad.core.mammogram import Mammogram
from mammocad.core.progress import Progress
from mammocad.core.records import Case, Lesion, Side
from mammocad.core.storage import atomic, digest
from mammocad.core.tables import read_records
from mammocad.datasets.attributes.headers import read_header_attributes
from mammocad.datasets.dataset import MANIFEST, Dataset, Problem
from mammocad.datasets.importing.privacy import revealing_ids
from mammocad.datasets.labels import INHERITED, labelled_after_reading
from mammocad.datasets.marks import shapes
from mammocad.datasets.patients.clues import read_header_ids
from mammocad.datasets.patients.duplicates import COARSE, SIGNATURE_LENGTH, is_copy, likely_pairs, signature
from mammocad.datasets.patients.sketches import sketch
from mammocad.datasets.store import IMAGES
from mammocad.imaging.errors import naming
from mammocad.imaging.formats.dicom.view import VIEWS
from mammocad.imaging.formats.source import IMAGE_ENDINGS, Source
from mammocad.imaging.read import read_mammogram

SUMMARIES_FILE = "looks.parquet"
KEPT_DECODED = 128
WORTH_PROCESSES = 1000
"""Some decoders hold Python's lock. From this many images on, starting processes pays."""


@dataclass(frozen=True, slots=True)
class ImageSummary:
    """What decoding a file showed. A study keeps these, so that no file is decoded for two imports."""

    key: str
    rows: int
    columns: int
    laterality: Side | None
    view: str | None
    signature: str
    sketch: str


@dataclass(frozen=True, slots=True)
class CheckedImages:
    """The readable cases, with `content` filled in and still with the source's paths."""

    dataset: Dataset
    summaries: Mapping[str, ImageSummary]
    revealing: frozenset[str]
    """The ids that hold a header's patient name, birth date or accession number."""


def summary_key(case: Case) -> str:
    """Changes with the file's bytes, its hints and the code that decodes it."""
    return digest(
        case.content, repr(case.hints), code_fingerprint("mammocad.datasets.patients.sketches", "mammocad.imaging.read")
    )


def stored_summaries(folder: Path) -> list[ImageSummary]:
    """Those that a stored set keeps; none for any other folder."""
    try:
        return read_records(folder / SUMMARIES_FILE, ImageSummary)
    except (OSError, ValueError):  # absent or damaged: the images are decoded again
        return []


def summaries_of(dataset: Dataset, progress: Progress) -> dict[str, ImageSummary]:
    """Those of a stored set's readable images, decoding only what it has no current summary for."""
    summaries = {summary.key: summary for summary in stored_summaries(dataset.root)}
    if unseen := tuple(case for case in dataset.cases if summary_key(case) not in summaries):
        summaries |= check_images(replace(dataset, cases=unseen), progress).summaries
    return summaries


def stored_path(case: Case) -> str:
    """Named by content, since a source's file names often hold a patient's."""
    ending = PurePosixPath(case.path).suffix.lower()
    return f"{IMAGES}/{case.content}{ending if ending in IMAGE_ENDINGS else '.dcm'}"


def check_images(
    dataset: Dataset,
    progress: Progress,
    *,
    stage: Path | None = None,
    stored: Path | None = None,
    known: Sequence[ImageSummary] = (),
) -> CheckedImages:
    """Copies go into `stage`, unless the folder `stored` has them already. `known` are its summaries."""
    summaries = {summary.key: summary for summary in known}
    # Workers cannot be sent every known summary, so a second import of a large set stays in this process.
    worth_it = scheduler_address() or len(dataset.cases) >= WORTH_PROCESSES + len(known)
    in_processes = worth_it and len(known) < WORTH_PROCESSES
    private = dataset.info.layout == MANIFEST
    check = partial(_check, dataset.root, stage, stored, dict(summaries), private)
    results = parallel_map(
        check, dataset.cases, "Reading images", progress, prefer="processes" if in_processes else "threads"
    )
    cases, problems, revealing = [], list(dataset.problems), set[str]()
    for result in results:
        if isinstance(result, Problem):
            problems.append(result)
            continue
        case, summary, ids = result
        if private:
            case, contradictions = _as_header_says(case, summary)
            problems += contradictions
        cases.append(case)
        summaries[summary.key] = summary
        revealing |= ids
    cases = labelled_after_reading(cases, problems, dataset.cases)
    negative = {case.path for case in cases if not case.malignant}
    problems = [problem for problem in problems if problem.cause != INHERITED or problem.file not in negative]
    problems += [Problem(case.path, INHERITED) for case in cases if case.inherited]
    checked = replace(dataset, cases=tuple(cases), problems=(*dict.fromkeys(problems), *_view_warnings(cases)))
    return CheckedImages(checked, {key: summaries[key] for key in map(summary_key, cases)}, frozenset(revealing))


def same_pictures(
    dataset: Dataset, others: Sequence[Dataset], summaries: Mapping[str, ImageSummary], *, within: bool = True
) -> list[tuple[Case, Case]]:
    """Pairs that show one picture. The first of each is from `dataset`; the second may be too, if `within`."""
    if not (within or others):
        return []
    located = [
        (case, each.root) for each in (dataset, *others) for case in each.cases if summary_key(case) in summaries
    ]
    cases = [case for case, _ in located]
    joined = bytes.fromhex("".join(summaries[summary_key(case)].signature for case in cases))
    signatures = np.frombuffer(joined, np.int8).reshape(-1, SIGNATURE_LENGTH)

    @lru_cache(KEPT_DECODED)
    def decoded(index: int) -> Mammogram:
        return read_mammogram(located[index][1] / cases[index].path, COARSE, cases[index].hints)

    count = len(dataset.cases)
    pairs = {
        (i, j)
        for i, j in likely_pairs(signatures[:count], signatures[count:])
        if (within or j >= count) and cases[i].content != cases[j].content and is_copy(decoded(i), decoded(j))
    }
    first: dict[str, int] = {}
    for index, case in enumerate(cases):
        if (earlier := first.setdefault(case.content, index)) < min(index, count) and (within or index >= count):
            pairs.add((earlier, index))
    return [(cases[i], cases[j]) for i, j in sorted(pairs)]


def copy_problem(case: Case, copy: Case) -> Problem:
    """The warning that two files show one picture."""
    whose = "the same patient" if case.patient == copy.patient else "another patient"
    return Problem(case.path, f"the same picture as {copy.path}, of {whose}")


def _check(
    root: Path,
    stage: Path | None,
    stored: Path | None,
    summaries: Mapping[str, ImageSummary],
    private: bool,
    case: Case,
) -> tuple[Case, ImageSummary, set[str]] | Problem:
    path = root / case.path
    try:
        with naming(case.path):
            # A film must decode without the .ics file beside it, as its copy will have to.
            is_film = Source(path).format() == "ljpeg"
            content = Source(path).content()
        case = replace(case, content=sha256(content).hexdigest())
        summary = summaries.get(summary_key(case)) or _summarise(case, bytes(content) if is_film else path)
        lesions = tuple(_clipped(lesion, summary) for lesion in case.lesions)
        case = replace(case, lesions=lesions, view=case.view or summary.view, header=read_header_ids(path))
        case = replace(case, header_attributes=read_header_attributes(path))
    except UserError as error:
        return Problem.unreadable(case.path, error)
    if stage and not (stored and (stored / stored_path(case)).is_file()):
        with atomic(stage / stored_path(case)) as partial_file:
            partial_file.write_bytes(content)
    return case, summary, revealing_ids(case, Source(path)) if private else set()


def _summarise(case: Case, source: Path | bytes) -> ImageSummary:
    mammogram = read_mammogram(source, COARSE, case.hints, name=case.path)
    frame, acquisition = mammogram.frame, mammogram.acquisition
    seen = acquisition.laterality, acquisition.view, signature(mammogram).tobytes().hex(), sketch(mammogram)
    return ImageSummary(summary_key(case), frame.file_rows, frame.file_columns, *seen)


def _as_header_says(case: Case, summary: ImageSummary) -> tuple[Case, list[Problem]]:
    """A manifest is typed or joined together later. The header was written with the exposure, so it prevails."""
    side, view = summary.laterality or case.laterality, case.view
    differences: list[tuple[str, object, object]] = []
    if case.laterality not in (None, side):
        differences.append(("side", case.laterality, side))
    if summary.view and view in VIEWS:
        stated = summary.view.split()[0]
        if stated in VIEWS and stated != view:
            differences.append(("view", view, summary.view))
        # A table seldom has the modifiers, and a header may have nothing else.
        view = summary.view if stated in VIEWS else f"{view} {summary.view}"
    cause = (
        "the table gives the {} as {} and the DICOM header as {}, which is used; check that the label is this file's"
    )
    problems = [Problem(case.path, cause.format(*difference)) for difference in differences]
    return replace(case, laterality=side, view=view), problems


def _clipped(lesion: Lesion, summary: ImageSummary) -> Lesion:
    x0, y0, x1, y1 = lesion.box
    if min(x0, y0) >= 0 and x1 <= summary.columns - 1 and y1 <= summary.rows - 1:
        return lesion
    if lesion.shape != "point" and (min(x1, y1) < 0 or x0 >= summary.columns or y0 >= summary.rows):
        raise UserError(f"a mark ({lesion.kind}) lies wholly outside its {summary.columns} × {summary.rows} pixels")
    return replace(lesion, outline=shapes.polygon(np.clip(lesion.outline, 0, (summary.columns - 1, summary.rows - 1))))


def _view_warnings(cases: Sequence[Case]) -> list[Problem]:
    extra = Counter(
        case.view for case in cases if case.view and ("spot" in case.view.lower() or "mag" in case.view.lower())
    )
    return [
        Problem(f"{count} {view} views", "such views are mostly taken of suspicious breasts, so they leak the label")
        for view, count in sorted(extra.items())
    ]
