"""Rows in an array, in memory or mapped from disk."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from somlens.arrays import Floats, Ints
from somlens.rows.block import Block, as_values
from somlens.rows.interface import Rows
from somlens.rows.threads import run_all

T = TypeVar("T")

# Work is counted in cells read. A row costs about as much again as this many cells.
_ROW_WORK = 8
_LEAST_WORK = 600_000  # in a block: below this, waking a thread costs more than it gains
_EASY_WORK = 8_000_000  # in a block: above this, a block's overhead no longer shows
_MOST_WORK = 200_000_000  # in a block: Ctrl-C waits for the block's end
_MOST_CELLS = 4_000_000  # in a block: bounds each task's temporary arrays
_WAVE = 64  # blocks whose results are held before they are merged


class ArrayRows(Rows):
    """The rows of a 2-D array. A memory map is converted block by block, never as a whole."""

    def __init__(
        self, values: NDArray[Any], weights: Floats | None = None, n_jobs: int | None = None
    ) -> None:
        self.resident = not isinstance(values, np.memmap)
        self.values = as_values(values) if self.resident else values
        self.weights = None if weights is None else np.require(weights, np.float64, ["C", "W"])
        self.n_rows, self.n_columns = values.shape
        self.weighted = weights is not None
        self.n_jobs = n_jobs

    def reduce(
        self, task: Callable[[Block], T], merge: Callable[[T, T], T], effort: float = 1
    ) -> T:
        if self.resident and self.n_blocks(effort) == 1:
            return task(Block(self.values, self.weights, 0))
        return functools.reduce(merge, self._results(task, effort))

    def map(self, task: Callable[[Block], NDArray[Any]], effort: float = 1) -> NDArray[Any]:
        if self.n_blocks(effort) == 1:
            return task(self._block(0, self.n_rows))
        example = task(self._block(0, 1))
        out = np.empty((self.n_rows, *example.shape[1:]), example.dtype)

        def fill(block: Block) -> None:
            out[block.span] = task(block)

        self.reduce(fill, lambda a, b: None, effort)
        return out

    def take(self, numbers: Ints) -> "ArrayRows":
        values = self.values.take(numbers, axis=0) if self.resident else self.values[numbers]
        weights = None if self.weights is None else self.weights[numbers]
        return ArrayRows(np.asarray(values), weights, self.n_jobs)

    def n_blocks(self, effort: float = 1) -> int:
        """How many blocks a pass is cut into: a power of two, which threads share evenly."""
        work = self.n_rows * (self.n_columns + _ROW_WORK) * effort
        if work < 2 * _LEAST_WORK:
            return 1
        wanted = min(work / _LEAST_WORK, max(8, work / _EASY_WORK), _WAVE)
        needed = max(work / _MOST_WORK, self.n_rows * self.n_columns * min(effort, 1) / _MOST_CELLS)
        count = max(1 << int(wanted / 2).bit_length(), 1 << int(needed).bit_length())
        return min(count, self.n_rows)

    def _block(self, start: int, stop: int) -> Block:
        values = self.values[start:stop]
        weights = None if self.weights is None else self.weights[start:stop]
        return Block(values if self.resident else as_values(values), weights, start)

    def _results(self, task: Callable[[Block], T], effort: float) -> Iterator[T]:
        count, n_rows = self.n_blocks(effort), self.n_rows

        def job(number: int) -> T:
            return task(self._block(number * n_rows // count, (number + 1) * n_rows // count))

        for first in range(0, count, _WAVE):
            yield from run_all(job, range(first, min(first + _WAVE, count)), self.n_jobs)
