"""Spreading each unit's sums over its neighbourhood."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from somlens.arrays import Floats
from somlens.kernels.dense import product
from somlens.learn.grid import Grid

NEIGHBORHOODS = ("gaussian", "bubble", "triangle", "epanechnikov")  # as the kernels number them


def smooth(values: Floats, grid: Grid, neighborhood: str, sigma: float) -> Floats:
    """For each unit, the sum of all units' `values` (units, m), weighted by the neighbourhood.

    No units x units matrix is made. A Gaussian is the product of one factor down and one across.
    The others reach only to `sigma`, and are a sum of such products, one for each distance down.
    """
    down = grid.squared_down(np.arange(grid.shape[0], dtype=np.float64)) / sigma**2
    across = grid.squared_across(np.arange(grid.shape[1] * grid.phases) / grid.phases) / sigma**2
    sheet = values.reshape(*grid.shape, -1)
    if neighborhood == "gaussian":
        return _spread(sheet, np.exp(-down / 2), np.exp(-across / 2)).reshape(values.shape)
    out = np.zeros_like(sheet)
    for level in np.unique(down[down <= 1]):
        ratios = across + level
        if neighborhood == "bubble":
            pulls = ratios <= 1 + 1e-12  # the rim belongs to the bubble, however it rounds
        else:
            pulls = np.maximum(1 - (np.sqrt(ratios) if neighborhood == "triangle" else ratios), 0)
        out += _spread(sheet, down == level, pulls)
    return out.reshape(values.shape)


def _spread(sheet: Floats, down: Floats, across: Floats) -> Floats:
    """Apply weights by rows apart, then by places apart across, to a (rows, columns, m) sheet.

    On a hexagonal grid even and odd rows use alternate places across, so they go in two phases.
    """
    n_rows, n_columns, depth = sheet.shape
    phases = len(across) // n_columns
    down, across = _between_pairs(down), _between_pairs(across)
    by_place, out = np.zeros((len(across), n_rows, depth)), np.empty_like(sheet)
    turns = [slice(phase, None, phases) for phase in range(min(phases, n_rows))]
    for turn in turns:
        by_place[turn] = product(down[:, turn], sheet[turn]).swapaxes(0, 1)
    for turn in turns:
        out[turn] = product(across[turn], by_place[:, turn]).swapaxes(0, 1)
    return out


def _between_pairs(by_offset: Floats) -> Floats:
    """A view whose [i, j] is `by_offset[|i - j|]`."""
    return sliding_window_view(np.concatenate([by_offset[:0:-1], by_offset]), len(by_offset))[::-1]
