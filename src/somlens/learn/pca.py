"""The leading principal components of a sample."""

import numpy as np

from somlens.arrays import Floats
from somlens.kernels.dense import product
from somlens.learn.blanks import filled_by_mean
from somlens.rows.local import ArrayRows
from somlens.rows.search import Space

# On a larger covariance matrix LAPACK wakes its threads, which then spin on the cores we need.
_EXACT_COLUMNS = 25
# This many more axes are iterated than were asked for, so that those converge sooner.
_SPARE_AXES = 6
_ITERATIONS = 4


def principal_components(rows: ArrayRows, space: Space, count: int) -> tuple[Floats, Floats]:
    """The `count` largest variances, at most one per column, and their axes as rows.

    Both are measured on the columns times `space.scales`. A blank counts as its column's mean, and
    each axis has its largest entry positive. On wide tables the result is an approximation, by
    randomised PCA (Halko, Martinsson and Tropp, 2011).
    """
    weights = np.ones(rows.n_rows) if rows.weights is None else rows.weights
    centred = filled_by_mean(rows.values, rows.summary)
    centred -= rows.summary.mean
    centred *= space.scales(rows.n_columns)
    centred *= np.sqrt(weights / weights.sum())[:, None]
    columns = np.ascontiguousarray(centred.T)
    if rows.n_columns <= max(_EXACT_COLUMNS, 2 * (count + _SPARE_AXES)):
        basis, projected = np.eye(rows.n_columns), columns
    else:
        projected = np.random.default_rng(0).normal(size=(count + _SPARE_AXES, rows.n_rows))
        for _ in range(_ITERATIONS):
            basis = np.linalg.qr(product(projected, centred).T).Q.T
            projected = product(basis, columns)
    variances, rotation = np.linalg.eigh(product(projected, projected.T))
    axes = product(rotation.T[::-1][:count], basis)
    largest = np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1)
    return np.maximum(variances[::-1][:count], 0), axes * np.sign(largest)
