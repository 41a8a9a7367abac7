"""The kinds of column. Each is one class that parses, encodes, decodes, describes and bins.

A kind holds every choice that was made in reading its cells, so new rows are read as the fitted
ones were. A new kind is a class here, a branch in `detection.py` and a record in the model format.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, sqrt
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from somlens.arrays import Floats, Ints
from somlens.columns.levels import UNSEEN, codes_in, level_codes
from somlens.columns.numbers import (
    NumberColumns,
    infinity_error,
    not_a_number_error,
    numbers_in,
    round_cuts,
)
from somlens.columns.scale import Scale
from somlens.columns.survey import Survey
from somlens.errors import InputError
from somlens.files.cells import is_sign
from somlens.files.table import Table
from somlens.wording import figure_in_full

# Each indicator costs as much time as a column of numbers, and rarer levels add little distance.
MAX_INDICATORS = 30
# Indicators are written this many rows at a time, so that no second matrix is ever made.
INDICATOR_ROWS = 8192

Values = NDArray[Any]
"""A parsed column: float64 numbers with NaN blanks, or int32 positions in the kind's `levels`,
with `levels.BLANK` and `levels.UNSEEN`. It may be a view of the table, so it is never written."""
Cuts = tuple[float, ...] | None
"""The upper ends of all but the last bin of a column; None where each level is a bin."""
SkipCause = Literal["identifier", "date", "text", "constant", "blank", "other", "unread"]
K = TypeVar("K")


class Feature(NamedTuple):
    """One column of the encoded matrix."""

    name: str
    column: str
    level: str | float | None
    """The value at which a 0/1 feature is 1; None for a scaled number."""
    cv: float | None
    """The coefficient of variation of the raw values; None where their mean is zero."""


class Target(NamedTuple, Generic[K]):
    """A column to encode: its kind, its name in the table, and its first feature's position."""

    kind: K
    name: str
    first: int


class OddCells(NamedTuple):
    """The cells of one column that deserve a note on their rows."""

    name: str
    rows: Ints
    cells: pl.Series
    note: str
    """What to say, with {} for the cell."""


class Kind:
    """What every kind of column can do. One that is `Skipped` is never asked to."""

    levels: tuple[str, ...]
    """What the parsed values are positions in; empty if they are numbers."""
    is_amount = False
    """Whether the values lie on a continuous scale, so that some can be called extreme."""
    decimal = ""
    """The decimal mark of the fitted cells; empty unless they were numbers written as text."""

    @property
    def name(self) -> str:
        """The word that users see for this kind."""
        raise NotImplementedError

    def features(self, column: str) -> tuple[Feature, ...]:
        """The features that a column of this name becomes."""
        raise NotImplementedError

    def parse(self, table: Table, column: str) -> Values:
        """A column's values in their own terms, neither winsorised nor scaled."""
        raise NotImplementedError

    def parse_sample(self, survey: Survey, column: str) -> Values:
        """The same as `parse`, for the rows that a survey sampled."""
        raise NotImplementedError

    @staticmethod
    def encode(
        targets: Sequence[Target[Any]], table: Table, out: Floats, n_jobs: int | None
    ) -> list[OddCells]:
        """The odd cells of some columns, whose features are written into (rows, features) `out`.

        It is given all the columns whose kinds share this function, so it can do them together.
        """
        raise NotImplementedError

    def decode(self, features: Floats) -> Floats:
        """One column's (rows, features) in its own terms. An indicator stays a share."""
        return features

    def describe(self) -> str:
        """How the cells become features, in words."""
        raise NotImplementedError

    def remarks(self) -> list[str]:
        """What a reader should know about the fitted cells; often nothing."""
        return []

    def cuts(self, values: Values, n_bins: int) -> Cuts:
        """Where to cut parsed values into about `n_bins` bins."""
        raise NotImplementedError

    def count(self, values: Values, cuts: Cuts) -> tuple[Ints, float | None]:
        """The number of parsed values in each bin and then blank, and their mean, if any."""
        raise NotImplementedError


