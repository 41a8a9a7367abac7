"""Gaussian integrals over the blanks of each row.

A row's cost under a Gaussian (-2 log density) is a quadratic form in its coordinates and 1. Each
blank leaves the row free to move in one direction. Restricted to those moves and the row itself,
the form is a small matrix. Eliminating the moves leaves the least cost in its corner (the Schur
complement), and their pivots multiply to the determinant that the integral needs.
"""

import numpy as np

from somlens.arrays import Flags, Floats
from somlens.kernels.compiling import inline, kernel
from somlens.kernels.lanes import WIDTH, aligned_empty, fill, load, multiply_add, store

# No pivot is taken to be smaller. The matrices have entries near 1, so less is only rounding.
_LEAST_PIVOT = 1e-13


@inline
def _multiply(left: Floats, right: Floats, shape: tuple[int, int, int], out: Floats) -> None:
    """Set a corner of `out` to `left @ right`, given its rows, its depth and its columns."""
    stride = out.shape[1]
    for i in range(shape[0]):
        for column in range(0, shape[2], WIDTH):
            sums = fill(0.0)
            for j in range(shape[1]):
                sums = multiply_add(load(right, j * stride + column), left[i, j], sums)
            store(out, i * stride + column, sums)


@inline
def _eliminate(matrix: Floats, count: int, size: int) -> float:
    """The log determinant of the first `count` of `size` rows, which become a Cholesky factor."""
    stride, log_determinant = matrix.shape[1], 0.0
    for i in range(count):
        pivot = matrix[i, i] if matrix[i, i] > _LEAST_PIVOT else _LEAST_PIVOT
        log_determinant += np.log(pivot)
        scale = 1 / np.sqrt(pivot)
        for column in range(0, size, WIDTH):
            store(matrix, i * stride + column, load(matrix, i * stride + column) * scale)
        for below in range(i + 1, size):
            for column in range(0, size, WIDTH):
                at, row = below * stride + column, load(matrix, i * stride + column)
                store(matrix, at, multiply_add(row, -matrix[i, below], load(matrix, at)))
    return log_determinant


@inline
def _moves(blank: Flags, loadings: Floats, m: int, out: Floats) -> int:
    """How many moves a row's blanks allow, at most `m`. They are put in the rows of `out`."""
    stride, count = out.shape[1], 0
    for feature in range(len(blank)):
        if blank[feature]:
            if count < m:
                for column in range(0, stride, WIDTH):
                    store(out, count * stride + column, load(loadings, feature * stride + column))
            count += 1
    if count <= m:
        return count
    # Only the moves' Gram matrix matters, so the m rows of its factor can stand for any number.
    for i in range(m):
        for column in range(0, stride, WIDTH):
            sums = fill(0.0)
            for feature in range(len(blank)):
                if blank[feature]:
                    move = load(loadings, feature * stride + column)
                    sums = multiply_add(move, loadings[feature, i], sums)
            store(out, i * stride + column, sums)
        out[i, i] += _LEAST_PIVOT
    _eliminate(out, m, m)
    return m


@kernel
def _integrate(
    points: Floats, blank: Flags, loadings: Floats, forms: Floats, work: Floats, out: Floats
) -> None:
    m, moves, turned, half, matrix = len(points), work[0], work[1], work[2], work[3]
    for row in range(len(blank)):
        count = _moves(blank[row], loadings, m, moves)
        for i in range(m + 1):
            moves[count, i] = points[i, row] if i < m else 1.0
            for move in range(count + 1):
                turned[i, move] = moves[move, i]
        for part in range(len(forms)):
            _multiply(moves, forms[part], (count + 1, m + 1, m + 1), half)
            _multiply(half, turned, (count + 1, m + 1, count + 1), matrix)
            for move in range(count):
                matrix[move, move] += 1
            log_determinant = _eliminate(matrix, count, count + 1)
            out[part, row] = matrix[count, count] + log_determinant


def marginal_costs(points: Floats, blank: Flags, loadings: Floats, forms: Floats) -> Floats:
    """(parts, rows) values of -2 log of the integral of exp(-cost / 2), up to a term for each row.

    `points` are (m, rows) coordinates with each blank at 0, `blank` is (rows, features), and a
    feature moves a point along its row of the (features, m) `loadings`. The cost is a part's
    (m + 1, m + 1) entry in `forms`, applied to (*point, 1), plus the square of each blank's value.
    """
    size = len(points) + 1 + -(len(points) + 1) % WIDTH
    work, out = aligned_empty((4, size, size), np.float64), np.empty((len(forms), len(blank)))
    work.fill(0)
    loadings, forms = _padded(loadings, size), _padded(forms, size)
    _integrate(points, np.ascontiguousarray(blank), loadings, forms, work, out)
    return out


def _padded(array: Floats, width: int) -> Floats:
    padded = aligned_empty((*array.shape[:-1], width), np.float64)
    padded[..., : array.shape[-1]], padded[..., array.shape[-1] :] = array, 0
    return padded
