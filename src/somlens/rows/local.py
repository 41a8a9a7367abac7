"""Rows on this machine: how a pass cuts them into blocks, and shares those among threads."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from threading import Lock
from typing import Any, TypeGuard, TypeVar

import numpy as np
from numpy.typing import NDArray

from somlens.arrays import Floats, Ints
from somlens.rows.interface import Block, Rows, as_values
from somlens.rows.sparse import Sparse
from somlens.rows.threads import fold

T = TypeVar("T")

# Work is counted in cells read. Each row adds as much again as this many cells.
_ROW_WORK = 8
# For a block with less work than this, waking a thread costs more than it gains.
_LEAST_WORK = 600_000
# On blocks with less work than this, threads often wait for the GIL.
_LONG_WORK = 3_000_000
# In a block with more work than this, the overhead no longer shows.
_EASY_WORK = 12_000_000
# No call of a kernel has more work than this, because Ctrl-C waits for its end.
MOST_WORK = 200_000_000
# No block has more cells than this, which bounds each task's temporary arrays.
_MOST_CELLS = 4_000_000
# A pass has no more blocks than this, unless the two limits above need more.
_MOST_WANTED = 64
# A block's result grows with the effort, so it gets this many rows per effort to be worth merging.
_ROWS_PER_EFFORT = 100


class LocalRows(Rows):
    """Rows of which any stretch is at hand. All kinds are cut alike, so their sums agree."""

    def reduce(
        self, task: Callable[[Block], T], merge: Callable[[T, T], T], effort: float = 1
    ) -> T:
        count, n_rows = self.n_blocks(effort), self.n_rows
        if count == 1:
            return task(self._block(0, n_rows))

        def job(number: int) -> T:
            return task(self._block(number * n_rows // count, (number + 1) * n_rows // count))

        return fold(job, merge, count, self.n_jobs)

    def map(self, task: Callable[[Block], NDArray[Any]], effort: float = 1) -> NDArray[Any]:
        if self.n_blocks(effort) == 1:
            return task(self._block(0, self.n_rows))
        out: list[NDArray[Any]] = []
        first, lock = self._block(0, 1).start, Lock()

        def fill(block: Block) -> None:
            own = task(block)
            with lock:
                if not out:
                    out.append(np.empty((self.n_rows, *own.shape[1:]), own.dtype))
            out[0][block.start - first :][: len(own)] = own

        self.reduce(fill, lambda a, b: None, effort)
        return out[0]

    def work(self, effort: float = 1) -> float:
        """The time of a pass, counted in cells read."""
        return self.n_rows * (self.n_columns + _ROW_WORK) * effort

    def n_blocks(self, effort: float = 1) -> int:
        """How many blocks a pass is cut into: a power of two, which threads share evenly."""
        work = self.work(effort)
        if work < 2 * _LEAST_WORK:
            return 1
        # There are two blocks once a thread pays, up to eight long ones, and then more slowly.
        wanted = max(min(work / _LONG_WORK, 8), work / _EASY_WORK)
        wanted = max(min(wanted, self.n_rows / (_ROWS_PER_EFFORT * effort), _MOST_WANTED), 2)
        needed = max(work / MOST_WORK, self.n_rows * self.n_columns * min(effort, 1) / _MOST_CELLS)
        count = max(1 << int(wanted / 2).bit_length(), 1 << int(needed).bit_length())
        return min(count, self.n_rows)

    @abstractmethod
    def _block(self, start: int, stop: int) -> Block:
        """The rows from `start` to `stop`. Any thread may ask."""


class ArrayRows(LocalRows):
    """The rows of a 2-D array. A memory map is converted block by block, never as a whole.

    `Sparse` rows are one block, and are not `resident`: the shortcuts for those read plain arrays.
    Where the array is one part of a table, `start` is the number that tasks see for its first row.
    """

    def __init__(
        self,
        values: NDArray[Any],
        weights: Floats | None = None,
        n_jobs: int | None = None,
        start: int = 0,
    ) -> None:
        self.resident = not isinstance(values, np.memmap | Sparse)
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
        return ArrayRows(as_values(values), weights, self.n_jobs)

    def copy(self) -> "ArrayRows":
        """The same rows in memory of their own."""
        weights = None if self.weights is None else self.weights.copy()
        return ArrayRows(as_values(self.values.copy()), weights, self.n_jobs)

    @property
    def row_size(self) -> int:
        sparse = isinstance(self.values, Sparse)
        return self.values.size // self.n_rows + 1 if sparse else self.n_columns

    def n_blocks(self, effort: float = 1) -> int:
        return 1 if isinstance(self.values, Sparse) else super().n_blocks(effort)

    def _block(self, start: int, stop: int) -> Block:
        values = self.values[start:stop]
        weights = None if self.weights is None else self.weights[start:stop]
        return Block(values if self.resident else as_values(values), weights, self._start + start)


def is_resident(rows: Rows) -> TypeGuard[ArrayRows]:
    """Whether the rows are an array in memory, of which any row is cheap to reach."""
    return isinstance(rows, ArrayRows) and rows.resident
