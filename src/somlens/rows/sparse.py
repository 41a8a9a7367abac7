"""Sparse rows: their cells, their sums, and the search among dense prototypes.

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
from somlens.kernels.exact import COSINE, EUCLIDEAN, MANHATTAN
from somlens.kernels.lanes import STRIP, WIDTH, aligned_empty
from somlens.rows.threads import run_all

T = TypeVar("T")
Moments = tuple[Floats, Floats, Floats, Floats, Floats]

# One thread's job reads about this many cells, which is long enough to be worth waking it for.
_JOB_CELLS = 150_000
# A job holds no more products of rows and prototypes than this.
_JOB_PRODUCTS = 1_000_000
# A job that keeps a table of the columns reads at least this many cells for each.
_CELLS_PER_COLUMN = 32
_NONE = np.empty(0, np.int32)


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
        return np.asarray(abs(self.matrix).sum(axis=1)).ravel() > 0

    def narrowed(self, also: Flags | bool = False) -> tuple["Sparse", Ints]:
        """The rows in just the columns that have a stored cell or are `also` wanted, and those."""
        data, indices, starts = self.matrix.data, self.matrix.indices, self.matrix.indptr
        used = np.zeros(self.shape[1], bool) | also
        used[indices] = used[0] = True
        if used.all():
            return self, np.arange(len(used))
        places = used.cumsum(dtype=indices.dtype) - 1
        matrix = type(self.matrix)((data, places[indices], starts), (len(self), places[-1] + 1))
        return Sparse(matrix, self.n_jobs), np.flatnonzero(used)

    def lengths(self, feature_weights: Floats) -> Floats:
        """Each row's weighted length."""
        return (
            self.plain_lengths if (feature_weights == 1).all() else self._lengths(feature_weights)
        )

    @cached_property
    def plain_lengths(self) -> Floats:
        """Each row's length with no feature weights."""
        return self._lengths(np.ones(self.shape[1]))

    def _lengths(self, feature_weights: Floats) -> Floats:
        out = np.empty(len(self))
        self._in_parts(lambda cells, part: csr.find_lengths(cells, feature_weights, out[part]))
        return out

    def moments(self, weights: Floats) -> list[Moments]:
        """For a few parts of the rows, each column's weight, mean, variance, low and high."""
        return self._in_parts(lambda cells, part: _moments(cells, weights[part], self.shape[1]))

    def add_to(self, totals: Floats, picked: Ints, labels: Ints, weights: Floats) -> None:
        """Add the picked rows to their labels' totals. One thread adds all the rows of a label."""
        order = picked[_by_label(labels[picked], len(totals))]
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


class SparseSearch:
    """What `Search` does for sparse rows, in time that follows their stored cells."""

    def __init__(self, prototypes: Floats, metric: int, weights: Floats) -> None:
        self._prototypes, self._metric, self._weights = prototypes, metric, weights
        self._sizes = np.empty((len(prototypes), 3))
        csr.sizes_kernel(metric)(prototypes, weights, np.empty(STRIP), self._sizes)
        self._model = prototypes, self._sizes, weights, bool((weights == 1).all())
        self._lengths = np.sqrt(self._sizes[:, csr.SUM])
        # Each stored cell meets a whole column of a tile, so few prototypes get a narrow one.
        self._n_lanes = min(max(1 << (len(prototypes) - 1).bit_length(), STRIP), WIDTH)

    def rank(self, values: Sparse, picked: Ints, excluded: Ints = _NONE) -> tuple[Ints, Floats]:
        """The picked rows' labels and margins, as from `Search.rank` with a zoom of 1."""
        labels, margins = np.empty(len(picked), np.int32), np.zeros(len(picked))
        picked, screen, lengths = picked.astype(np.intp), self._screen, values.plain_lengths
        find = csr.nearest_kernel(self._metric, self._n_lanes)

        def job(part: slice) -> None:
            given = values.cells, lengths, picked[part], excluded[part], self._model, screen
            find(*given, self._scratch(len(labels[part]), np.float32), labels[part], margins[part])

        values.share_out(job, len(picked), len(self._sizes))
        return labels, margins

    def costs(self, values: Sparse, labels: Ints) -> Floats:
        """Each row's cost to the prototype in `labels`; NaN for -1."""
        out, rows = np.empty(len(values)), _by_label(labels, len(self._sizes))
        find, labels = csr.costs_kernel(self._metric), np.array(labels, np.int32)
        values.share_out(
            lambda part: find(values.cells, rows[part], labels, self._model, out), len(rows), 1
        )
        return out

    def all_costs(self, values: Sparse) -> Floats:
        """The rows x prototypes matrix of costs."""
        out, rows = np.empty((len(values), len(self._sizes))), np.arange(len(values))
        find, tiles = csr.all_costs_kernel(self._metric, self._n_lanes), self._tiles(np.float64)
        lengths = values.plain_lengths

        def job(part: slice) -> None:
            scratch = self._scratch(len(rows[part]), np.float64)
            find(values.cells, lengths, rows[part], self._model, tiles, scratch, out)

        values.share_out(job, len(rows), len(self._sizes))
        return out

    @cached_property
    def _screen(self) -> tuple[Floats, Floats, float]:
        """The float32 tiles, the value that each score starts from, and the longest factor."""
        count = len(self._sizes)
        starts = np.full(count + -count % WIDTH, np.inf, np.float32)
        with np.errstate(over="ignore"):
            starts[:count] = self._sizes[:, csr.SUM] / 2 if self._metric == EUCLIDEAN else 0
        longest = self._metric == COSINE or self._lengths.max()
        return self._tiles(np.float32), starts, np.sqrt(self._weights.max()) * longest

    def _tiles(self, dtype: Any) -> Floats:
        """The weighted prototypes as (tiles, columns, lanes); under cosine, their directions."""
        firsts = range(0, 0 if self._metric == MANHATTAN else len(self._sizes), self._n_lanes)
        tiles = aligned_empty((len(firsts), len(self._weights), self._n_lanes), dtype)
        tiles[-1:] = 0
        factors = 1 / np.where((self._lengths > 0) & (self._metric == COSINE), self._lengths, 1)
        for first, tile in zip(firsts, tiles, strict=True):
            part = slice(first, first + self._n_lanes)
            csr.fill_tile(self._prototypes[part], factors[part], self._weights, tile)
        return tiles

    def _scratch(self, n_rows: int, dtype: Any) -> Floats:
        return np.zeros((n_rows, len(self._sizes) + -len(self._sizes) % WIDTH), dtype)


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


def _by_label(labels: Ints, n_labels: int) -> Ints:
    """The rows in the order of their labels, so that one prototype at a time is in the cache."""
    # NumPy sorts short integers in linear time.
    return labels.astype(np.min_scalar_type(n_labels)).argsort(kind="stable")


def _read_only(array: Any) -> Any:
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