@dataclass(frozen=True)
class Skipped(Kind):
    """A column that is neither fitted nor described."""

    cause: SkipCause
    constant: float | None = None
    """The one value of a constant column of numbers."""

    levels = ()

    @property
    def name(self) -> str:
        return self.cause


@dataclass(frozen=True)
class Number(Kind):
    """Amounts, which become one feature on a scale from 0 to 1."""

    scale: Scale
    symbol: str = ""
    """The unit of measure or sign that the fitted cells carried, such as "mm", "$" or "%"."""
    cv: float | None = None
    decimal: str = ""

    name = "number"
    is_amount = True
    levels = ()
    # A new value gets a note if it is outside the fitted range by this multiple of that range.
    _tolerance = 1.0

    def __post_init__(self) -> None:
        if not 0 <= (self.cv or 0) < inf:
            raise ValueError("a coefficient of variation must be finite and not negative")

    def features(self, column: str) -> tuple[Feature, ...]:
        return (Feature(column, column, None, self.cv),)

    def parse(self, table: Table, column: str) -> Values:
        return numbers_in(table, column)

    def parse_sample(self, survey: Survey, column: str) -> Values:
        return survey.sampled_numbers(column)

    @staticmethod
    def encode(
        targets: Sequence[Target["Number"]], table: Table, out: Floats, n_jobs: int | None
    ) -> list[OddCells]:
        kinds, names, firsts = zip(*targets, strict=True)
        columns = NumberColumns(table, names, lambda j: kinds[j]._read(table, names[j]), n_jobs)
        far = columns.scale_into(out, firsts, [k.scale for k in kinds], lambda j: kinds[j]._usual())
        for j, (rows, cells) in far.items():
            if np.isinf(cells).any():
                raise infinity_error(table, int(rows[np.isinf(cells).argmax()]), names[j])
        note = "far out of range: {}"
        return [
            OddCells(names[j], rows, pl.Series(cells), note) for j, (rows, cells) in far.items()
        ]

    def decode(self, features: Floats) -> Floats:
        return self.scale.backward(features)

    def describe(self) -> str:
        symbol = {"": [], "%": ["100% as 1"]}.get(self.symbol, [f"in {self.symbol}"])
        return ", ".join(symbol + self.scale.steps())

    def remarks(self) -> list[str]:
        return [self.scale.capping()] if self.scale.capped else []

    def cuts(self, values: Values, n_bins: int) -> Cuts:
        return tuple(round_cuts(values, n_bins))

    def count(self, values: Values, cuts: Cuts) -> tuple[Ints, float | None]:
        known = values[np.isfinite(values)]
        below = [int(np.count_nonzero(known <= cut)) for cut in cuts or ()]
        # Dividing first keeps the sum from overflowing.
        mean = float((known / len(known)).sum()) if len(known) else None
        return np.diff([0, *below, len(known), len(values)]), mean

    def _read(self, table: Table, column: str) -> pl.Series:
        """The numbers in a column of text, which must all be written as the fitted ones were.

        Bare numbers always pass, because a workbook keeps its symbols in the cell's format.
        """
        values, invalid, formatted, symbol = table.numbers(column)
        if len(invalid):
            raise not_a_number_error(table, invalid[0], column, "Correct it or leave it blank.")
        if symbol not in ("", self.symbol) and (self.symbol or not is_sign(symbol)):
            raise InputError(
                f"{table.place(formatted[0], column)} is in {symbol}, but the model was fitted on"
                f" {self.symbol or 'bare numbers'}. Write the column as it was written then."
            )
        return values

    def _usual(self) -> tuple[float, float]:
        """The range of the values that need no note. It is finite, so infinity is outside it."""
        low, high, largest = self.scale.low, self.scale.high, sys.float_info.max
        margin = (high - low) * self._tolerance
        return max(low - margin, -largest), min(high + margin, largest)


