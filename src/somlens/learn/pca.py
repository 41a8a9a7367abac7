"""The principal components of a sample: the leading ones, or for a few wide points all."""

from collections.abc import Callable

import numpy as np

from somlens.arrays import Floats
from somlens.kernels.dense import product
from somlens.learn.blanks import filled_by_mean
from somlens.rows.local import ArrayRows
from somlens.rows.search import Space
from somlens.rows.sparse import Sparse
from somlens.rows.threads import one_blas_thread

Product = Callable[[Floats], Floats]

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
    by_rows, by_columns = _products(
        rows, np.sqrt(weights / weights.sum()), space.scales(rows.n_columns)
    )
    basis: Floats
    if rows.n_columns <= 2 * (count + _SPARE_AXES):
        projected = by_columns(basis := np.eye(rows.n_columns))
    else:
        # A start that is drawn for the columns does not depend on the order of the rows.
        start = np.random.default_rng(0).normal(size=(count + _SPARE_AXES, rows.n_columns))
        projected = by_columns(start)
        projected /= np.abs(projected).max() or 1
        for left in reversed(range(_ITERATIONS)):
            # Keeping either side orthonormal will do, and the shorter is the quicker.
            if left and len(projected) < rows.n_rows < rows.n_columns:
                projected = _orthonormal(by_columns(by_rows(projected)))
            else:
                projected = by_columns(basis := _orthonormal(by_rows(projected)))
    with one_blas_thread():
        variances, rotation = np.linalg.eigh(product(projected, projected.T))
    axes = product(rotation.T[::-1][:count], basis)
    largest = np.take_along_axis(axes, np.abs(axes).argmax(axis=1)[:, None], axis=1)
    return np.maximum(variances[::-1][:count], 0), axes * np.sign(largest)


def _orthonormal(vectors: Floats) -> Floats:
    with one_blas_thread():
        return np.linalg.qr(vectors.T).Q.T


def _products(rows: ArrayRows, heights: Floats, widths: Floats) -> tuple[Product, Product]:
    """Functions that give `left @ A` and `left @ A.T`, where A is the centred, scaled rows."""
    mean = rows.summary.mean
    if isinstance(rows.values, Sparse):
        # Centring would fill the zeros, so the mean is taken off each product.
        matrix = rows.values.matrix

        def by_rows(left: Floats) -> Floats:
            left = left * heights
            return np.asarray((left @ matrix - left.sum(axis=1)[:, None] * mean) * widths)

        def by_columns(left: Floats) -> Floats:
            left = left * widths
            return np.asarray((left @ matrix.T - (left * mean).sum(axis=1)[:, None]) * heights)

        return by_rows, by_columns
    centred = filled_by_mean(rows.values, rows.summary)
    centred -= mean
    centred *= widths
    centred *= heights[:, None]
    return lambda left: product(left, centred), lambda left: product(centred, left.T).T


def in_span(points: Floats, space: Space) -> Floats:
    """The points in as many columns as there are points, with their distances or angles kept."""
    scaled = points - (0 if space.metric == "cosine" else points.mean(axis=0))
    scaled *= space.scales(points.shape[1])
    with one_blas_thread():
        squares, axes = np.linalg.eigh(scaled @ scaled.T)
    placed: Floats = axes * np.sqrt(squares.clip(0))
    return placed
