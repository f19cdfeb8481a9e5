"""Which layout a folder has, and its cases."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.progress import Progress, silent
from mammocad.core.records import DatasetInfo
from mammocad.datasets import inbreast, mias
from mammocad.datasets.cells import BIRADS_PROXY
from mammocad.datasets.dataset import Dataset, Problem, Reading
from mammocad.datasets.folder import Folder
from mammocad.datasets.store import HEADER, check_name, load_dataset


@dataclass(frozen=True, slots=True)
class Layout:
    name: str
    recognise: Callable[[Folder], bool]
    read: Callable[[Folder, Reading], None]
    label: str
    credit: str


LAYOUTS = (
    Layout("inbreast", inbreast.recognise, inbreast.read, BIRADS_PROXY, "INbreast: Moreira et al., 2012"),
    Layout("mias", mias.recognise, mias.read, "malignant, as Info.txt gives it", "mini-MIAS: Suckling et al., 1994"),
)


def read_dataset(path: Path, name: str | None = None, progress: Progress = silent) -> Dataset:
    """Read the tables and marks of a folder, or of a manifest file. The mammograms are not decoded."""
    if name is not None:
        check_name(name)
    if not path.exists():
        raise UserError(f"{path}: no such file or folder")
    if (path / HEADER).is_file():
        return load_dataset(path, name)
    folder = Folder(path)
    layout = _recognised(folder)
    reading = Reading(progress)
    layout.read(folder, reading)
    info = DatasetInfo(name or layout.name, layout.name, label=layout.label, credit=layout.credit)
    return _finished(info, folder.root, reading)


def _recognised(folder: Folder) -> Layout:
    found = [layout for layout in LAYOUTS if layout.recognise(folder)]
    if len(found) > 1:
        names = " and ".join(layout.name for layout in found)
        raise UserError(f"{folder.root}: holds {names}; give the folder of one data set at a time")
    if not found:
        raise UserError(f"{folder.root}: no known layout")
    return found[0]


def _finished(info: DatasetInfo, root: Path, reading: Reading) -> Dataset:
    # Labels spread over a breast before missing files are dropped: a lost view must not turn a cancer benign.
    positive = {case.breast_key for case in reading.cases if case.malignant}
    cases = []
    for case in sorted(reading.cases, key=lambda case: case.image):
        if (root / case.path).is_file():
            cases.append(replace(case, dataset=info.name, malignant=case.breast_key in positive))
        else:
            reading.problems.append(Problem(case.path, "named in the table, but not found", left_out=True))
    return Dataset(info, tuple(cases), root, tuple(sorted(reading.problems, key=str)))
