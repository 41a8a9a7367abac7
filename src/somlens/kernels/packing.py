"""Turning rows into float32 tiles: WIDTH rows, column by column."""

from typing import Any

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import inline
from somlens.kernels.lanes import (
    STRIP,
    WIDTH,
    fill,
    load,
    load_strip,
    multiply_add,
    narrow,
    prefetch,
    store,
    transpose,
)

ORIGIN, SCALE, CENTRE = range(3)  # the rows of a frame: x becomes (x - ORIGIN) * SCALE
FRAME_ROWS = 3
ZERO = np.float32(0)

_AHEAD = 2 * WIDTH  # rows that are fetched before they are needed


@inline
def _picked_or_last(picked: Ints, i: int) -> Any:
    return picked[np.uintp(i if i < len(picked) else len(picked) - 1)]  # unsigned: no wrap-around


@inline
def pack(rows: Floats, picked: Ints, start: int, frame: Floats, tile: Floats) -> None:
    """Fill a column-major tile with picked rows. The last row repeats to fill it."""
    n_columns = rows.shape[1]
    for column in range(0, n_columns, STRIP):
        origin = load_strip(frame, ORIGIN * n_columns + column, n_columns - column)
        scale = load_strip(frame, SCALE * n_columns + column, n_columns - column)
        for lane in range(WIDTH):
            row = _picked_or_last(picked, start + lane)
            prefetch(rows, _picked_or_last(picked, start + lane + _AHEAD) * n_columns + column)
            values = load_strip(rows, row * n_columns + column, n_columns - column)
            store(tile, column * WIDTH + lane * STRIP, narrow((values - origin) * scale))
    for column in range(0, n_columns, STRIP):
        transpose(tile, column * WIDTH)


@inline
def squared_lengths(tile: Floats, n_columns: int) -> Any:
    squares = fill(ZERO)
    for column in range(n_columns):
        values = load(tile, column * WIDTH)
        squares = multiply_add(values, values, squares)
    return squares
