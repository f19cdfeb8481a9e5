"""The look that all figures share."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

PALETTE = ("#d55e00", "#009e73", "#0072b2", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
"""From Okabe and Ito's palette, which colour-blind readers can tell apart."""
DPI = 130
STYLE = {
    "font.size": 9.5,
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e8eaed",
    "legend.fontsize": 8.5,
    "legend.edgecolor": "none",
    "text.parse_math": False,
    "svg.fonttype": "none",  # Text stays text, which a publisher can edit.
    "svg.hashsalt": "mammocad",  # The ids of elements would otherwise be random.
}


def model_colours(models: Iterable[str]) -> dict[str, str]:
    """By name, so that a model has one colour throughout a report."""
    return dict(zip(sorted(models), cycle(PALETTE)))


@dataclass(frozen=True, slots=True)
class Canvas:
    figure: Figure
    panels: list[Axes]

    def png(self) -> bytes:
        return self._saved("png", {"Software": None})

    def svg(self) -> bytes:
        return self._saved("svg", {"Creator": None, "Date": None})

    def _saved(self, ending: str, metadata: dict[str, None]) -> bytes:
        buffer = io.BytesIO()
        with matplotlib.style.context(["default", STYLE]):
            self.figure.savefig(buffer, format=ending, dpi=DPI, metadata=metadata)
        return buffer.getvalue()


@contextmanager
def canvas(title: str, panels: int, *, synthetic: bool, columns: int, height: float) -> Iterator[Canvas]:
    """A page-wide figure with rows `height` inches high. Margins are fixed: a layout engine would triple the time."""
    rows = -(-panels // columns)
    total = rows * height + 0.3
    with matplotlib.style.context(["default", STYLE]):
        figure = Figure(figsize=(11.5, total))
        grid = figure.add_gridspec(
            rows, columns, left=0.06, right=0.985, bottom=0.5 / total, top=1 - 0.6 / total, wspace=0.24
        )
        grid.update(hspace=0.85 / (height - 0.85))
        label = f"{title} (synthetic phantoms)" if synthetic else title
        figure.text(0.005, 1 - 0.08 / total, label, va="top", color="#5f6368")
        yield Canvas(figure, [figure.add_subplot(grid[index]) for index in range(panels)])
