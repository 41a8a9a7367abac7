"""Whether a row of text holds the sums, or the averages, of other rows."""

import numpy as np
import polars as pl

from somlens.files.table import Table

_SEARCHED_COLUMNS, _CHECKED_COLUMNS = 100, 12
"""Enough to settle it, without parsing a wide table twice."""
_SUM_ROUNDING, _MEAN_ROUNDING = 1e-3, 1e-2
"""Totals are taken before their cells are rounded, and averages are rounded themselves."""
_MEAN_SPREAD = 0.03
"""In standard deviations, how close to a mean an ordinary cell seldom comes."""
_LARGEST = 1e100
"""Sums of larger numbers could overflow."""


class Sums:
    """Running sums of the first columns in which some `examples` of rows have digits."""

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
        is_sum = np.abs(own - total) < _SUM_ROUNDING * np.abs(own)
        is_mean = np.abs(own * filled - total) < _MEAN_ROUNDING * np.abs(own * filled)
        # Any year is within 1% of the mean of years, and in sorted rows it is the mean.
        is_telling = np.abs(own * filled - total) < _MEAN_SPREAD * self._spreads * filled
        is_telling &= own != self._values[min(group.start, len(self._values) - 1)]
        proving = is_mean & is_telling if is_average else is_sum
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
