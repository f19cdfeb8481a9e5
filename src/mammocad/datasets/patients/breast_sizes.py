"""Whether two sets that share only small ids, such as 1 to 20, are the same women.

A woman's breasts cover much the same area in every view and year. If two clinics merely count alike, the sizes under
equal ids are unrelated.
"""

from pathlib import Path
from statistics import fmean

from scipy.stats import kendalltau

from mammocad.core.compute.parallel import parallel_map
from mammocad.core.errors import UserError
from mammocad.core.grouping import grouped
from mammocad.core.progress import Progress
from mammocad.core.records import Case
from mammocad.datasets.dataset import Dataset
from mammocad.datasets.patients.duplicates import COARSE
from mammocad.imaging.read import read_mammogram

FEWEST, MOST = 7, 60
"""Ids that are compared. Fewer cannot reach the significance."""
VIEWS_EACH = 2
SIGNIFICANCE = 0.001
"""The chance that two unrelated clinics are taken for one."""


def namesakes_are_same_women(dataset: Dataset, other: Dataset, progress: Progress) -> bool:
    """Whether the areas of namesakes' breasts agree in rank between two sets, by a one-sided test of Kendall's tau.

    Parameters
    ----------
    dataset, other : Dataset
        Identified together, so that namesakes share a `split_key`. Their files are read.
    progress : Progress
    """
    ours, theirs = (grouped(each.cases, lambda case: case.split_key) for each in (dataset, other))
    shared = sorted(ours.keys() & theirs.keys())[:MOST]
    if len(shared) < FEWEST:
        return False
    jobs = [(root, views[key]) for key in shared for root, views in ((dataset.root, ours), (other.root, theirs))]
    areas = list(parallel_map(_area_mm2, jobs, "Comparing breast sizes", progress, prefer="threads"))
    return bool(kendalltau(areas[::2], areas[1::2], nan_policy="omit", alternative="greater").pvalue < SIGNIFICANCE)


def _area_mm2(views: tuple[Path, list[Case]]) -> float:
    root, cases = views
    try:
        breasts = [read_mammogram(root / case.path, COARSE, case.hints) for case in cases[:VIEWS_EACH]]
    except UserError:  # such as a training file that has not been pulled
        return float("nan")
    return fmean(breast.mask.sum() * breast.pixel_mm**2 for breast in breasts)
