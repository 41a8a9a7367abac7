"""Sparse rows: their cells, and their sums.

Sums of sparse rows are as large as the prototypes, so a pass that cut the rows into blocks would
spend its time on merging them. The rows are one block, and each step here shares out its own work.
"""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.errors import InputError
from somlens.kernels import csr
from somlens.kernels.lanes import STRIP, aligned_empty
from somlens.rows.threads import run_all

T = TypeVar("T")
Moments = tuple[Floats, Floats, Floats, Floats, Floats]

# One thread's job reads about this many cells, which is long enough to be worth waking it for.
_JOB_CELLS = 150_000
# A job holds no more products of rows and prototypes than this.
_JOB_PRODUCTS = 1_000_000
# A job that keeps a table of the columns reads at least this many cells for each.
_CELLS_PER_COLUMN = 32


class Sparse:
    """A SciPy CSR matrix that stands in for the array of a block or of `ArrayRows`.

    Its rows can be counted, picked and scaled as an array's can. NumPy makes it dense, which is
    meant for the few rows that become prototypes.
    """

    def __init__(self, matrix: Any, n_jobs: int | None) -> None:
        self.matrix, self.shape, self.n_jobs = matrix, matrix.shape, n_jobs
        self.size: int = matrix.nnz
        self.cells = csr.Cells(*map(_read_only, (matrix.data, matrix.indices, matrix.indptr)))

    @classmethod
    def checked(cls, matrix: Any, n_jobs: int | None) -> "Sparse":
        """A CSR matrix of floats, which is never changed. Cells stored twice are added up."""
        sparse, fault, at = cls(matrix, n_jobs), csr.OUTSIDE, 0
        stop = min(len(matrix.data), len(matrix.indices))
        if np.diff(matrix.indptr, prepend=0, append=stop).min() >= 0:
            faults = sparse._in_parts(
                lambda cells, _: csr.first_fault(cells, np.full(matrix.shape[1], -1))
            )
            fault, at = next((own for own in faults if own[0] != csr.SOUND), faults[0])
        if fault == csr.REPEATED:
            matrix = matrix.copy()
            matrix.sum_duplicates()
            return cls.checked(matrix, n_jobs)
        if fault == csr.OUTSIDE:
            raise InputError("The indices of the sparse X do not fit its shape. Build it anew.")
        if fault == csr.NOT_FINITE:
            found = "NaN" if np.isnan(matrix.data[at]) else "infinity"
            raise InputError(
                f"Input X contains {found} in row {matrix.indptr.searchsorted(at, 'right') - 1}, "
                f"column {matrix.indices[at]}. Correct it: only a dense X can have blank cells."
            )
        return sparse

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, rows: slice | Ints | Flags) -> "Sparse":
        whole = isinstance(rows, slice) and rows.indices(len(self)) == (0, len(self), 1)
        return self if whole else Sparse(self.matrix[rows], self.n_jobs)

    def __mul__(self, factors: Any) -> "Sparse":
        """The rows times one number, or each times its own in a column."""
        data, indices, starts = self.matrix.data, self.matrix.indices, self.matrix.indptr
        data = data * np.repeat(np.broadcast_to(np.ravel(factors), len(self)), np.diff(starts))
        return Sparse(type(self.matrix)((data, indices, starts), self.shape), self.n_jobs)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.asarray(self.matrix.toarray(), dtype)

    def copy(self) -> "Sparse":
        """The same rows in memory of their own."""
        return Sparse(self.matrix.copy(), self.n_jobs)

    def take(self, numbers: Ints, axis: int) -> "Sparse":
        """The rows with these numbers. `axis` is 0."""
        return self[numbers]

    def any(self, axis: int) -> Flags:
        """Whether each row has a cell other than 0. `axis` is 1."""
        # SciPy's `abs` would sort the cells in place, and they are shared with the user's matrix.
        counts = np.append(0, (self.cells.data != 0).cumsum())
        return np.diff(counts[self.cells.starts]) > 0

    def narrowed(self, also: Flags | bool = False) -> tuple["Sparse", Ints]:
        """The rows in just the columns that have a stored cell or are `also` wanted, and those."""
        data, indices, starts = self.matrix.data, self.matrix.indices, self.matrix.indptr
        used = np.zeros(self.shape[1], bool) | also
        used[indices] = used[0] = True  # A matrix with no cell still needs a column.
        if used.all():
            return self, np.arange(len(used))
        places = used.cumsum(dtype=indices.dtype) - 1
        matrix = type(self.matrix)((data, places[indices], starts), (len(self), places[-1] + 1))
        return Sparse(matrix, self.n_jobs), np.flatnonzero(used)

    def lengths(self, feature_weights: Floats) -> Floats:
        """Each row's weighted length."""
        if (feature_weights == 1).all():
            return self.plain_lengths
        out = np.empty(len(self))
        self._in_parts(lambda cells, part: csr.find_lengths(cells, feature_weights, out[part]))
        return out

    @cached_property
    def plain_lengths(self) -> Floats:
        """Each row's length with no feature weights."""
        out = np.empty(len(self))
        self._in_parts(lambda cells, part: csr.find_plain_lengths(cells, out[part]))
        return out

    def moments(self, weights: Floats) -> list[Moments]:
        """For a few parts of the rows, each column's weight, mean, variance, low and high."""
        return self._in_parts(lambda cells, part: _moments(cells, weights[part], self.shape[1]))

    def add_to(self, totals: Floats, picked: Ints, labels: Ints, weights: Floats) -> None:
        """Add the picked rows to their labels' totals. One thread adds all the rows of a label."""
        order = picked[by_label(labels[picked], len(totals))]
        marks = labels[order[:: self._rows_per_job(1)]]
        cuts = list(pairwise([*np.unique(labels[order].searchsorted(marks)), len(order)]))

        def job(number: int) -> None:
            csr.add_sparse_rows(self.cells, order[slice(*cuts[number])], labels, weights, totals)

        run_all(job, range(len(cuts)), self.n_jobs)

    def share_out(self, job: Callable[[slice], None], n_rows: int, n_prototypes: int) -> None:
        """Run `job` on stretches of so many rows, each of which meets so many prototypes."""
        step = self._rows_per_job(n_prototypes)
        starts = range(0, n_rows, step)
        run_all(lambda start: job(slice(start, start + step)), starts, self.n_jobs)

    def _in_parts(self, job: Callable[[csr.Cells, slice], T]) -> list[T]:
        """The results of `job` on the cells of a few long stretches of rows, and those rows."""
        count = (
            1
            << (self.size // (2 * max(_JOB_CELLS, _CELLS_PER_COLUMN * self.shape[1]))).bit_length()
        )
        edges = [number * len(self) // count for number in range(count + 1)]

        def run(number: int) -> T:
            first, stop = edges[number : number + 2]
            return job(
                self.cells._replace(starts=self.cells.starts[first : stop + 1]), slice(first, stop)
            )

        return run_all(run, range(count), self.n_jobs)

    def _rows_per_job(self, n_prototypes: int) -> int:
        by_cells = _JOB_CELLS * len(self) // (self.size + len(self) + 1)
        return max(min(by_cells, _JOB_PRODUCTS // n_prototypes), 1)


def _moments(cells: csr.Cells, weights: Floats, n_columns: int) -> Moments:
    """The moments of these rows' columns, with the zeros counted in."""
    table, n_rows = aligned_empty((n_columns, STRIP), np.float64), len(cells.starts) - 1
    table[:] = 0, 0, 0, 0, np.inf, -np.inf, 0, 0
    csr.add_sparse_moments(cells, weights, table)
    counts, stored, sums, squares, low, high, shift, _ = table.T
    mass = weights.sum() if len(weights) else float(n_rows)
    has_zeros = counts < (np.count_nonzero(weights) if len(weights) else n_rows)
    share, stored = np.where(has_zeros, stored / (mass or 1), 1), np.where(counts, stored, 1)
    # Extreme data overflows here, and is then recognised by its range and rescaled.
    with np.errstate(over="ignore", invalid="ignore"):
        mean, within = shift + sums / stored, squares / stored - (sums / stored) ** 2
        variance = np.abs(share * (within + (1 - share) * mean * mean))
    low, high = np.where(has_zeros, [low.clip(max=0), high.clip(0)], [low, high])
    return np.full(n_columns, mass), mean * share, variance, low, high


def by_label(labels: Ints, n_labels: int) -> Ints:
    """The rows in the order of their labels, so that one prototype at a time is in the cache."""
    # NumPy sorts short integers in linear time.
    return labels.astype(np.min_scalar_type(n_labels)).argsort(kind="stable")


def _read_only(array: Any) -> Any:
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
