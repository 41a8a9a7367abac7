"""Rows on this machine: how a pass cuts them into blocks, and shares those among threads."""

import functools
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from somlens.rows.block import Block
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


class LocalRows(Rows):
    """Rows of which any stretch is at hand. All kinds are cut alike, so their sums agree."""

    def reduce(
        self, task: Callable[[Block], T], merge: Callable[[T, T], T], effort: float = 1
    ) -> T:
        if self.n_blocks(effort) == 1:
            return task(self._block(0, self.n_rows))
        return functools.reduce(merge, self._results(task, effort))

    def map(self, task: Callable[[Block], NDArray[Any]], effort: float = 1) -> NDArray[Any]:
        if self.n_blocks(effort) == 1:
            return task(self._block(0, self.n_rows))
        first = self._block(0, 1)
        example = task(first)
        out = np.empty((self.n_rows, *example.shape[1:]), example.dtype)

        def fill(block: Block) -> None:
            out[block.start - first.start :][: len(block.values)] = task(block)

        self.reduce(fill, lambda a, b: None, effort)
        return out

    def n_blocks(self, effort: float = 1) -> int:
        """How many blocks a pass is cut into: a power of two, which threads share evenly."""
        work = self.n_rows * (self.n_columns + _ROW_WORK) * effort
        if work < 2 * _LEAST_WORK:
            return 1
        wanted = min(work / _LEAST_WORK, max(8, work / _EASY_WORK), _WAVE)
        needed = max(work / _MOST_WORK, self.n_rows * self.n_columns * min(effort, 1) / _MOST_CELLS)
        count = max(1 << int(wanted / 2).bit_length(), 1 << int(needed).bit_length())
        return min(count, self.n_rows)

    @abstractmethod
    def _block(self, start: int, stop: int) -> Block:
        """These rows, from any thread."""

    def _results(self, task: Callable[[Block], T], effort: float) -> Iterator[T]:
        count, n_rows = self.n_blocks(effort), self.n_rows

        def job(number: int) -> T:
            return task(self._block(number * n_rows // count, (number + 1) * n_rows // count))

        for first in range(0, count, _WAVE):
            yield from run_all(job, range(first, min(first + _WAVE, count)), self.n_jobs)
