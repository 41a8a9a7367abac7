"""Find the subtotals: rows among the data that sum up the group above or below them.

A label or a gap only makes a row a candidate. Its numbers must bear that out, because "Total" is
also a company and "Average" a grade.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from somlens.files.table import Table

_SUBTOTAL = r"sub[ -]?totals?|sous[ -]tota(?:l|ux)|zwischensumme|小计|小計|소계"
AVERAGE = r"average|avg|mean|mittelwert|moyenne|promedio"
TOTAL = (
    rf"{_SUBTOTAL}|{AVERAGE}|tota(?:ls?|le|al|ux)|sum(?:me?|a|ma)?|som(?:me|a)?|gesamt[a-z]*"
    r"|insgesamt|ergebnis|razem|celkem|итого?|всего|合计|总计|汇总|合計|総計|集計|합계"
)
_SUBTOTAL_LABEL = (
    rf"(?i)^[ *(]*(?:{TOTAL}|all|overall)(?:[ :*)]|$)|[ (](?:{TOTAL})[ :*)]*$|(?:[合小][计計])$"
)

# A subtotal's group may reach this many rows into earlier batches.
_MAX_GROUP_ROWS = 100_000
# A label or a gap counts as ordinary data once this many of its candidates have not added up.
_MAX_FAILURES = 20
# At least this many cells must add up before rows with no label are taken for totals.
_MIN_UNLABELLED_TERMS = 10
# A pivot table may end in this many rows that belong to no group.
_MAX_CLOSING_ROWS = 3
# Only the first columns are checked, so that a wide table is not parsed twice.
_SEARCHED_COLUMNS, _CHECKED_COLUMNS = 100, 12
# Totals are taken before their cells are rounded, and averages are rounded themselves.
SUM_TOLERANCE, MEAN_TOLERANCE = 1e-3, 1e-2
# An ordinary cell seldom comes within this many standard deviations of its group's mean.
_MEAN_CLOSENESS = 0.03
# Larger numbers are left out of the sums, which could overflow.
_LARGEST = 1e100
# Failures are counted for each column that has gaps, and under this key for labels.
_BY_LABEL = -1


class Subtotals:
    """The search for subtotals in one file, whose batches must come in order."""

    def __init__(self, numeric: Sequence[bool]) -> None:
        self._text_columns = [at for at, is_numeric in enumerate(numeric) if not is_numeric]
        self._above: Table | None = None
        self._failures = Counter[int]()

    def find(self, batch: Table) -> dict[int, str]:
        """The rows that sum up the group above or below them, each with the reason."""
        table = Table.joined([self._above, batch]) if self._above else batch
        offset = table.n_rows - batch.n_rows
        found: set[int] = set()
        for clue, rows, labels in self._candidates(batch.cells):
            if len(rows):
                confirmed = _confirmed(table, rows + offset, labels)
                self._failures[clue] += len(rows) - 2 * len(confirmed)
                found.update(confirmed)
        if not self._above and self._text_columns and len(found) <= 1:
            found.update(_pivot_totals(table))
        first = max(max(found, default=-1) + 1, table.n_rows - _MAX_GROUP_ROWS)
        self._above = replace(table, data=table.cells[first:], file_rows=None)
        return {row - offset: "totals" for row in found}

    def _candidates(self, cells: pl.DataFrame) -> Iterator[tuple[int, pl.Series, pl.Series]]:
        """Sets of rows that may be subtotals, each with its clue and the rows' labels.

        First come those with a label such as "North total", then those with a gap in each column.
        """
        if self._failures[_BY_LABEL] < _MAX_FAILURES:
            # A label may also stand under the first column's serial numbers.
            stacked = pl.concat([cells.to_series(at) for at in sorted({0, *self._text_columns})])
            places = stacked.str.contains(_SUBTOTAL_LABEL).arg_true()
            labels = pl.DataFrame({"row": places % cells.height, "label": stacked[places]})
            rows, text = labels.unique("row", keep="first").sort("row")
            yield _BY_LABEL, rows, text
        for at in self._text_columns[:_MAX_FAILURES]:
            column = cells.to_series(at)
            if self._failures[at] < _MAX_FAILURES and 0 < 2 * column.null_count() < len(column):
                rows = column.is_null().arg_true()
                yield at, rows, pl.repeat("", len(rows), eager=True)


def _confirmed(table: Table, candidates: pl.Series, labels: pl.Series) -> set[int]:
    """The candidates that add up, if most do. Among many rows, a few will by chance."""
    sums, rows = _RunningSums(table, candidates.head(_MAX_FAILURES)), candidates.to_list()
    averages = labels.str.contains(f"(?i){AVERAGE}")
    ends = [-1, *rows, table.n_rows]
    found: list[int] = []
    n_terms = 0
    for at, row in enumerate(rows):
        start = found[-1] + 1 if found else 0
        groups = range(start, row), range(ends[at] + 1, row), range(row + 1, ends[at + 2])
        terms = max(sums.terms(row, group, averages[at]) for group in groups)
        n_terms += terms if terms > sums.width else 0
        follows_total = bool(found) and row == start and not averages[at - 1]
        if terms or (follows_total and (averages[at] or sums.covers(row, row - 1))):
            found.append(row)
        elif at - 2 * len(found) > _MAX_FAILURES:
            break
    needed = 1 if labels[0] else _MIN_UNLABELLED_TERMS
    is_proven = 2 * len(found) >= len(rows) and n_terms >= needed
    certain = candidates.filter(labels.str.contains(f"(?i){_SUBTOTAL}"))
    return {*certain, *(found if is_proven else ())}


def _pivot_totals(table: Table) -> list[int]:
    """The rows that total the group below them, under just its name, as in a pivot table."""
    opening = _RunningSums(replace(table, data=table.cells.head(2)), pl.Series([0]))
    if table.n_rows <= _MIN_UNLABELLED_TERMS or not opening.covers(0, 1):
        return []
    sums, heads, row, n_terms = _RunningSums(table, pl.Series([0])), [], 0, 0
    while sums.width and row < table.n_rows and (group := sums.group_below(row)):
        heads.append(row)
        n_terms += sums.terms(row, group) if len(group) > 2 else 0
        row = group.stop
    reaches_the_end = table.n_rows - row <= _MAX_CLOSING_ROWS
    return heads if reaches_the_end and n_terms >= _MIN_UNLABELLED_TERMS else []


class _RunningSums:
    """Running sums down the first columns in which the rows `examples` have digits."""

    def __init__(self, table: Table, examples: pl.Series) -> None:
        cells = table.cells[:, :_SEARCHED_COLUMNS][examples]
        digits = (c.name for c in cells if c.str.contains("^[^0-9]{0,4}[0-9]").any())
        numbers = [table.numbers(name).values for name in list(digits)[:_CHECKED_COLUMNS]]
        columns = [column.to_numpy() for column in numbers if column.count()]
        self.width = len(columns)
        values = np.reshape(columns, (self.width, table.n_rows)).T
        self._values = np.where(np.abs(values) < _LARGEST, values, 0)
        self._spreads = self._values.std(axis=0)
        self._sums, self._filled, self._nonzero = (
            np.cumsum(np.pad(part, ((1, 0), (0, 0))), axis=0)
            for part in (self._values, ~np.isnan(values), self._values != 0)
        )

    def terms(self, row: int, group: range, is_average: bool = False) -> int:
        """How many cells of `group` add up to the row's numbers; 0 if too few of those fit.

        Every average must fit, but only half of the totals: a sum of ages or rates means nothing.
        """
        own, ends = self._values[row], [group.start, group.stop]
        total, filled, nonzero = (
            np.diff(running[ends], axis=0)[0]
            for running in (self._sums, self._filled, self._nonzero)
        )
        is_sum = np.abs(own - total) < SUM_TOLERANCE * np.abs(own)
        is_mean = np.abs(own * filled - total) < MEAN_TOLERANCE * np.abs(own * filled)
        # Any year is within 1% of the mean of years, and in sorted rows it is the mean.
        is_close = np.abs(own * filled - total) < _MEAN_CLOSENESS * self._spreads * filled
        is_close &= own != self._values[min(group.start, len(self._values) - 1)]
        proving = is_mean & is_close if is_average else is_sum
        needed = np.count_nonzero(own) / (1 if is_average else 2)
        fits = np.sum(proving | is_mean) >= needed
        return int(nonzero[proving].sum()) if fits else 0

    def group_below(self, row: int) -> range:
        """The rows right under `row` that add up to it, judged by its largest number; or none."""
        own = self._values[row]
        column = np.abs(own).argmax()
        running = self._sums[:, column]
        near = int(np.searchsorted(running, running[row + 1] + own[column]))
        stops = [stop for stop in (near - 1, near) if row + 1 < stop < len(running)]
        stops.sort(key=lambda stop: abs(running[stop] - running[row + 1] - own[column]))
        groups = (range(row + 1, stop) for stop in stops)
        return next((group for group in groups if self.terms(row, group)), range(0))

    def covers(self, outer: int, inner: int) -> bool:
        """Whether one row could be a total that includes another."""
        sizes = np.abs(self._values[[outer, inner]])
        return bool(2 * np.sum(sizes[0] > sizes[1]) > np.count_nonzero(sizes[0]))
