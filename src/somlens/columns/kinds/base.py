"""What every kind of column can do, and the kind that does nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import polars as pl
from numpy.typing import NDArray

from somlens.arrays import Floats, Ints
from somlens.columns.readings import PLAIN
from somlens.columns.survey import Survey
from somlens.files.meaning.notation import Notation
from somlens.files.table import Objects, Table
from somlens.wording import shortened

Values = NDArray[Any]
"""A parsed column: float64 numbers with NaN blanks, or int32 positions in the kind's `levels`,
with `BLANK` and `UNSEEN`, or int64 sets of options. It may be a view, so it is never written."""
Cuts = tuple[float, ...] | None
"""The upper ends of all but the last bin of a column; None where each level is a bin."""
SkipCause = Literal["identifier", "date", "text", "constant", "blank", "other", "unread", "result"]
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
    cells: pl.Series | Objects
    note: str
    """What to say, with {} for the cell."""


class Kind:
    """What every kind of column can do. One that is `Skipped` is never asked to."""

    levels: tuple[str, ...]
    """What the parsed values are positions in; empty if they are numbers."""
    is_amount = False
    """Whether the values lie on a continuous scale, so that some can be called extreme."""
    comparatives = ("higher", "lower")
    legend = ""
    """What the parsed numbers count, where the column's name would not say."""
    notation: Notation = PLAIN
    """How cells are read as numbers, by the kinds that do so."""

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

    def guesses(self) -> list[str]:
        """What was assumed in reading the fitted cells, in words that suit several columns."""
        return []

    def text(self, value: float) -> str | None:
        """A parsed number in the column's own terms, if those are not a plain figure."""
        return None

    def title(self, column: str) -> str:
        """The heading over a column's parsed numbers."""
        return f"{shortened(column)} ({self.legend})" if self.legend else shortened(column)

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
    """The one value of a constant column of numbers, unless it could be a secret."""
    is_padded: bool = True
    """Whether such a column is a 0 in the features that users see. In format 1 it was left out."""

    levels = ()

    @property
    def name(self) -> str:
        return self.cause
