"""The first or last rows of a table as text, from which its layout is judged."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, Self

import numpy as np
import polars as pl

from somlens.arrays import Flags, Floats
from somlens.files.cells import parse_numbers

# It takes this many cells to show what is usual in a column of text.
_LEAST_CELLS = 10
# A column's values count as known once a new one is this unlikely, by Good and Turing's estimate.
_NEW_VALUE_SHARE = 0.1
_JUDGED_COLUMNS = 200


class Row(Sequence[str]):
    """A row's cells. Few are ever looked at, so they become Python's strings only on demand."""

    def __init__(self, stacked: pl.Series, places: range) -> None:
        self._stacked, self._places = stacked, places

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, at: Any) -> Any:
        return list(self)[at] if isinstance(at, slice) else self._stacked[self._places[at]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._stacked.gather_every(self._places.step, self._places.start).to_list())


@dataclass(frozen=True)
class Excerpt:
    """A few rows of text, with the kind of each cell: the evidence for a table's layout.

    Every field has the shape (rows, columns). A spelling of "missing" is `filled`, but no word.
    """

    cells: list[Row]
    """Without spaces around them, and "" if empty."""
    filled: Flags
    words: Flags
    values: Floats
    """NaN where the cell is no number under either decimal mark."""

    @classmethod
    def of(cls, rows: pl.DataFrame) -> Self:
        stacked = pl.concat([pl.Series(dtype=pl.String), *rows.get_columns()], rechunk=True)
        text, shape = stacked.str.strip_chars().fill_null(""), rows.shape[::-1]
        values, invalid, *_ = parse_numbers(text, ".")
        with_comma = parse_numbers(text.gather(invalid), ",")
        words = np.zeros(len(text), dtype=bool)
        words[invalid.gather(with_comma.invalid).to_numpy()] = True
        return cls(
            [Row(text, range(row, len(text), rows.height)) for row in range(rows.height)],
            (text != "").to_numpy().reshape(shape).T,
            words.reshape(shape).T,
            values.scatter(invalid, with_comma.values).to_numpy().reshape(shape).T,
        )

    @property
    def numbers(self) -> Flags:
        return ~np.isnan(self.values)

    def numeric_columns(self, rows: slice) -> Flags:
        """Which columns hold more numbers than words in these rows."""
        flags: Flags = self.numbers[rows].sum(axis=0) > self.words[rows].sum(axis=0)
        return flags

    def count_misfits(self, row: int, data: slice) -> int:
        """How many of a row's words have no place in their columns, as the rows `data` show them.

        It is 0 for a row that has a number among numbers, or several cells that do fit.
        """
        numeric = self.numeric_columns(data)
        if self.numbers[row, numeric].any():
            return 0
        # In joined files, the rows that describe the columns come again among the data.
        is_data = self.numbers[data][:, numeric].sum(axis=1) >= numeric.any()
        rows = list(compress(self.cells[data], is_data))
        verdicts = [
            _fits(self.cells[row][at], [cells[at] for cells in rows if cells[at]], numeric[at])
            for at in np.flatnonzero(self.words[row])[:_JUDGED_COLUMNS]
        ]
        # A question or a type can be a column's value by chance.
        return verdicts.count(False) if verdicts.count(False) > 3 * verdicts.count(True) else 0


def _fits(word: str, column: list[str], is_numeric: bool) -> bool | None:
    """Whether a word belongs among a column's filled cells. None if they don't tell."""
    counts = Counter(column)
    if is_numeric:
        return word in counts or word[0] in "<>≤≥"
    # A column of ticks holds only the name of its option, which a header holds too.
    if len(column) < _LEAST_CELLS or len(counts) < 2:
        return None
    if list(counts.values()).count(1) <= _NEW_VALUE_SHARE * len(column):
        return word in counts
    shape, count = Counter(map(_shape, column)).most_common(1)[0]
    are_codes = shape[0] and count >= (1 - _NEW_VALUE_SHARE) * len(column)
    return _shape(word) == shape if are_codes else None


def _shape(cell: str) -> tuple[bool, bool]:
    """Whether a cell has digits, and whether it has spaces."""
    return bool(re.search(r"\d", cell)), " " in cell
