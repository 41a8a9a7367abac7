"""Sums of rows per prototype: all that k-means and the batch map need from a pass."""

from dataclasses import dataclass

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.lanes import STRIP, aligned_empty
from somlens.kernels.sums import COUNT, MASS, add_rows, add_rows_with_blanks, padded
from somlens.rows.block import Block


@dataclass(frozen=True)
class Tally:
    """The kernels' table of totals and, where rows have blanks, the weight behind each sum."""

    n_columns: int
    totals: Floats
    observed: Floats | None = None

    @classmethod
    def empty(cls, n_prototypes: int, n_columns: int, blanks: bool = False) -> "Tally":
        """The tally of no rows."""
        tables = aligned_empty((1 + blanks, n_prototypes, padded(n_columns) + STRIP), np.float64)
        tables.fill(0)
        return cls(n_columns, tables[0], tables[1] if blanks else None)

    @classmethod
    def of(cls, block: Block, labels: Ints, n_prototypes: int, blanks: bool) -> "Tally":
        """The tally of a block by int32 `labels`. Rows labelled -1 are left out."""
        tally = cls.empty(n_prototypes, block.values.shape[1], blanks)
        if tally.observed is not None:
            add_rows_with_blanks(
                block.values, labels, block.kernel_weights, tally.totals, tally.observed
            )
        else:
            add_rows(block.values, labels, block.kernel_weights, tally.totals)
        return tally

    def __add__(self, other: "Tally") -> "Tally":
        totals = self.totals + other.totals
        if self.observed is None or other.observed is None:
            return Tally(self.n_columns, totals)
        return Tally(self.n_columns, totals, self.observed + other.observed)

    @property
    def sums(self) -> Floats:
        """(prototypes, columns) weighted sums of the observed cells."""
        return self.totals[:, : self.n_columns]

    @property
    def denominators(self) -> Floats:
        """The weight behind each sum: (prototypes, columns), or without blanks (prototypes, 1)."""
        if self.observed is None:
            return self.totals[:, MASS, None]
        return self.observed[:, : self.n_columns]

    @property
    def mass(self) -> Floats:
        """The summed weight of each prototype's rows."""
        return self.totals[:, MASS]

    @property
    def counts(self) -> Floats:
        """How many rows of positive weight each prototype has."""
        return self.totals[:, COUNT]

    def means(self, otherwise: Floats | None = None) -> Floats:
        """Each prototype's mean row. Where nothing was observed: `otherwise`, or NaN."""
        out = np.full(self.sums.shape, np.nan) if otherwise is None else otherwise.copy()
        denominators = self.denominators
        return np.divide(self.sums, denominators, out=out, where=denominators > 0)
