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
def pack(rows: Floats, picked: Ints, start: int, frame: Floats, tile: Floats) -> None:
    """Fill a column-major tile with WIDTH picked rows, from `start`."""
    n_columns = rows.shape[1]
    later = start + _AHEAD if start + _AHEAD + WIDTH <= len(picked) else start
    for column in range(0, n_columns, STRIP):
        origin = load_strip(frame, ORIGIN * n_columns + column, n_columns - column)
        scale = load_strip(frame, SCALE * n_columns + column, n_columns - column)
        for lane in range(WIDTH):
            row = picked[np.uintp(start + lane)]  # unsigned, so not checked for wrap-around
            prefetch(rows, picked[np.uintp(later + lane)] * n_columns + column)
            values = load_strip(rows, row * n_columns + column, n_columns - column)
            store(tile, column * WIDTH + lane * STRIP, narrow((values - origin) * scale))
    if n_columns > STRIP:  # a row may end in one more cache line
        for lane in range(WIDTH):
            prefetch(rows, (picked[np.uintp(later + lane)] + 1) * n_columns - 1)
    for column in range(0, n_columns, STRIP):
        transpose(tile, column * WIDTH)


@inline
def squared_lengths(tile: Floats, n_columns: int) -> Any:
    squares = fill(ZERO)
    for column in range(n_columns):
        values = load(tile, column * WIDTH)
        squares = multiply_add(values, values, squares)
    return squares
