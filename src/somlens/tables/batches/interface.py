"""What fitting and scoring may ask of a table of any size."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import polars as pl
from numpy.typing import NDArray

from somlens.arrays import Floats
from somlens.rows.interface import Rows
from somlens.tables.table import Table

T = TypeVar("T")


class Batch(NamedTuple):
    """Consecutive rows, any sample weights given beside them, and the threads to work with."""

    table: Table
    weights: Floats | None = None
    n_jobs: int | None = None


Encoder = Callable[[Batch], tuple[Floats, Floats | None]]
"""Gives the features and the weights of a batch's rows, or of some of them."""
Labeller = Callable[[Batch], tuple[pl.DataFrame, T]]
"""Gives the columns to write beside a batch, and a result to keep."""
Merge = Callable[[T, T], T]


class Batches(ABC):
    """A table that is visited in order, batch by batch. Each visit reads it again.

    A task may run on another machine, so it must pickle and must change nothing outside itself.
    """

    @property
    @abstractmethod
    def outline(self) -> Table:
        """The table's columns, with any number of its rows."""

    @abstractmethod
    def reduce(self, task: Callable[[Batch], T], merge: Merge[T], stage: str) -> T:
        """Run `task` on each batch, and merge the results in order. `stage` names the work."""

    @abstractmethod
    def map(self, task: Callable[[Batch], NDArray[Any]]) -> NDArray[Any]:
        """Run `task` on each batch, and join the per-row results. They may be lazy."""

    @abstractmethod
    def rows(self, encode: Encoder) -> AbstractContextManager[Rows]:
        """Encode the table once, for any number of passes."""

    @abstractmethod
    def write(self, task: Labeller[T], merge: Merge[T], path: Path) -> tuple[T, list[str]]:
        """Write every batch or none. Returns the task's merged results, and notices."""
