"""Which layout a folder has, and its cases."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.progress import Progress, silent
from mammocad.core.records import DatasetInfo
from mammocad.datasets.dataset import MANIFEST, Collector, Dataset, NoLabels, Problem, labelled_by_breast
from mammocad.datasets.folder import ANNOTATION_ENDINGS, Folder
from mammocad.datasets.layouts import cbis, ddsm, inbreast, manifest, mias, rsna, vindr
from mammocad.datasets.store import check_name, is_stored, load_dataset
from mammocad.datasets.tables.cells import BIRADS_PROXY
from mammocad.datasets.tables.spreadsheet import check_columns

NOT_FOUND = "named in the table, but not found"
MOST_LOST = 100
"""A public set that lacks more files than this, or half of them, was downloaded in part and not damaged."""
DRAFT_ADVICE = "`mammocad manifest PATH --out manifest.csv` drafts one"


@dataclass(frozen=True, slots=True)
class Layout:
    """How a public set's download is arranged, what its label means, and whom to credit."""

    name: str
    recognise: Callable[[Folder], bool]
    read: Callable[[Folder, Collector], None]
    label: str
    credit: str


LAYOUTS = (
    Layout("inbreast", inbreast.recognise, inbreast.read, BIRADS_PROXY, "INbreast: Moreira et al., 2012"),
    Layout("mias", mias.recognise, mias.read, "severity M in Info.txt", "mini-MIAS: Suckling et al., 1994"),
    Layout("ddsm", ddsm.recognise, ddsm.read, "pathology", "DDSM: Heath et al., 2001"),
    Layout("mini-ddsm", ddsm.recognise_mini, ddsm.read, "pathology", "Heath et al., 2001; Lekamlage et al., 2020"),
    Layout("cbis-ddsm", cbis.recognise, cbis.read, "pathology", "CBIS-DDSM: Lee et al., 2017"),
    Layout("vindr", vindr.recognise, vindr.read, BIRADS_PROXY, "VinDr-Mammo"),
    Layout("rsna", rsna.recognise, rsna.read, "cancer, as train.csv gives it", "RSNA screening mammography, 2022"),
)


def read_dataset(
    path: Path, name: str | None = None, progress: Progress = silent, *, unfinished: bool = False
) -> Dataset:
    """Read the tables and marks of a folder, or of a manifest file. The mammograms are not decoded.

    Parameters
    ----------
    name : str, optional
        For the set; by default its layout's.
    unfinished : bool
        Let a manifest's patients and labels be blank. Such a set is only to be looked at.

    Raises
    ------
    NoLabels
        If no table says what the images show.
    """
    if name is not None:
        check_name(name)
    if not path.exists():
        raise UserError(f"{path}: no such file or folder")
    if path.is_file() and path.suffix.lower() in ANNOTATION_ENDINGS:
        raise NoLabels(f"{path}: not a manifest; {DRAFT_ADVICE}")
    if path.is_file():
        return _read_manifest(path, name, Collector(progress, unfinished=unfinished))
    if is_stored(path):
        return load_dataset(path, name)
    folder = Folder(path)
    tables = manifest.tables(folder)
    layouts = [] if tables else [layout for layout in LAYOUTS if layout.recognise(folder)]
    if len(layouts) > 1:
        names = " and ".join(layout.name for layout in layouts)
        raise UserError(f"{path}: holds {names}; give the folder of one data set at a time")
    if layouts:
        layout, collector = layouts[0], Collector(progress)
        layout.read(folder, collector)
        info = DatasetInfo(name or layout.name, layout.name, label=layout.label, credit=layout.credit)
        return _finished(info, path, collector)
    tables = tables or manifest.tables(folder, stem=".*")
    if tables and tables[0].stem.lower() != MANIFEST:
        try:
            check_columns(path / tables[0], manifest.COLUMNS)
        except UserError as error:  # Such a table may be about anything.
            raise NoLabels(f"{error}; if it is no manifest, {DRAFT_ADVICE}") from error
    if len({table.stem for table in tables}) > 1:
        raise UserError(f"{path}: holds {len(tables)} tables; give the path of the one that is the manifest")
    if not tables:
        known = ", ".join(layout.name for layout in LAYOUTS)
        lack = f"not a known layout ({known}), and no manifest.csv with columns path, patient, label"
        raise NoLabels(f"{path}: {lack}; {DRAFT_ADVICE}")
    # A workbook often lies beside the text that was exported from it.
    others = [Problem(str(table), f"not read, since {tables[0]} is; give its path to read it") for table in tables[1:]]
    return _read_manifest(path / tables[0], name, Collector(progress, problems=others, unfinished=unfinished))


def _read_manifest(table: Path, name: str | None, collector: Collector) -> Dataset:
    manifest.read(table, collector)
    return _finished(DatasetInfo(name or MANIFEST, MANIFEST), table.parent, collector)


def _finished(info: DatasetInfo, root: Path, collector: Collector) -> Dataset:
    listed = Counter(case.image for case in set(collector.cases))
    cases, problems = [], set(collector.problems)
    # Labels spread over a breast before missing files are dropped: a lost view must not turn a cancer benign.
    for case in labelled_by_breast(sorted(set(collector.cases), key=lambda case: case.image)):
        if listed[case.image] > 1:
            problems.add(Problem(case.path, "listed twice, with different values", left_out=True))
        elif not os.path.isfile(root / case.path):  # noqa: PTH113 - Path.is_file raises on overlong names
            problems.add(Problem(case.path, NOT_FOUND, left_out=True))
        else:
            cases.append(replace(case, dataset=info.name))
    if not cases and not any(problem.left_out for problem in problems):
        raise UserError(f"{root}: its table lists no image")
    absent = {problem for problem in problems if problem.cause == NOT_FOUND}
    if info.layout != MANIFEST and cases and len(absent) > min(len(cases), MOST_LOST):
        cause = f"are in the table but not in this folder; the other {len(cases)} are read as a part of the set"
        problems = problems - absent | {Problem(f"{len(absent)} images", cause)}
    return Dataset(info, tuple(cases), root, tuple(sorted(problems, key=str)), tuple(collector.exclusions))
