"""Checks that what a model file holds fits together. Kernels check no bounds themselves."""

from typing import Any

import numpy as np

from somlens.learn.som.map import Map
from somlens.model.records import MismatchError
from somlens.rows.search import METRICS, Space


def check_array(
    name: str, array: Any, shape: tuple[int, ...], least: float = -np.inf, below: float = np.inf
) -> None:
    """Refuse a stored array of the wrong shape or range."""
    if np.shape(array) != shape or not np.size(array):
        raise MismatchError(f"wrong shape of {name}")
    if not (np.isfinite(array) & (least <= array) & (array < below)).all():
        raise MismatchError(f"impossible values in {name}")


def check_map(som: Map, n_columns: int) -> None:
    """Refuse a stored map that is not one of `n_columns`."""
    check_array("codebook", som.codebook, (som.grid.n_units, n_columns))
    check_array("hits", som.hits, (som.grid.n_units,), least=0)
    check_array("errors", som.errors, (som.errors.size,), least=0)


def check_space(space: Space, n_columns: int) -> None:
    """Refuse a stored space that is not one of `n_columns`."""
    if space.metric not in METRICS:
        raise MismatchError(f"unknown metric {space.metric!r}")
    check_array("feature weights", space.weights(n_columns), (n_columns,), least=0)
