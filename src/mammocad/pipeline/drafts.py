"""Saving a drafted manifest."""

import glob
import os
from pathlib import Path

from mammocad.core.errors import UserError
from mammocad.core.study_folder import is_study, study_root
from mammocad.datasets.drafting.draft import Draft
from mammocad.datasets.drafting.table import manifest_cells
from mammocad.reporting.csv_files import write_csv
from mammocad.reporting.results.out_of_git import keep_out_of_git


def check_is_free(table: Path) -> None:
    """A manifest may hold days of somebody's work, so no file is ever replaced."""
    if os.path.lexists(table):
        raise UserError(f"{table}: exists, and is left as it is; give --out another name, or delete it")
    if table.suffix.lower() != ".csv":
        raise UserError(f"{table}: a draft is a CSV file; end its name in .csv")


def write_draft(draft: Draft, table: Path) -> None:
    """Inside a study, git is told to ignore the file, since it names patients."""
    check_is_free(table)
    if is_study(study_root(table.parent)):
        keep_out_of_git(table.parent, [f"/{glob.escape(table.name)}"], [table])
    write_csv(table, *manifest_cells(draft, table))
