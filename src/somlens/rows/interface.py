"""What the algorithms may ask of rows, wherever those live."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from numpy.typing import NDArray

from somlens.arrays import Ints
from somlens.rows.block import Block
from somlens.rows.summary import Summary, merge_summaries, summarise

if TYPE_CHECKING:
    from somlens.rows.memory import ArrayRows

__all__ = ["Block", "Rows"]

T = TypeVar("T")


class Rows(ABC):
    """A table of numbers, with NaN for blanks, that is visited in blocks.

    A task may run on any thread or machine, so it must pickle and must change nothing outside
    itself. Its `effort` is its time per cell, relative to just reading the cell: a hint for cutting
    blocks. Blocks never depend on the number of threads, and none is empty.
    """

    n_rows: int
    n_columns: int
    weighted: bool
    n_jobs: int | None = None

    @abstractmethod
    def reduce(
        self, task: Callable[[Block], T], merge: Callable[[T, T], T], effort: float = 1
    ) -> T:
        """Run `task` on each block, and merge the results in the order of the rows."""

    @abstractmethod
    def map(self, task: Callable[[Block], NDArray[Any]], effort: float = 1) -> NDArray[Any]:
        """Run `task` on each block, and join the per-row results. They may be lazy."""

    @abstractmethod
    def take(self, numbers: Ints) -> "ArrayRows":
        """The rows with these ascending numbers, and their weights, in memory."""

    @cached_property
    def summary(self) -> Summary:
        """Each column's statistics, from one pass on first use."""
        return self.reduce(summarise, merge_summaries)
