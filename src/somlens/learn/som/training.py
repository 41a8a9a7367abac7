"""Fitting a self-organizing map: choose its grid and first codebook, and hand them to a trainer."""

import numpy as np

from somlens.arrays import Floats
from somlens.errors import InputError
from somlens.learn.kmeans.seeding import random_rows
from somlens.learn.pca import principal_components
from somlens.learn.sampling import LEAST_SAMPLE, sample
from somlens.learn.som.batch import error_rows, tally_and_error, train_batch
from somlens.learn.som.grid import Grid
from somlens.learn.som.growing import grown, revived
from somlens.learn.som.map import Map
from somlens.learn.som.online import train_online
from somlens.learn.som.settings import SOMSettings
from somlens.rows.interface import Rows
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search, Space

# The paper's "small random values" are taken to lie between 0 and this.
_SMALL = 0.01


def fit_som(
    rows: Rows,
    space: Space,
    settings: SOMSettings,
    rng: np.random.Generator,
    n_units: int,
    counted: bool = True,
) -> Map:
    """The trained map. The metric picks each row's unit, and under any, units move to means.

    An automatic or growing shape gets about `n_units`.
    Unless `counted`, the hits are left to a caller that will search the rows anyway.
    """
    grid, codebook = _start(rows, space, settings, n_units, rng)
    if grows := settings.shape == "grow":
        grid, codebook = grown(rows, space, grid, codebook, n_units, rng)
    train = train_online if settings.online else train_batch
    final = rows if counted or grows else error_rows(rows)
    codebook, errors, tally = train(rows, space, settings, grid, codebook, rng, final)
    if grows and not tally.counts.all():
        codebook = revived(rows, space, grid, codebook, tally)
        tally, errors[-1] = tally_and_error(rows, Search(codebook, space), rows.summary.has_blanks)
    return Map(grid, codebook, tally.mass.copy(), np.array(errors))


def _start(
    rows: Rows, space: Space, settings: SOMSettings, n_units: int, rng: np.random.Generator
) -> tuple[Grid, Floats]:
    """The grid, and its first codebook of shape (units, columns)."""
    if not isinstance(settings.init, str):
        grid = settings.grid()
        if settings.init.shape != (*grid.shape, rows.n_columns):
            raise InputError(
                f"The codebook in `init=` has the shape {settings.init.shape}, but this map on "
                f"these rows needs {(*grid.shape, rows.n_columns)}."
            )
        return grid, np.array(settings.init, np.float64).reshape(grid.n_units, -1)
    few, low, high = sample(rows, LEAST_SAMPLE, rng), rows.summary.low, rows.summary.high
    if settings.init == "pca":
        variances, axes = principal_components(few, space, 2)
        grid, spans = settings.grid(n_units, variances), np.sqrt(variances)[:, None] * axes
        return grid, _within(_plane(few, space, grid, spans), low, high)
    automatic = settings.shape == "auto"
    grid = settings.grid(n_units, principal_components(few, space, 2)[0] if automatic else None)
    if settings.init == "sample":
        candidates = sample(rows, max(4 * grid.n_units, LEAST_SAMPLE), rng)
        return grid, random_rows(candidates, grid.n_units, rng)
    uniform = rng.random((grid.n_units, rows.n_columns))
    if settings.init == "small":
        return grid, uniform * _SMALL
    return grid, _within(low + uniform * np.maximum(high - low, 0), low, high)


def _plane(rows: ArrayRows, space: Space, grid: Grid, spans: Floats) -> Floats:
    """Units spread over the mean plus and minus each span, the first along the longer side."""
    offsets = grid.positions - (grid.positions.min(axis=0) + grid.positions.max(axis=0)) / 2
    offsets /= np.maximum(offsets.max(axis=0), 1e-9)
    if grid.shape[0] > grid.shape[1]:
        offsets = offsets[:, ::-1]
    scales = space.scales(rows.n_columns)
    spans = spans / np.where(scales > 0, scales, np.inf)
    plane: Floats = rows.summary.mean + (offsets[:, : len(spans), None] * spans).sum(axis=1)
    return plane


def _within(codebook: Floats, low: Floats, high: Floats) -> Floats:
    """The codebook kept inside the data's range; 0 in a column that is all blank."""
    return np.where(low <= high, np.clip(codebook, low, high), 0)
