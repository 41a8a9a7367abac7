"""Gaussian integrals over the blanks of each row.

A row's cost under a Gaussian (-2 log density) is a quadratic form in its coordinates and 1. Each
blank leaves the row free to move in one direction. Restricted to those moves and the row itself,
the form is a small matrix. Eliminating the moves leaves the least cost in its corner (the Schur
complement), and their pivots multiply to the determinant that the integral needs.

With more blanks than coordinates, the row is usually free to move in every direction. The cheapest
way to any point is then a quadratic form too, which is merely added to each Gaussian's.
"""

import numpy as np

from somlens.arrays import Flags, Floats
from somlens.kernels.compiling import inline, kernel
from somlens.kernels.lanes import WIDTH, aligned_empty, fill, load, multiply_add, store, zero_padded

# No pivot is taken to be smaller. The matrices have entries near 1, so less is only rounding.
_LEAST_PIVOT = 1e-13
# If steps along the axes cost more than this in all, adding their form would lose too many digits.
_MOST_COST = 1e5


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
    """The log determinant of the first `count` of `size` rows, which become a Cholesky factor.

    Only the upper triangle is read, or means anything afterwards.
    """
    stride, log_determinant, pivots = matrix.shape[1], 0.0, 1.0
    for i in range(count):
        pivot = matrix[i, i] if matrix[i, i] > _LEAST_PIVOT else _LEAST_PIVOT
        pivots, scale = pivots * pivot, 1 / np.sqrt(pivot)
        if not 1e-100 < pivots < 1e100:
            log_determinant, pivots = log_determinant + np.log(pivots), 1.0
        for column in range(i & -WIDTH, size, WIDTH):
            store(matrix, i * stride + column, load(matrix, i * stride + column) * scale)
        for column in range(i & -WIDTH, size, WIDTH):
            row = load(matrix, i * stride + column)
            for below in range(i + 1, column + WIDTH if column + WIDTH < size else size):
                at, factor = below * stride + column, matrix[np.uintp(i), np.uintp(below)]
                store(matrix, at, multiply_add(row, -factor, load(matrix, at)))
    return float(log_determinant + np.log(pivots))


@inline
def _eliminate_moves(moves: Floats, count: int, point: Floats, out: Floats) -> bool:
    """Whether the moves reach every point cheaply enough. `out` is twice as wide as they are.

    Its upper left gets the factor of their Gram matrix G. Its lower right gets minus the form of
    (z - point)' G^-1 (z - point), which is the cost of reaching z.
    """
    m, size, stride = len(point), moves.shape[1], out.shape[1]
    for at in range(0, out.size, WIDTH):
        store(out, at, fill(0.0))
    for i in range(m):
        for column in range(i & -WIDTH, size, WIDTH):
            sums = fill(0.0)
            for move in range(count):
                sums = multiply_add(load(moves, move * size + column), moves[move, i], sums)
            store(out, i * stride + column, sums)
        out[i, i] += _LEAST_PIVOT
        out[i, size + i], out[i, size + m] = 1, -point[i]
    _eliminate(out, m, size + m + 1)
    cost = 0.0
    for i in range(size, size + m):
        cost -= out[i, i]
    return cost < _MOST_COST


@kernel
def _integrate(
    points: Floats,
    blank: Flags,
    loadings: Floats,
    forms: Floats,
    work: tuple[Floats, Floats, Floats, Floats, Floats],
    out: Floats,
) -> None:
    (moves, turned, half, matrix, gram), m, size = work, points.shape[1], loadings.shape[1]
    for row in range(len(blank)):
        count, is_free = 0, False
        for feature in range(blank.shape[1]):
            for column in range(0, size, WIDTH):
                store(moves, count * size + column, load(loadings, feature * size + column))
            count += blank[row, feature]
        if count > m:
            # Only the moves' Gram matrix matters, so the m rows of its factor stand for them all.
            count, is_free = m, _eliminate_moves(moves, count, points[row], gram)
            for move in range(0 if is_free else m):
                for i in range(m):
                    moves[move, i] = gram[move, i] if i >= move else 0.0
        for i in range(0 if is_free else m + 1):
            moves[count, i] = points[row, i] if i < m else 1.0
            for move in range(count + 1):
                turned[i, move] = moves[move, i]
        for part in range(len(forms)):
            if is_free:
                for i in range(m + 1):
                    for column in range(i & -WIDTH, size, WIDTH):
                        reach = load(gram, (size + i) * 2 * size + size + column)
                        own = load(forms, (part * (m + 1) + i) * size + column)
                        store(matrix, i * size + column, own - reach)
            else:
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
    forms = zero_padded(forms)
    size = forms.shape[-1]
    loadings = zero_padded(loadings, size)
    moves = zero_padded(np.zeros((len(loadings) + 1, size)))
    turned, half, matrix = zero_padded(np.zeros((3, size, size)))
    work = moves, turned, half, matrix, aligned_empty((2 * size, 2 * size), np.float64)
    out = np.empty((len(forms), len(blank)))
    _integrate(points.T.copy(), np.ascontiguousarray(blank), loadings, forms, work, out)
    return out
