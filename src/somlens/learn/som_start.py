"""The grid and the codebook that training starts from."""

import numpy as np

from somlens.arrays import Floats
from somlens.errors import InputError
from somlens.learn.components import principal_components
from somlens.learn.grid import Grid
from somlens.learn.sampling import sample
from somlens.learn.seeding import random_rows
from somlens.learn.som_settings import SOMSettings
from somlens.rows.interface import Rows
from somlens.rows.memory import ArrayRows
from somlens.rows.space import Space

_COMPONENT_ROWS = 2048  # enough for two axes that the first epoch redraws anyway
_SMALL = 0.01  # the range of the paper's "small random values"


def start_map(
    rows: Rows, space: Space, settings: SOMSettings, rng: np.random.Generator
) -> tuple[Grid, Floats]:
    """The grid, and its starting codebook of shape (units, columns)."""
    if not isinstance(settings.init, str):
        grid = settings.grid(rows.n_rows, None)
        if settings.init.shape != (*grid.shape, rows.n_columns):
            raise InputError(
                f"The codebook in init has the shape {settings.init.shape}, but this map on these "
                f"rows needs {(*grid.shape, rows.n_columns)}."
            )
        return grid, np.array(settings.init, np.float64).reshape(grid.n_units, -1)
    few = sample(rows, _COMPONENT_ROWS, rng)
    variances = axes = None
    if settings.init == "pca" or settings.shape == "auto":
        variances, axes = principal_components(few, space, 2)
    grid = settings.grid(rows.n_rows, variances)
    low, high = rows.summary.low, rows.summary.high
    size = grid.n_units, rows.n_columns
    if settings.init == "sample":
        return grid, random_rows(
            sample(rows, max(4 * grid.n_units, _COMPONENT_ROWS), rng), grid.n_units, rng
        )
    if settings.init == "random":
        return grid, _within(low + rng.random(size) * np.maximum(high - low, 0), low, high)
    if settings.init == "small":
        return grid, rng.random(size) * _SMALL
    assert variances is not None
    assert axes is not None
    return grid, _within(_plane(few, space, grid, np.sqrt(variances)[:, None] * axes), low, high)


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
