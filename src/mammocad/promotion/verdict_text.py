"""Verdicts for a terminal and for a pull request."""

import re
from collections.abc import Sequence

from mammocad.promotion.verdict import COLUMNS, Verdict, rows_of, worst


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """A line for each row, with its cells padded into columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]


def as_text(verdicts: Sequence[Verdict]) -> str:
    """The checks as a table for the terminal, and then each model's verdict."""
    rows = rows_of(verdicts)
    lines = [*aligned([COLUMNS, *rows]), ""] if rows else []
    for verdict in verdicts:
        lines += [f"{verdict.model}: {verdict}", *(f"  {note}" for note in verdict.notes)]
    return "\n".join(lines)


def as_markdown(verdicts: Sequence[Verdict]) -> str:
    """As `as_text`, for a pull request."""
    lines = [f"### Gate: {worst(verdict.status for verdict in verdicts).label}", ""]
    if rows := rows_of(verdicts):
        rule = ("---",) * 3 + ("---:",) * 4 + ("---",)
        lines += [*(f"| {' | '.join(map(_escaped, row))} |" for row in (COLUMNS, rule, *rows)), ""]
    for verdict in verdicts:
        lines.append(f"- **{_escaped(verdict.model)}**: {_escaped(str(verdict))}")
        lines += [f"  - {_escaped(note)}" for note in verdict.notes]
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    """An underscore inside a word is no mark-up, and is left readable."""
    return re.sub(r"[\\`*\[\]<>|&~@]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
