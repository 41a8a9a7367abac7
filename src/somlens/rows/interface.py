"""`Rows`, the one interface that algorithms are written against, and what it hands them.

Wherever the rows live, a task sees them as `Block`s, and a `Summary` describes their columns.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from somlens.arrays import Floats, Ints
from somlens.kernels.lanes import padded
from somlens.kernels.moments import MOMENTS, add_moments
from somlens.rows.sparse import Sparse

if TYPE_CHECKING:
    from somlens.rows.local import ArrayRows

T = TypeVar("T")

_ALL_ONES = np.empty(0)
_FLOATS = np.dtype(np.float32), np.dtype(np.float64)


class Block(NamedTuple):
    """Consecutive rows: `values` as `as_values` gives them, and the number of the first."""

    values: Floats
    weights: Floats | None
    start: int

    @property
    def kernel_weights(self) -> Floats:
        """The weights, or the empty array that tells a kernel that all are 1."""
        return _ALL_ONES if self.weights is None else self.weights

    @property
    def span(self) -> slice:
        """Where these rows stand among all."""
        return slice(self.start, self.start + len(self.values))


def as_values(values: NDArray[Any]) -> Floats:
    """Rows as a read-only, C-ordered array of the narrower float type that holds them exactly.

    So each kernel has two signatures at most, and none can change the caller's array. `Sparse`
    rows stay as they are.
    """
    if isinstance(values, Sparse):
        return values
    dtype = values.dtype
    if dtype not in _FLOATS:
        dtype = _FLOATS[not np.can_cast(dtype, np.float32)]
    view: NDArray[Any] = np.ascontiguousarray(values, dtype).view()
    view.setflags(write=False)
    return view if view.flags.aligned else as_values(view.copy())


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

    @property
    def row_size(self) -> int:
        """How many cells a row takes in memory, on average."""
        return self.n_columns

    @cached_property
    def summary(self) -> "Summary":
        """Each column's statistics, from one pass on first use."""
        return self.reduce(summarise, merge_summaries)


@dataclass(frozen=True)
class Summary:
    """Statistics of the observed cells of each column. Rows of weight 0 count for nothing."""

    mass: Floats
    mean: Floats
    variance: Floats
    low: Floats
    high: Floats
    has_blanks: bool

    @property
    def has_infinity(self) -> bool:
        """Whether a cell is infinite."""
        return bool(self.high.max() == np.inf or self.low.min() == -np.inf)


def summarise(block: Block) -> Summary:
    """The summary of one block. A column with no observed cell has mean and variance 0."""
    values, n_columns = block.values, block.values.shape[1]
    if isinstance(values, Sparse):
        parts = values.moments(block.kernel_weights)
        return reduce(merge_summaries, (Summary(*own, has_blanks=False) for own in parts))
    moments = np.zeros((MOMENTS, padded(n_columns)))
    moments[-2], moments[-1] = np.inf, -np.inf
    has_blanks = add_moments(values, block.kernel_weights, moments)
    mass, mean, variance, low, high = moments[1:, :n_columns]
    return Summary(mass, mean, variance, low, high, has_blanks)


def merge_summaries(a: Summary, b: Summary) -> Summary:
    """The summary of two blocks together, by Chan's formula for pooled variance."""
    mass = a.mass + b.mass
    share = b.mass / np.where(mass > 0, mass, 1)
    # Extreme data overflows here, and is then recognised by its range and rescaled.
    with np.errstate(over="ignore", invalid="ignore"):
        step = b.mean - a.mean
        mean = a.mean + step * share
        variance = (a.variance + step * share * step) * (1 - share) + b.variance * share
    low, high = np.minimum(a.low, b.low), np.maximum(a.high, b.high)
    return Summary(mass, mean, variance, low, high, a.has_blanks or b.has_blanks)
