"""A map that finds its own shape: a batch form of Fritzke's growing grid (1995)."""

from dataclasses import replace

import numpy as np

from somlens.arrays import Floats
from somlens.learn.sampling import ROWS_TO_PLACE, sample
from somlens.learn.som.batch import smoothed_means
from somlens.learn.som.grid import Grid
from somlens.learn.som.settings import GROWING_SIGMA
from somlens.rows import passes
from somlens.rows.interface import Block, Rows
from somlens.rows.local import ArrayRows
from somlens.rows.passes import Tally
from somlens.rows.search import Search, Space

# A step of this share of a distance parts two units, and does no more.
_NUDGE = 1e-3


def grown(
    rows: Rows, space: Space, grid: Grid, codebook: Floats, n_units: int, rng: np.random.Generator
) -> tuple[Grid, Floats]:
    """A grid of `n_units` or a few more, and its codebook, from one new line after each epoch."""
    few = sample(rows, ROWS_TO_PLACE * n_units, rng)
    # Each new row would shift all later rows of hexagons, so the map grows as squares.
    squares, period = replace(grid, topology="rectangular"), grid.phases if grid.toroidal else 1
    while squares.n_units < n_units or squares.shape[0] % period:
        tally, errors = _tally_and_errors(few, Search(codebook, space))
        codebook = smoothed_means(tally, codebook, few.summary, squares, "gaussian", GROWING_SIGMA)
        axis, place = _new_line(squares, Search(codebook, space), int(errors.argmax()))
        sheet = codebook.reshape(*squares.shape, -1)
        if squares.n_units >= n_units and axis:
            axis, place = 0, int(errors.argmax()) // squares.shape[1]
        line = sheet.take([place - 1, place], axis, mode="wrap").mean(axis)
        # On rows that form a lattice, units that are exactly alike would never part.
        line += _NUDGE * np.nan_to_num(few.values[rng.integers(few.n_rows, size=len(line))] - line)
        sheet = np.insert(sheet, place, line, axis)
        squares = replace(squares, shape=sheet.shape[:2])
        codebook = sheet.reshape(squares.n_units, -1)
    return replace(grid, shape=squares.shape), codebook


def _tally_and_errors(rows: ArrayRows, search: Search) -> tuple[Tally, Floats]:
    """The rows' sums and their costs, by unit."""
    block, units = Block(rows.values, rows.weights, 0), passes.nearest(rows, search)
    tally = Tally.of(block, units, len(search.prototypes), rows.summary.has_blanks)
    return tally, passes.block_inertia(block, units, search)[0].errors


def _new_line(grid: Grid, search: Search, unit: int) -> tuple[int, int]:
    """The axis and the place of a new line between a unit and its most different neighbour."""
    own = np.array(divmod(unit, grid.shape[1]))
    around = own + np.array([[-1, 0], [1, 0], [0, -1], [0, 1]])
    if not grid.toroidal and grid.n_units > 1:
        around = around[((around >= 0) & (around < grid.shape)).all(axis=1)]
    others = search.prototypes[np.ravel_multi_index(around.T, grid.shape, mode="wrap")]
    other = around[search.costs(others, np.full(len(others), unit)).argmax()]
    axis = int(other[1] != own[1])
    return axis, int(max(own[axis], other[axis]))


def revived(rows: Rows, space: Space, grid: Grid, codebook: Floats, tally: Tally) -> Floats:
    """The codebook after each unit without rows has taken its side of its fullest neighbour's.

    Growing cell structures remove such a unit and insert another. A grid has to keep it in place.
    """
    dead = np.flatnonzero(tally.counts == 0)
    around = grid.neighbours[dead]
    counts = np.where(around >= 0, tally.counts[around], 0)
    donors = around[np.arange(len(dead)), counts.argmax(axis=1)]
    dead, donors = (units[counts.max(axis=1) > 1] for units in (dead, donors))
    trial = codebook.copy()
    trial[donors] = tally.means(codebook)[donors]
    trial[dead] = trial[donors] + _NUDGE * (codebook[dead] - trial[donors])
    parted = passes.tally(rows, Search(trial, space))
    moved = np.r_[dead, donors]
    trial[moved] = parted.means(codebook)[moved]
    return trial
