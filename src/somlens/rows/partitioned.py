"""Rows in Dask's partitions. Tasks go to the rows, and only their small results come back."""

import operator
from collections.abc import Callable
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from somlens.arrays import Ints
from somlens.rows.block import Block, as_values
from somlens.rows.interface import Rows
from somlens.rows.memory import ArrayRows
from somlens.rows.partitions import Part, Partitions

T = TypeVar("T")


class DaskRows(Rows):
    """Partitions that hold 2-D arrays. `n_jobs` is for the samples that are taken of them."""

    def __init__(
        self, partitions: Partitions, n_columns: int, weighted: bool, n_jobs: int | None = None
    ) -> None:
        self._partitions = partitions
        self.n_columns, self.weighted, self.n_jobs = n_columns, weighted, n_jobs

    @property
    def n_rows(self) -> int:  # type: ignore[override]
        return self._partitions.starts[-1]

    def reduce(
        self, task: Callable[[Block], T], merge: Callable[[T, T], T], effort: float = 1
    ) -> T:
        return self._partitions.reduce(lambda part: _rows(part).reduce(task, merge, effort), merge)

    def map(self, task: Callable[[Block], NDArray[Any]], effort: float = 1) -> NDArray[Any]:
        example = task(Block(as_values(np.zeros((1, self.n_columns), np.float32)), None, 0))
        lazy: NDArray[Any] = self._partitions.map(
            lambda part: _rows(part).map(task, effort), example
        )
        return lazy

    def take(self, numbers: Ints) -> ArrayRows:
        starts = self._partitions.starts
        spans = pairwise(numbers.searchsorted(starts))
        steps = [_steps(numbers[a:b] - start) for (a, b), start in zip(spans, starts, strict=False)]
        return ArrayRows.joined(self._partitions.reduce(_take, operator.add, steps), self.n_jobs)


def _rows(part: Part) -> ArrayRows:
    """A task keeps to its own thread: Dask runs as many at once as a worker has threads."""
    values = part.data
    if np.ma.isMaskedArray(values):
        values = np.where(np.ma.getmaskarray(values), np.nan, values.data)
    return ArrayRows(values, part.weights, n_jobs=1, start=part.start)


def _steps(numbers: Ints) -> Ints | None:
    """The steps between a large sample's rows fit in a byte, which keeps the task graph small."""
    steps = np.diff(numbers, prepend=0)
    return steps.astype(np.min_scalar_type(steps.max())) if len(steps) else None


def _take(part: Part, steps: Ints) -> list[ArrayRows]:
    return [_rows(part).take(steps.cumsum(dtype=np.intp))]
