"""The kinds of column whose values have no order: categories, flags and lists of options."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf, sqrt

import numpy as np
import polars as pl

from somlens.arrays import Flags, Floats, Ints
from somlens.columns.kinds.base import Cuts, Feature, Kind, OddCells, Target, Values
from somlens.columns.levels import cells_to_read, distinct_cells, level_codes
from somlens.columns.survey import Survey
from somlens.files.meaning.objects import text_of
from somlens.files.meaning.vocabulary import UNSEEN, Vocabulary
from somlens.files.table import Objects, Table

# Each indicator costs as much time as a column of numbers, and rarer levels add little distance.
MAX_INDICATORS = 30
# A row's options are the bits of an int64, beside its sign and a bit for any unseen option.
MAX_OPTIONS = 62
# Indicators are written this many rows at a time, so that no second matrix is ever made.
INDICATOR_ROWS = 8192


@dataclass(frozen=True)
class Category(Kind):
    """Values that repeat and have no order. The commonest are one-hot encoded."""

    levels: tuple[str, ...]
    counts: tuple[float, ...]
    """The weight of the fitted rows at each level."""
    max_indicators: int = MAX_INDICATORS
    missing: tuple[str, ...] = ()
    """The labels that the user calls blank."""
    has_numbers: bool = False
    """Whether most fitted cells were numbers, and it was a guess that they are no amounts."""

    name = "category"

    def __post_init__(self) -> None:
        if not 2 <= len(self.levels) == len(set(self.levels)) == len(self.counts):
            raise ValueError("a category must have two or more different levels, each with a count")
        if self.max_indicators < 1 or not all(0 < count < inf for count in self.counts):
            raise ValueError("a category's counts must be finite and positive")

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.levels, self.missing)

    @cached_property
    def indicated(self) -> list[int]:
        """The positions of the levels that have an indicator."""
        commonest = sorted(range(len(self.levels)), key=lambda at: -self.counts[at])
        return sorted(commonest[: self.max_indicators])

    @cached_property
    def indicators(self) -> Floats:
        """The features of each level. The codes for unseen and blank, -2 and -1, pick NaN."""
        one_hot = np.arange(len(self.levels))[:, None] == self.indicated
        return np.vstack([one_hot, np.full((2, len(self.indicated)), np.nan)]).astype(np.float32)

    def features(self, column: str) -> tuple[Feature, ...]:
        return tuple(self._feature(f"{column}={self.levels[i]}", column, i) for i in self.indicated)

    def parse(self, table: Table, column: str) -> Values:
        return level_codes(cells_to_read(table, column), self.vocabulary, table.decimal_of(column))

    def parse_sample(self, survey: Survey, column: str) -> Values:
        cells = survey.sample.text[column]
        return level_codes(cells, self.vocabulary, survey.decimals.get(column) or ".")

    @staticmethod
    def encode(
        targets: Sequence[Target["Category"]], table: Table, out: Floats, n_jobs: int | None
    ) -> list[OddCells]:
        odd = []
        for kind, name, first in targets:
            codes, width = kind.parse(table, name), len(kind.indicated)
            if len(codes) == 1 and (code := codes.item()) != UNSEEN:
                out[0, first : first + width] = kind.indicators[code]
                continue
            for start in range(0, len(codes), INDICATOR_ROWS):
                rows = slice(start, start + INDICATOR_ROWS)
                out[rows, first : first + width] = kind.indicators.take(codes[rows], axis=0)
            if len(unseen := (codes == UNSEEN).nonzero()[0]):
                cells = table.cells_at(name, unseen)
                odd.append(OddCells(name, unseen, cells, "unseen value '{}'"))
        return odd

    def describe(self) -> str:
        n_indicated, n_levels = len(self.indicated), len(self.levels)
        if n_indicated < n_levels:
            return f"indicators for the commonest {n_indicated} of {n_levels} values"
        return f"an indicator for each of {n_levels} values"

    def guesses(self) -> list[str]:
        return ["numbers beside words read as a category"] if self.has_numbers else []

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


@dataclass(frozen=True)
class Options(Kind):
    """Cells that list any number of options, each of which becomes a flag. A blank lists none.

    A parsed cell has bit i set for level i, and the next bit for any unseen option.
    """

    levels: tuple[str, ...]
    shares: tuple[float, ...]
    """The share of the fitted rows that list each level."""
    separator: str
    missing: tuple[str, ...] = ()

    name = "options"

    def __post_init__(self) -> None:
        if not 0 < len(self.levels) == len(set(self.levels)) == len(self.shares) <= MAX_OPTIONS:
            raise ValueError(f"a list must have up to {MAX_OPTIONS} options, each with a share")
        if not (self.separator and all(0 < share <= 1 for share in self.shares)):
            raise ValueError("a list must have a separator, and shares from 0 to 1")

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.levels, self.missing)

    def features(self, column: str) -> tuple[Feature, ...]:
        return tuple(
            Feature(f"{column}={level}", column, level, sqrt((1 - share) / share))
            for level, share in zip(self.levels, self.shares, strict=True)
        )

    def parse(self, table: Table, column: str) -> Values:
        return self._sets(cells_to_read(table, column))

    def parse_sample(self, survey: Survey, column: str) -> Values:
        return self._sets(survey.sample.text[column])

    def lists(self, values: Values, at: int) -> Flags:
        """Which parsed cells list the level at this position."""
        return np.asarray(values >> at & 1, bool)

    @staticmethod
    def encode(
        targets: Sequence[Target["Options"]], table: Table, out: Floats, n_jobs: int | None
    ) -> list[OddCells]:
        odd = []
        for kind, name, first in targets:
            sets, bits = kind.parse(table, name), np.arange(len(kind.levels))
            for start in range(0, len(sets), INDICATOR_ROWS):
                rows = slice(start, start + INDICATOR_ROWS)
                out[rows, first : first + len(bits)] = sets[rows, None] >> bits & 1
            if len(unseen := np.flatnonzero(kind.lists(sets, len(bits)))):
                cells = table.cells_at(name, unseen)
                odd.append(OddCells(name, unseen, cells, "unseen option among '{}'"))
        return odd

    def describe(self) -> str:
        return f"a flag for each of {len(self.levels)} options"

    def guesses(self) -> list[str]:
        return [f"read as options with {self.separator!r} between them"]

    def cuts(self, values: Values, n_bins: int) -> Cuts:
        return None

    def count(self, values: Values, cuts: Cuts) -> tuple[Ints, float | None]:
        """The bins overlap: one a level, and one for unseen options. The last has every row."""
        listing = [np.count_nonzero(self.lists(values, at)) for at in range(len(self.levels) + 1)]
        return np.array([*listing, len(values)]), None

    def _sets(self, cells: pl.Series | Objects) -> Values:
        distinct, which = distinct_cells(cells)
        sets = [self.vocabulary.bits(text_of(cell), self.separator) for cell in distinct]
        return np.array(sets, np.int64)[which]
