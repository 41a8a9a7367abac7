"""Rows in an array, in memory or mapped from disk."""

from collections.abc import Sequence
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from somlens.arrays import Floats, Ints
from somlens.rows.block import Block, as_values
from somlens.rows.interface import Rows
from somlens.rows.local import LocalRows


class ArrayRows(LocalRows):
    """The rows of a 2-D array. A memory map is converted block by block, never as a whole.

    Where the array is one part of a table, `start` is the number that tasks see for its first row.
    """

    def __init__(
        self,
        values: NDArray[Any],
        weights: Floats | None = None,
        n_jobs: int | None = None,
        start: int = 0,
    ) -> None:
        self.resident = not isinstance(values, np.memmap)
        self.values = as_values(values) if self.resident else values
        self.weights = None if weights is None else np.require(weights, np.float64, ["C", "W"])
        self.n_rows, self.n_columns = values.shape
        self.weighted = weights is not None
        self.n_jobs, self._start = n_jobs, start

    @classmethod
    def joined(cls, parts: Sequence["ArrayRows"], n_jobs: int | None) -> "ArrayRows":
        """The rows of `parts`, one after another."""
        weights = [part.weights for part in parts if part.weights is not None]
        values = np.concatenate([part.values for part in parts])
        return cls(values, np.concatenate(weights) if weights else None, n_jobs)

    def take(self, numbers: Ints) -> "ArrayRows":
        values = self.values.take(numbers, axis=0) if self.resident else self.values[numbers]
        weights = None if self.weights is None else self.weights[numbers]
        return ArrayRows(np.asarray(values), weights, self.n_jobs)

    def _block(self, start: int, stop: int) -> Block:
        values = self.values[start:stop]
        weights = None if self.weights is None else self.weights[start:stop]
        return Block(values if self.resident else as_values(values), weights, self._start + start)


def is_resident(rows: Rows) -> TypeGuard[ArrayRows]:
    """Whether the rows are an array in memory, of which any row is cheap to reach."""
    return isinstance(rows, ArrayRows) and rows.resident
