"""The search among dense prototypes, for sparse rows."""

from functools import cached_property
from typing import Any

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels import csr_search
from somlens.kernels.exact import COSINE, EUCLIDEAN, MANHATTAN
from somlens.kernels.lanes import STRIP, WIDTH, aligned_empty
from somlens.rows.sparse import Sparse, by_label

_NONE = np.empty(0, np.int32)


class SparseSearch:
    """What `Search` does for sparse rows, in time that follows their stored cells."""

    def __init__(self, prototypes: Floats, metric: int, weights: Floats) -> None:
        self._prototypes, self._metric, self._weights = prototypes, metric, weights
        self._sizes = np.empty((len(prototypes), 3))
        csr_search.sizes_kernel(metric)(prototypes, weights, np.empty(STRIP), self._sizes)
        self._model = prototypes, self._sizes, weights, bool((weights == 1).all())
        self._lengths = np.sqrt(self._sizes[:, csr_search.SUM])
        # Each stored cell meets a whole column of a tile, so few prototypes get a narrow one.
        self._n_lanes = min(max(1 << (len(prototypes) - 1).bit_length(), STRIP), WIDTH)

    def rank(self, values: Sparse, picked: Ints, excluded: Ints = _NONE) -> tuple[Ints, Floats]:
        """The picked rows' labels and margins, as from `Search.rank` with a zoom of 1."""
        labels, margins = np.empty(len(picked), np.int32), np.zeros(len(picked))
        picked, screen, lengths = picked.astype(np.intp), self._screen, values.plain_lengths
        find = csr_search.nearest_kernel(self._metric, self._n_lanes)

        def job(part: slice) -> None:
            given = values.cells, lengths, picked[part], excluded[part], self._model, screen
            find(*given, self._scratch(len(labels[part]), np.float32), labels[part], margins[part])

        values.share_out(job, len(picked), len(self._sizes))
        return labels, margins

    def costs(self, values: Sparse, labels: Ints) -> Floats:
        """Each row's cost to the prototype in `labels`; NaN for -1."""
        out, rows = np.empty(len(values)), by_label(labels, len(self._sizes))
        find, labels = csr_search.costs_kernel(self._metric), np.array(labels, np.int32)
        values.share_out(
            lambda part: find(values.cells, rows[part], labels, self._model, out), len(rows), 1
        )
        return out

    def all_costs(self, values: Sparse) -> Floats:
        """The rows x prototypes matrix of costs."""
        out, rows = np.empty((len(values), len(self._sizes))), np.arange(len(values))
        find, tiles = (
            csr_search.all_costs_kernel(self._metric, self._n_lanes),
            self._tiles(np.float64),
        )
        lengths = values.plain_lengths

        def job(part: slice) -> None:
            scratch = self._scratch(len(rows[part]), np.float64)
            find(values.cells, lengths, rows[part], self._model, tiles, scratch, out)

        values.share_out(job, len(rows), len(self._sizes))
        return out

    @cached_property
    def _screen(self) -> tuple[Floats, Floats, float]:
        """The float32 tiles, the value that each score starts from, and the tiles' reach."""
        count = len(self._sizes)
        starts = np.full(count + -count % WIDTH, np.inf, np.float32)
        with np.errstate(over="ignore"):
            starts[:count] = self._sizes[:, csr_search.SUM] / 2 if self._metric == EUCLIDEAN else 0
        longest = 1.0 if self._metric == COSINE else self._lengths.max()
        return self._tiles(np.float32), starts, np.sqrt(self._weights.max()) * longest

    def _tiles(self, dtype: Any) -> Floats:
        """The weighted prototypes as (tiles, columns, lanes); under cosine, their directions."""
        firsts = range(0, 0 if self._metric == MANHATTAN else len(self._sizes), self._n_lanes)
        tiles = aligned_empty((len(firsts), len(self._weights), self._n_lanes), dtype)
        tiles[-1:] = 0
        factors = 1 / np.where((self._lengths > 0) & (self._metric == COSINE), self._lengths, 1)
        for first, tile in zip(firsts, tiles, strict=True):
            part = slice(first, first + self._n_lanes)
            csr_search.fill_tile(self._prototypes[part], factors[part], self._weights, tile)
        return tiles

    def _scratch(self, n_rows: int, dtype: Any) -> Floats:
        return np.zeros((n_rows, len(self._sizes) + -len(self._sizes) % WIDTH), dtype)
