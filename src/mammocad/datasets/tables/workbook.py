"""Excel and OpenDocument workbooks, as the text of their cells."""

import io
from datetime import datetime, time
from pathlib import Path

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, PasswordError, SheetTypeEnum, SheetVisibleEnum

from mammocad.core.errors import UserError
from mammocad.datasets.folder import read_bytes
from mammocad.imaging.errors import failing_as, naming


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet, from the first, by the sheet's name. A formula gives its saved result."""
    content, can_merge = read_bytes(path), path.suffix.lower() != ".ods"
    with naming(path.name), failing_as("not a readable workbook; save it again as .xlsx or as 'CSV UTF-8'"):
        try:
            book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        except PasswordError:
            raise UserError("the workbook has a password; save a copy without one") from None
        return {
            sheet.name: _rows(book.get_sheet_by_name(sheet.name, load_merged_cells=can_merge), can_merge)
            for sheet in book.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        }


def _rows(sheet: CalamineSheet, can_merge: bool) -> list[list[str]]:
    rows = [[_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)]
    # A cell merged down over a patient's images is stored in the first row alone, and meant for all.
    for (top, column), (bottom, _) in sheet.merged_cell_ranges if can_merge else ():
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return rows


def _text(cell: object) -> str:
    match cell:
        case float():
            return f"{cell:.15g}"  # the digits that a spreadsheet keeps: an id has no ".0"
        case datetime() if cell.time() == time():
            return str(cell.date())
        case CellError():
            return cell.value
    return str(cell)
