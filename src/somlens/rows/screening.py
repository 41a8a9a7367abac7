"""Making prototypes ready for the float32 screen (`kernels/screen.py`), and running it."""

from typing import NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.exact import EUCLIDEAN
from somlens.kernels.lanes import WIDTH, aligned_empty, padded
from somlens.kernels.screen import EXTRA_COLUMNS, GROUP, Prepared, prepare_prototypes, screen_kernel
from somlens.kernels.tiles import CENTRE, ORIGIN, SCALE

NONE_EXCLUDED = np.empty(0, np.int32)
_LANES = np.arange(WIDTH)


class Screened(NamedTuple):
    """Labels, each of which is sure if its margin is positive, and what `screen_kernel` returns."""

    labels: Ints
    margins: Floats
    verdict: int


def prepare(points: Floats, scales: Floats | float, zoom: float = 0.0) -> Prepared:
    """The points with their columns scaled, and zoomed: by default, to lie within [-1, 1]."""
    n_points, n_columns = points.shape
    transform = np.empty((3, n_columns))
    prototypes = np.empty((-(-n_points // GROUP), n_columns + EXTRA_COLUMNS, GROUP), np.float32)
    transform[SCALE] = scales
    zoom, squared_radius = prepare_prototypes(points, zoom, transform, prototypes)
    return Prepared(zoom, transform, prototypes, squared_radius)


def prepare_directions(directions: Floats, scales: Floats) -> Prepared:
    """Points of length 1, for rows that are to be scaled and then brought to that length."""
    prepared = prepare(directions, 1.0, zoom=1.0)
    transform = prepared.transform
    transform[CENTRE] = transform[ORIGIN]
    transform[ORIGIN] = 0
    # A prototype of length 0 is not on the sphere: NaN then leaves every row to float64.
    transform[SCALE] = scales if directions.any(axis=1).all() else np.nan
    return prepared


def empty_tile(n_columns: int) -> Floats:
    """Room for a tile of rows, and for which of their cells are observed."""
    return aligned_empty((2, padded(n_columns), WIDTH), np.float32)


def screened(
    values: Floats,
    picked: Ints,
    prepared: Prepared,
    excluded: Ints = NONE_EXCLUDED,
    metric: int = EUCLIDEAN,
    blanks: bool = False,
) -> Screened:
    """The picked rows' nearest prototypes in float32.

    A margin, divided by the zoom, is a lower bound on how much farther the next prototype is.
    Under cosine, that is measured straight between vectors of length 1.
    """
    size = len(picked)
    if 0 < size < WIDTH:  # The last row is repeated to fill one tile.
        picked = picked.take(_LANES, mode="clip")
        excluded = excluded.take(_LANES, mode="clip") if len(excluded) else excluded
    labels, margins = np.empty(len(picked), np.int32), np.empty(len(picked), np.float32)
    room = empty_tile(values.shape[1]), labels, margins
    verdict = screen_kernel(metric, blanks)(values, picked, prepared, excluded, *room)
    return Screened(labels[:size], margins[:size], verdict)
