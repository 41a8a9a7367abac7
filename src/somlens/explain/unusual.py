"""Cells far beyond the rest of their columns, counted by column and value.

The model holds each column's usual ranges, so the same cells get a note in the table of clusters.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from somlens.arrays import Ints
from somlens.files.table import Table
from somlens.model.model import Applied
from somlens.wording import figure_within, shortened

# A page lists this many values, and this many rows of each. The table of clusters notes all.
MOST_VALUES, MOST_ROWS = 50, 12


@dataclass(frozen=True)
class UnusualValue:
    """One value of one column, with the first row that holds it."""

    row: int
    """A file's row is numbered as in a spreadsheet, and one from Python from 0."""
    column: str
    value: float
    typical: float
    """The median of the fitted rows."""
    value_text: str
    typical_text: str
    cluster: int
    label: str
    excess: float
    """How far the value lies from the typical one, where 1 is the limit of what is usual."""
    count: int
    """How many rows hold it."""
    other_rows: tuple[tuple[int, str], ...]
    """The numbers and labels of the next few of them."""

    def merge(self, later: "UnusualValue") -> "UnusualValue":
        others = (*self.other_rows, (later.row, later.label), *later.other_rows)
        return replace(self, count=self.count + later.count, other_rows=others[: MOST_ROWS - 1])


@dataclass(frozen=True)
class Unusual:
    count: int
    """The rows with an unusual cell."""
    rows: tuple[UnusualValue, ...]
    """The most unusual values, the farthest first."""

    def merge(self, later: "Unusual") -> "Unusual":
        found = {(own.column, own.value): own for own in self.rows}
        for new in later.rows:
            key = new.column, new.value
            found[key] = found[key].merge(new) if key in found else new
        return Unusual(self.count + later.count, _farthest(list(found.values())))


def unusual_in(applied: Applied, rows: Ints, labels: NDArray[np.object_]) -> Unusual:
    """The unusual cells of a batch whose rows have these numbers and labels."""
    cells = [odd.rows for odd in applied.unusual_cells]
    count = len(np.unique(np.concatenate(cells))) if cells else 0
    return Unusual(count, _farthest(list(_values(applied, rows, labels))))


def _values(applied: Applied, rows: Ints, labels: NDArray[np.object_]) -> Iterator[UnusualValue]:
    usual = {column.name: column.usual for column in applied.model.baseline if column.usual}
    for odd in applied.unusual_cells:
        (low, high), typical = usual[odd.name].ranges[0], usual[odd.name].median
        cells, kind = np.asarray(odd.cells), applied.model.plan[odd.name].kind
        values, counts = np.unique(cells, return_counts=True)
        # Halving keeps the difference between values near -1e308 and 1e308 finite.
        limits = np.where(values > high, high, low) / 2 - typical / 2
        with np.errstate(over="ignore", divide="ignore"):
            excess = np.nan_to_num(np.abs((values / 2 - typical / 2) / limits))
        for at in np.lexsort((values, -excess))[:MOST_VALUES]:
            first, *others = odd.rows[cells == values[at]][:MOST_ROWS].tolist()
            yield UnusualValue(
                row=int(rows[first]),
                column=odd.name,
                value=float(values[at]),
                typical=typical,
                value_text=_as_typed(applied.table, applied.sources[odd.name], first),
                typical_text=kind.text(typical) or figure_within(typical, abs(limits[at]) / 2),
                cluster=int(applied.placement.cluster[first]),
                label=labels[first],
                excess=float(excess[at]),
                count=int(counts[at]),
                other_rows=tuple((int(rows[other]), labels[other]) for other in others),
            )


def _farthest(values: list[UnusualValue]) -> tuple[UnusualValue, ...]:
    return tuple(sorted(values, key=lambda own: (-own.excess, own.column, own.value))[:MOST_VALUES])


def _as_typed(table: Table, column: str, row: int) -> str:
    """A cell with all of its digits. A bare whole number has its thousands marked from 10,000."""
    cell = str(table.column(column).slice(row, 1)[0]).strip()
    if not (whole := re.fullmatch(r"(-?\d{1,30})(\.0)?", cell)):
        return shortened(cell)
    return f"{int(whole[1]):,}" if abs(int(whole[1])) >= 10_000 else whole[1]
