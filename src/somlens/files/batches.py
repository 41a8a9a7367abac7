"""What fitting and scoring may ask of a table of any size."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from somlens.arrays import Floats
from somlens.files.table import Table
from somlens.progress import track
from somlens.rows.interface import Rows
from somlens.rows.local import ArrayRows
from somlens.rows.spool import spooled

T = TypeVar("T")


class Batch(NamedTuple):
    """Consecutive rows, any sample weights given beside them, and the threads to work with."""

    table: Table
    weights: Floats | None = None
    n_jobs: int | None = None

    @property
    def span(self) -> slice:
        """Where these rows stand among all."""
        return slice(self.table.start, self.table.start + self.table.n_rows)


Encoder = Callable[[Batch], tuple[Floats, Floats | None]]
"""Gives the features and the weights of a batch's rows, or of some of them."""
PartitionTask = Callable[[int, Iterator[Batch]], T]
"""Takes the number of a partition, and its batches."""
Merge = Callable[[T, T], T]


class Batches(ABC):
    """A table that is visited in order, batch by batch. Each visit reads it again.

    A task may run on another machine, so it must pickle and must change nothing outside itself.
    """

    is_whole = False
    """Whether the table is one batch in memory. `outline` then has all of its rows."""

    @property
    def n_partitions(self) -> int | None:
        """How many stretches of rows are spread over workers. None if this process reads all."""
        return None

    @property
    @abstractmethod
    def outline(self) -> Table:
        """The table's columns, with any number of its rows."""

    def reduce(self, task: Callable[[Batch], T], merge: Merge[T], stage: str) -> T:
        """Run `task` on each batch, and merge the results in order. `stage` names the work."""
        return self.reduce_partitions(
            lambda _, batches: functools.reduce(merge, map(task, batches)), merge, stage
        )

    @abstractmethod
    def reduce_partitions(self, task: PartitionTask[T], merge: Merge[T], stage: str) -> T:
        """As `reduce`, with one call for each partition, or one for all if there are none."""

    @abstractmethod
    def map(self, task: Callable[[Batch], NDArray[Any]]) -> NDArray[Any]:
        """Run `task` on each batch, and join the per-row results. They may be lazy."""

    @abstractmethod
    def rows(self, encode: Encoder) -> AbstractContextManager[Rows]:
        """Encode the table once, for any number of passes."""


class Streamed(Batches):
    """The batches that each call of `read` yields. Their features are spooled in `folder`."""

    def __init__(
        self,
        read: Callable[[], Iterator[Batch]],
        folder: Path | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._read, self._folder, self._n_jobs = read, folder, n_jobs

    @property
    def outline(self) -> Table:
        return next(self._read()).table

    def reduce_partitions(self, task: PartitionTask[T], merge: Merge[T], stage: str) -> T:
        return task(0, track(self._read(), stage))

    def map(self, task: Callable[[Batch], NDArray[Any]]) -> NDArray[Any]:
        first, *others = map(task, self._read())
        return np.concatenate([first, *others]) if others else first

    def rows(self, encode: Encoder) -> AbstractContextManager[Rows]:
        blocks = map(encode, track(self._read(), "Encoding the rows"))
        return spooled(blocks, self._folder, self._n_jobs)


class Whole(Streamed):
    """A table in memory, whose features stay there too."""

    is_whole = True

    def __init__(self, batch: Batch) -> None:
        super().__init__(lambda: iter([batch]))
        self.batch = batch

    def rows(self, encode: Encoder) -> AbstractContextManager[Rows]:
        return nullcontext(ArrayRows(*encode(self.batch), self.batch.n_jobs))
