"""A 16-bit copy of rows in memory, for iterations in which bounds can skip few of them."""

import math
from collections.abc import Callable

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.lanes import HAS_PAIR_PRODUCTS, WIDTH, aligned_empty
from somlens.kernels.screen import FAR, GROUP
from somlens.kernels.screen16 import FULL, quantise_rows, screen_quantised
from somlens.kernels.sums import padded
from somlens.rows.interface import Block
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search

QuantisedSearch = Callable[[slice], tuple[Ints, Floats]]
"""Gives the labels of a span of rows, -1 where 16 bits cannot tell, and their margins."""

# With fewer prototypes x columns than this, the products are not where the time goes.
_LEAST_TERMS = 100
# With fewer rows for each prototype, quantising the prototypes takes as long as it saves.
_LEAST_ROWS_PER_PROTOTYPE = 30
# With more columns, the rounding leaves most rows unsure.
_MOST_COLUMNS = 10_000


class QuantisedRows:
    """Rows about their mean, times `scales`, in 2 bytes a cell and 4 a row. Euclidean only."""

    @staticmethod
    def suits(rows: ArrayRows, search: Search) -> bool:
        """Whether such a copy can make this search quicker, on this processor."""
        return (
            HAS_PAIR_PRODUCTS
            and search.space.metric == "euclidean"
            and search.prototypes.size >= _LEAST_TERMS
            and rows.n_rows >= _LEAST_ROWS_PER_PROTOTYPE * len(search.prototypes)
            and rows.n_columns <= _MOST_COLUMNS
        )

    def __init__(self, rows: ArrayRows, scales: Floats) -> None:
        self._transform = np.array([rows.summary.mean, scales])
        n_tiles, n_pairs = _tiles_before(rows.n_rows), -(-rows.n_columns // 2)
        self._pairs = aligned_empty((n_tiles, n_pairs, WIDTH), np.int32)
        self._lengths = aligned_empty((n_tiles, WIDTH), np.float32)

        def quantise(block: Block) -> None:
            # A tile belongs to the block in which it starts.
            own = slice(_tiles_before(block.start), _tiles_before(block.span.stop))
            values = rows.values[own.start * WIDTH : own.stop * WIDTH]
            picked = np.arange((own.stop - own.start) * WIDTH, dtype=np.int32)
            picked[len(values) :] = 0
            tile = aligned_empty((padded(rows.n_columns), WIDTH), np.float32)
            quantise_rows(
                values, picked, self._transform, tile, self._pairs[own], self._lengths[own]
            )

        rows.reduce(quantise, lambda a, b: None, 2)

    def search(self, prototypes: Floats) -> QuantisedSearch:
        """The search for these prototypes. Its margins are between rows times `scales`."""
        (n_prototypes, n_columns), (origin, scales) = prototypes.shape, self._transform
        points = (prototypes - origin) * scales
        radius = _longest(points) or 1.0
        step, size = radius / FULL, n_prototypes + -n_prototypes % GROUP
        shorts = np.zeros((size, 2 * self._pairs.shape[1]), np.int16)
        shorts[:n_prototypes, :n_columns] = whole = np.rint(points / step)
        half_squares = np.full(size, FAR)
        half_squares[:n_prototypes] = np.minimum(_squares(whole) * (step * step / 2), FAR)
        rounding = _longest(points - whole * step) + 1e-9 * radius
        prepared = shorts.view(np.int32), half_squares, radius, rounding

        def rank(span: slice) -> tuple[Ints, Floats]:
            tiles = slice(span.start // WIDTH, _tiles_before(span.stop))
            size, first = (tiles.stop - tiles.start) * WIDTH, span.start % WIDTH
            labels, margins = np.empty(size, np.int32), np.empty(size, np.float32)
            screen_quantised(self._pairs[tiles], self._lengths[tiles], *prepared, labels, margins)
            wanted = slice(first, first + span.stop - span.start)
            return labels[wanted], margins[wanted]

        return rank


def _squares(points: Floats) -> Floats:
    return np.einsum("ij,ij->i", points, points)  # type: ignore[no-any-return]


def _longest(points: Floats) -> float:
    return math.sqrt(_squares(points).max())


def _tiles_before(row: int) -> int:
    return -(-row // WIDTH)
