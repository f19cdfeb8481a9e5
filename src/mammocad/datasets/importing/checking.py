"""Every image of a data set, read once: hashed, decoded as training would, and copied if it is to be imported."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from hashlib import sha256
from pathlib import Path, PurePosixPath

import numpy as np

from mammocad.core.cluster import scheduler_address
from mammocad.core.code.fingerprint import code_fingerprint
from mammocad.core.errors import UserError
from mammocad.core.mammogram import Mammogram
from mammocad.core.parallel import parallel_map
from mammocad.core.progress import Progress
from mammocad.core.records import Case, Lesion, Side
from mammocad.core.storage import atomic, digest
from mammocad.core.tables import read_records
from mammocad.datasets.dataset import Dataset, Problem
from mammocad.datasets.importing.privacy import revealing_ids
from mammocad.datasets.labels import INHERITED, settled
from mammocad.datasets.layouts import manifest
from mammocad.datasets.marks import shapes
from mammocad.datasets.patients.clues import read_header_ids
from mammocad.datasets.patients.duplicates import COARSE, SIGNATURE_LENGTH, is_copy, likely_pairs, signature
from mammocad.datasets.patients.sketches import sketch
from mammocad.datasets.store import IMAGES
from mammocad.imaging.errors import naming
from mammocad.imaging.formats.dicom.view import VIEWS
from mammocad.imaging.formats.source import IMAGE_ENDINGS, Source
from mammocad.imaging.read import read_mammogram

LOOKS = "looks.parquet"
KEPT_DECODED = 128
WORTH_PROCESSES = 1000
"""Some decoders hold Python's lock. From this many images on, starting processes pays."""


@dataclass(frozen=True, slots=True)
class Look:
    """What decoding a file showed. A study keeps these, so that no file is decoded for two imports."""

    key: str
    rows: int
    columns: int
    laterality: Side | None
    view: str | None
    signature: str
    sketch: str


@dataclass(frozen=True, slots=True)
class Checked:
    """The readable cases, with `content` filled in and still with the source's paths."""

    dataset: Dataset
    looks: Mapping[str, Look]
    revealing: frozenset[str]
    """The ids that hold a header's patient name, birth date or accession number."""


def look_key(case: Case) -> str:
    return digest(
        case.content, repr(case.hints), code_fingerprint("mammocad.datasets.patients.sketches", "mammocad.imaging.read")
    )


def stored_looks(folder: Path) -> list[Look]:
    try:
        return read_records(folder / LOOKS, Look)
    except (OSError, ValueError):  # absent or damaged: the images are decoded again
        return []


def looks_of(dataset: Dataset, progress: Progress) -> dict[str, Look]:
    """Those of a stored set's readable images, decoding only what it has no current look for."""
    looks = {look.key: look for look in stored_looks(dataset.root)}
    if unseen := tuple(case for case in dataset.cases if look_key(case) not in looks):
        looks |= check_images(replace(dataset, cases=unseen), progress).looks
    return looks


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
    known: Sequence[Look] = (),
) -> Checked:
    """Copies go into `stage`, unless the folder `stored` has them already. `known` are its looks."""
    looks = {look.key: look for look in known}
    # Workers cannot be sent every known look, so a second import of a large set stays in this process.
    worth_it = scheduler_address() or len(dataset.cases) >= WORTH_PROCESSES + len(known)
    in_processes = worth_it and len(known) < WORTH_PROCESSES
    private = dataset.info.layout == manifest.NAME
    check = partial(_check, dataset.root, stage, stored, dict(looks), private)
    results = parallel_map(
        check, dataset.cases, "Reading images", progress, prefer="processes" if in_processes else "threads"
    )
    cases, problems, revealing = [], list(dataset.problems), set[str]()
    for result in results:
        if isinstance(result, Problem):
            problems.append(result)
            continue
        case, look, ids = result
        if private:
            case, contradictions = _as_header_says(case, look)
            problems += contradictions
        cases.append(case)
        looks[look.key] = look
        revealing |= ids
    cases = settled(cases, problems, dataset.cases)
    negative = {case.path for case in cases if not case.malignant}
    problems = [problem for problem in problems if problem.cause != INHERITED or problem.file not in negative]
    problems += [Problem(case.path, INHERITED) for case in cases if case.inherited]
    checked = replace(dataset, cases=tuple(cases), problems=(*dict.fromkeys(problems), *_view_warnings(cases)))
    return Checked(checked, {key: looks[key] for key in map(look_key, cases)}, frozenset(revealing))