@dataclass(frozen=True)
class NumberFlag(Number):
    """Just two numbers. The lower becomes 0 and the higher 1."""

    name = "flag"
    is_amount = False
    _tolerance = 0.25

    def features(self, column: str) -> tuple[Feature, ...]:
        return (Feature(column, column, self.scale.high, self.cv),)

    def describe(self) -> str:
        low, high = self.scale.low, self.scale.high
        if (low, high) == (0, 1):
            return "0 or 1, as it is"
        return f"{figure_in_full(low)} as 0, {figure_in_full(high)} as 1"


@dataclass(frozen=True)
class Category(Kind):
    """Values that repeat and have no order. The commonest are one-hot encoded."""

    levels: tuple[str, ...]
    counts: tuple[float, ...]
    """The weight of the fitted rows at each level."""
    max_indicators: int = MAX_INDICATORS

    name = "category"

    def __post_init__(self) -> None:
        if not 2 <= len(self.levels) == len(set(self.levels)) == len(self.counts):
            raise ValueError("a category must have two or more different levels, each with a count")
        if self.max_indicators < 1 or not all(0 < count < inf for count in self.counts):
            raise ValueError("a category's counts must be finite and positive")

    @cached_property
    def indicated(self) -> list[int]:
        """The positions of the levels that have an indicator."""
        commonest = sorted(range(len(self.levels)), key=lambda at: -self.counts[at])
        return sorted(commonest[: self.max_indicators])

    def features(self, column: str) -> tuple[Feature, ...]:
        return tuple(self._feature(f"{column}={self.levels[i]}", column, i) for i in self.indicated)

    def parse(self, table: Table, column: str) -> Values:
        return codes_in(table, column, self.levels)

    def parse_sample(self, survey: Survey, column: str) -> Values:
        cells = survey.sample.text[column]
        return level_codes(cells, self.levels, survey.decimals.get(column, "."))

    @staticmethod
    def encode(
        targets: Sequence[Target["Category"]], table: Table, out: Floats, n_jobs: int | None
    ) -> list[OddCells]:
        odd = []
        for kind, name, first in targets:
            codes, width = kind.parse(table, name), len(kind.indicated)
            one_hot = np.arange(len(kind.levels))[:, None] == kind.indicated
            # The codes for blank and unseen are -1 and -2, so they pick the two rows of NaN.
            lookup = np.vstack([one_hot, np.full((2, width), np.nan)]).astype(np.float32)
            for start in range(0, len(codes), INDICATOR_ROWS):
                rows = slice(start, start + INDICATOR_ROWS)
                out[rows, first : first + width] = lookup.take(codes[rows], axis=0)
            if len(unseen := np.flatnonzero(codes == UNSEEN)):
                cells = table.column(name).gather(unseen)
                odd.append(OddCells(name, unseen, cells, "unseen value '{}'"))
        return odd

    def describe(self) -> str:
        if len(self.indicated) < len(self.levels):
            return (
                f"indicators for the commonest {len(self.indicated)} of {len(self.levels)} values"
            )
        return f"an indicator for each of {len(self.levels)} values"

    def cuts(self, values: Values, n_bins: int) -> Cuts:
        return None

    def count(self, values: Values, cuts: Cuts) -> tuple[Ints, float | None]:
        """The unseen values have a bin after those of the levels."""
        return np.roll(np.bincount(values - UNSEEN, minlength=len(self.levels) + 2), UNSEEN), None

    def _feature(self, name: str, column: str, at: int) -> Feature:
        share = self.counts[at] / sum(self.counts)
        return Feature(name, column, self.levels[at], sqrt(share * (1 - share)) / share)


@dataclass(frozen=True)
class Flag(Category):
    """Just two words, or true and false. The first in order becomes 0 and the second 1."""

    name = "flag"

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.levels) != 2:
            raise ValueError("a flag must have two levels")

    @cached_property
    def indicated(self) -> list[int]:
        return [1]

    def features(self, column: str) -> tuple[Feature, ...]:
        return (self._feature(column, column, 1),)

    def describe(self) -> str:
        return f"{self.levels[0]} as 0, {self.levels[1]} as 1"
