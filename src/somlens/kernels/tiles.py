"""Turning rows into tiles, in which one vector holds a column of WIDTH rows."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import inline, kernel
from somlens.kernels.emitter import Emitter, operation, vector_function
from somlens.kernels.lanes import (
    CACHE_LINE,
    WIDTH,
    aligned_empty,
    fill,
    load,
    multiply_add,
    prefetch,
    store,
)

# One float32 operation is off by at most this share of its result.
ROUNDOFF = 2.0**-24
# A bound times one of these is safe from the rounding of a few operations.
ROUND_DOWN, ROUND_UP = 1 - 4 * ROUNDOFF, 1 + 4 * ROUNDOFF
# This is far above all that float32 can lose below its smallest normal number.
UNDERFLOW = 1e-30
# A transform has these three rows. A cell x is packed as (x - ORIGIN) * SCALE. Under cosine, the
# row is then brought to length 1, and CENTRE is subtracted.
ORIGIN, SCALE, CENTRE = range(3)
# This many float32 fill 16 bytes, within which every processor shuffles quickly.
_QUAD = 4
# Rows are fetched this far ahead of their turn.
_AHEAD = 2 * WIDTH


@vector_function
def _prefetch_rows(_: Any, rows: Any, numbers: Any, column: Any) -> Any:
    """Ask for the cache line at one column of each of `WIDTH` numbered rows."""

    def emit(e: Emitter) -> None:
        for lane in range(WIDTH):
            e.prefetch(0, e.ir.add(e.row_start(0, 1, lane), e.values[2]))

    return operation(types.void(rows, numbers, types.intp), emit)


@vector_function
def _store_columns(_: Any, tile: Any, rows: Any, numbers: Any, column: Any, by: Any) -> Any:
    """Write four columns of WIDTH numbered rows into a float32 tile, as (x - by[0]) * by[1]."""

    def emit(e: Emitter) -> None:
        column, width = e.values[3], e.ir.extract_value(e.array(1).shape, 1)

        def quad(position: int, start: Any) -> Any:
            return e.first(position, e.ir.add(start, column), e.ir.sub(width, column), _QUAD)

        def joined(quads: list[Any]) -> Any:
            half = len(quads) // 2
            return e.join(joined(quads[:half]), joined(quads[half:])) if half else quads[0]

        origin, scale = (joined([quad(4, at)] * (WIDTH // _QUAD)) for at in (width.type(0), width))
        # Every fourth row is joined, so that what is left is to transpose squares of 16 bytes.
        parts = []
        for first in range(_QUAD):
            quads = [quad(1, e.row_start(1, 2, lane)) for lane in range(first, WIDTH, _QUAD)]
            scaled = e.ir.fmul(e.ir.fsub(e.doubles(joined(quads)), origin), scale)
            parts.append(e.ir.fptrunc(scaled, ir.VectorType(ir.FloatType(), WIDTH)))
        for pairs, ways in (
            (((0, 1), (2, 3)), ((0, WIDTH, 1, WIDTH + 1), (2, WIDTH + 2, 3, WIDTH + 3))),
            (((0, 2), (1, 3)), ((0, 1, WIDTH, WIDTH + 1), (2, 3, WIDTH + 2, WIDTH + 3))),
        ):
            picks = [[at + i for at in range(0, WIDTH, _QUAD) for i in way] for way in ways]
            parts = [e.shuffle(parts[a], parts[b], pick) for a, b in pairs for pick in picks]
        for i, part in enumerate(parts):
            at = e.ir.mul(e.ir.add(column, width.type(i)), width.type(WIDTH))
            e.ir.store(part, e.address(0, at, WIDTH), align=4)

    return operation(types.void(tile, rows, numbers, types.intp, by), emit)


@inline
def pack(rows: Floats, picked: Ints, start: int, transform: Floats, tile: Floats) -> None:
    """Fill `tile` with WIDTH picked rows from `start` on, transformed and rounded to float32."""
    n_columns = rows.shape[1]
    later = start + _AHEAD if start + _AHEAD + WIDTH <= len(picked) else start
    numbers, per_line = picked[start:], CACHE_LINE // 4 if rows.itemsize == 4 else CACHE_LINE // 8
    first, stop = picked[later] * n_columns, (picked[later + WIDTH - 1] + 1) * n_columns
    # Short rows that lie close together have fewer cache lines than there are rows.
    close = 0 < stop - first <= WIDTH * per_line
    while close and first < stop:
        prefetch(rows, first)
        first += per_line
    # Unless it is short, a row may well end in one more cache line.
    for column in range(0, n_columns + (per_line - 1) * (2 * n_columns > per_line), _QUAD):
        if not (close or column & (per_line - 1)):
            _prefetch_rows(rows, picked[later:], column)
        if column < n_columns:
            _store_columns(tile, rows, numbers, column, transform)


@inline
def squared_lengths(tile: Floats, n_columns: int) -> Any:
    """The squared length of each row in a tile."""
    # One sum would wait for each addition. `pack` leaves zeros beyond the last column.
    even = odd = fill(np.float32(0))
    for column in range(0, n_columns, 2):
        a, b = load(tile, column * WIDTH), load(tile, (column + 1) * WIDTH)
        even, odd = multiply_add(a, a, even), multiply_add(b, b, odd)
    return even + odd


@kernel
def fill_tiles(points: Floats, tiles: Floats) -> None:
    """Copy `points` into `tiles`, padded with NaN."""
    for tile in range(len(tiles)):
        first = tile * WIDTH
        for column in range(points.shape[1]):
            store(tiles, (tile * points.shape[1] + column) * WIDTH, fill(np.nan))
        for lane in range(WIDTH if first + WIDTH < len(points) else len(points) - first):
            for column in range(points.shape[1]):
                tiles[tile, column, lane] = points[first + lane, column]


def tiles_of(points: Floats) -> Floats:
    """Contiguous float64 `points` as tiles."""
    tiles = aligned_empty((-(-len(points) // WIDTH), points.shape[1], WIDTH), np.float64)
    fill_tiles(points, tiles)
    return tiles