def same_pictures(
    dataset: Dataset, others: Sequence[Dataset], looks: Mapping[str, Look], *, within: bool = True
) -> list[tuple[Case, Case]]:
    """Pairs that show one picture. The first of each is from `dataset`; the second may be too, if `within`."""
    if not (within or others):
        return []
    located = [(case, each.root) for each in (dataset, *others) for case in each.cases if look_key(case) in looks]
    cases = [case for case, _ in located]
    joined = bytes.fromhex("".join(looks[look_key(case)].signature for case in cases))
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
    whose = "the same patient" if case.patient == copy.patient else "another patient"
    return Problem(case.path, f"the same picture as {copy.path}, of {whose}")


def _check(
    root: Path, stage: Path | None, stored: Path | None, looks: Mapping[str, Look], private: bool, case: Case
) -> tuple[Case, Look, set[str]] | Problem:
    path = root / case.path
    try:
        with naming(case.path):
            # A film must decode without the .ics file beside it, as its copy will have to.
            is_film = Source(path).format() == "ljpeg"
            content = Source(path).content()
        case = replace(case, content=sha256(content).hexdigest())
        look = looks.get(look_key(case)) or _look(case, bytes(content) if is_film else path)
        lesions = tuple(_clipped(lesion, look) for lesion in case.lesions)
        case = replace(case, lesions=lesions, view=case.view or look.view, header=read_header_ids(path))
    except UserError as error:
        return Problem.unreadable(case.path, error)
    if stage and not (stored and (stored / stored_path(case)).is_file()):
        with atomic(stage / stored_path(case)) as partial_file:
            partial_file.write_bytes(content)
    return case, look, revealing_ids(case, Source(path)) if private else set()


def _look(case: Case, source: Path | bytes) -> Look:
    mammogram = read_mammogram(source, COARSE, case.hints, name=case.path)
    frame, acquisition = mammogram.frame, mammogram.acquisition
    seen = acquisition.laterality, acquisition.view, signature(mammogram).tobytes().hex(), sketch(mammogram)
    return Look(look_key(case), frame.file_rows, frame.file_columns, *seen)


def _as_header_says(case: Case, look: Look) -> tuple[Case, list[Problem]]:
    """A manifest is typed or joined together later. The header was written with the exposure, so it prevails."""
    side, view = look.laterality or case.laterality, case.view
    differences: list[tuple[str, object, object]] = []
    if case.laterality not in (None, side):
        differences.append(("side", case.laterality, side))
    if look.view and view in VIEWS:
        stated = look.view.split()[0]
        if stated in VIEWS and stated != view:
            differences.append(("view", view, look.view))
        # A table seldom has the modifiers, and a header may have nothing else.
        view = look.view if stated in VIEWS else f"{view} {look.view}"
    cause = (
        "the table gives the {} as {} and the DICOM header as {}, which is used; check that the label is this file's"
    )
    problems = [Problem(case.path, cause.format(*difference)) for difference in differences]
    return replace(case, laterality=side, view=view), problems


def _clipped(lesion: Lesion, look: Look) -> Lesion:
    x0, y0, x1, y1 = lesion.box
    if min(x0, y0) >= 0 and x1 <= look.columns - 1 and y1 <= look.rows - 1:
        return lesion
    if lesion.shape != "point" and (min(x1, y1) < 0 or x0 >= look.columns or y0 >= look.rows):
        raise UserError(f"a mark ({lesion.kind}) lies wholly outside its {look.columns} × {look.rows} pixels")
    return replace(lesion, outline=shapes.polygon(np.clip(lesion.outline, 0, (look.columns - 1, look.rows - 1))))


def _view_warnings(cases: Sequence[Case]) -> list[Problem]:
    extra = Counter(
        case.view for case in cases if case.view and ("spot" in case.view.lower() or "mag" in case.view.lower())
    )
    return [
        Problem(f"{count} {view} views", "such views are mostly taken of suspicious breasts, so they leak the label")
        for view, count in sorted(extra.items())
    ]
