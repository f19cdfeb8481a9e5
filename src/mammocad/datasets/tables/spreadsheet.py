"""Tables as publishers ship them and as people save them again."""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TypeVar

from mammocad.core.errors import UserError
from mammocad.datasets.folder import WORKBOOK_ENDINGS, read_text
from mammocad.datasets.tables.workbook import read_sheets

T = TypeVar("T")
Lines = Iterable[tuple[int, list[str]]]

SEPARATORS = ",;\t|"
HEADER_WITHIN = 30
NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "-", "–", "—"})
FORMULA_ERRORS = frozenset({"#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"})


def plain(text: str) -> str:
    """Only the letters and digits, in lower case: "Bi-Rads" and "BIRADS" are one word."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", text).casefold())


@dataclass(frozen=True, slots=True)
class TableRow:
    """The cells of one row by column, and where the row stands."""

    table: str
    line: int
    cells: Mapping[str, str]
    further: Mapping[str, str] = field(default_factory=dict)
    """By heading, its cells in the columns that the reader does not know."""

    @property
    def place(self) -> str:
        """The table and line, for messages."""
        return f"{self.table}, line {self.line}"

    def text(self, column: str) -> str:
        """Empty where the cell or the whole column is absent."""
        return self.cells.get(column, "")

    def get(self, column: str, parse: Callable[[str], T]) -> T | None:
        """`parse` raises ValueError with what it expected."""
        if not (text := self.text(column)):
            return None
        try:
            return parse(text)
        except ValueError as error:
            raise UserError(f"{self.place}: {column} is {text[:60]!r}; expected {error}") from error

    def need(self, column: str, parse: Callable[[str], T]) -> T:
        """As `get`, but an empty cell is an error."""
        value = self.get(column, parse)
        if value is None:
            raise UserError(f"{self.place}: {column} is empty")
        return value


@dataclass(frozen=True, slots=True)
class Columns:
    """The columns that a reader knows, and their other headings."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    aliases: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    def names(self, header: Sequence[str]) -> list[str | None]:
        """The column that each heading stands for. An alias yields to a heading that has the column's own name."""
        headings = [plain(heading) for heading in header]
        known: dict[str, str] = {}
        for name in (*self.required, *self.optional):
            spellings = (name,) if plain(name) in headings else self.aliases.get(name, ())
            known |= {plain(spelling): name for spelling in spellings}
        return [known.get(heading) for heading in headings]

    def missing(self, header: Sequence[str]) -> list[str]:
        """The required columns that no heading stands for."""
        names = self.names(header)
        return [name for name in self.required if name not in names]


@dataclass(frozen=True, slots=True)
class _Table:
    name: str
    header: list[str]
    body: Lines


def read_table(path: Path, columns: Columns) -> list[TableRow]:
    """The rows under the first line that names the required columns. Blank rows and repeated headers are dropped.

    Of a workbook's sheets, the one with those columns is read.
    """
    if path.suffix.lower() not in WORKBOOK_ENDINGS:
        return parse_table(read_text(path), path.name, columns)
    sheets = _sheets(path)
    tables = list(_tables(path.name, sheets, columns))
    # A second sheet may be more images or an outdated copy, and nothing tells which.
    if len(tables) > 1:
        names = " and ".join(table.name.removeprefix(f"{path.name}, ") for table in tables)
        raise UserError(f"{path.name}: {names} each hold such a table; put all rows on one, or hide the others")
    return _rows(tables[0], columns)


def parse_table(text: str, name: str, columns: Columns) -> list[TableRow]:
    """As `read_table`, for text. `name` is what messages call the table."""
    return _rows(next(_tables(name, _separated(text, name), columns)), columns)


def check_columns(path: Path, columns: Columns) -> None:
    """Raise unless the file can be read as a table and names the required columns."""
    is_workbook = path.suffix.lower() in WORKBOOK_ENDINGS
    next(_tables(path.name, _sheets(path) if is_workbook else _separated(read_text(path), path.name), columns))


def has_columns(path: Path, columns: Columns) -> bool:
    """Whether `check_columns` passes."""
    with suppress(UserError):
        check_columns(path, columns)
        return True
    return False


def agreed(rows: Sequence[TableRow], column: str, parse: Callable[[str], T]) -> T | None:
    """The value that the rows of one image give, in one of them or in all."""
    given = [(row, value) for row in rows if (value := row.get(column, parse)) is not None]
    for row, value in given:
        if value != given[0][1]:
            raise UserError(f"{row.place}: {column} differs from line {given[0][0].line}, which is of the same image")
    return given[0][1] if given else None


def _text_lines(text: str, separator: str, name: str) -> Lines:
    """Strict, since a quotation mark left open would swallow the rows after it."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{name}, line {line}: a quotation mark is left open or out of place") from error


def _separated(text: str, name: str) -> list[tuple[str, Lines]]:
    """The separator is the one under which the header is found, so a title row or decimal commas cannot mislead."""
    return [(name, _text_lines(text, separator, name)) for separator in SEPARATORS]


def _sheets(path: Path) -> list[tuple[str, Lines]]:
    sheets = {name: rows for name, rows in read_sheets(path).items() if rows}
    return [
        (f"{path.name}, sheet {name!r}" if len(sheets) > 1 else path.name, enumerate(rows, 1))
        for name, rows in sheets.items()
    ]


def _tables(file: str, readings: Iterable[tuple[str, Lines]], columns: Columns) -> Iterator[_Table]:
    """The named readings of a file that have the required columns: at least one, or an error."""
    fewest = list(columns.required)
    for name, lines in readings:
        filled = ((number, cells) for number, cells in lines if "".join(cells).strip())
        with suppress(UserError):  # quotation marks are out of place under any separator but the right one
            for _, cells in islice(filled, HEADER_WITHIN):
                missing = columns.missing(cells)
                fewest = min(fewest, missing, key=len)
                if not missing:
                    yield _Table(name, cells, filled)
                    break
    if fewest:
        raise UserError(f"{file}: no column named {', '.join(fewest)}")


def _rows(table: _Table, columns: Columns) -> list[TableRow]:
    name, header, names = table.name, table.header, columns.names(table.header)
    if twice := next((column for column in names if column and names.count(column) > 1), None):
        raise UserError(f"{name}: two columns stand for {twice}; rename or remove one")
    unknown = {heading.strip(): index for index, heading in enumerate(header) if not names[index] and plain(heading)}
    rows = []
    for number, cells in table.body:
        if cells == header:
            continue
        if "".join(cells[len(names) :]).strip():
            raise UserError(f"{name}, line {number}: more cells than columns; quote values that hold the separator")
        values = {column: _tidy(cell) for column, cell in zip(names, cells, strict=False) if column}
        if broken := FORMULA_ERRORS.intersection(values.values()):
            raise UserError(f"{name}, line {number}: a formula gives {min(broken)}; mend it in the spreadsheet")
        if any(values.values()):
            texts = {heading: _tidy("".join(cells[index : index + 1])) for heading, index in unknown.items()}
            further = {heading: "" if text in FORMULA_ERRORS else text for heading, text in texts.items()}
            rows.append(TableRow(name, number, values, further))
    if not rows:
        raise UserError(f"{name}: no rows under the header")
    return rows


def _tidy(cell: str) -> str:
    text = unicodedata.normalize("NFC", cell).strip()
    text = text[2:-1] if text.startswith('="') and text.endswith('"') else text  # how spreadsheets keep leading zeros
    return "" if text.lower() in NO_VALUE else text
