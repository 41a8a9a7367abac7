"""Spreading each unit's sums over its neighbourhood."""

import numpy as np

from somlens.arrays import Floats
from somlens.kernels.dense import product
from somlens.learn.grid import Grid

NEIGHBORHOODS = ("gaussian", "bubble", "triangle", "epanechnikov")  # as the kernels number them


def smooth(values: Floats, grid: Grid, neighborhood: str, sigma: float) -> Floats:
    """For each unit, the sum of all units' `values` (units, m), weighted by the neighbourhood.

    No units x units matrix is made. A Gaussian is the product of one factor down and one across.
    The others reach only to `sigma`, and are a sum of such products, one for each distance down.
    """
    rows = np.arange(grid.shape[0], dtype=np.float64)
    steps = np.arange(grid.shape[1] * grid.phases) / grid.phases
    down = grid.squared_down(rows[:, None] - rows) / sigma**2
    across = grid.squared_across(steps[:, None] - steps) / sigma**2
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
    """Apply weights between rows, then between places across, to a (rows, columns, m) sheet.

    On a hexagonal grid even and odd rows use alternate places across, so they go in two phases.
    """
    n_rows, n_columns, depth = sheet.shape
    phases = len(across) // n_columns
    by_place, out = np.zeros((len(across), n_rows, depth)), np.empty_like(sheet)
    turns = [slice(phase, None, phases) for phase in range(min(phases, n_rows))]
    for turn in turns:
        by_place[turn] = product(down[:, turn], sheet[turn]).swapaxes(0, 1)
    for turn in turns:
        out[turn] = product(across[turn], by_place[:, turn]).swapaxes(0, 1)
    return out
