"""Gaussians: scoring rows against them, ranking the scores, and the moments that fit them."""

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import kernel
from somlens.kernels.exponential import NEGLIGIBLE, exp_minus
from somlens.kernels.lanes import (
    STRIP,
    WIDTH,
    aligned_empty,
    bits,
    fill,
    first_bit,
    load,
    load_strip,
    multiply_add,
    store,
    where,
    zero_padded,
)


def _in_tiles(lines: Floats) -> Floats:
    """Lines that a kernel can load `WIDTH` at a time. They are copied only if need be."""
    return zero_padded(lines) if lines.shape[1] % WIDTH else np.require(lines, float, ["C", "W"])


@kernel
def _evaluate(coefficients: Floats, points: Floats, tile: Floats, out: Floats) -> None:
    m, n_rows = points.shape
    for start in range(0, n_rows, WIDTH):
        for i in range(m):
            store(tile, i * WIDTH, load(points, i * n_rows + start))
        for part in range(np.uintp(len(coefficients))):
            value, at = fill(coefficients[part, 0]), m + 1
            for i in range(m):
                # By Horner's rule, each coordinate multiplies all of its terms at once.
                factor = fill(coefficients[part, np.uintp(i + 1)])
                for j in range(i, m):
                    own = coefficients[part, np.uintp(at + j - i)]
                    factor = multiply_add(load(tile, j * WIDTH), own, factor)
                value, at = multiply_add(load(tile, i * WIDTH), factor, value), at + m - i
            store(out, np.intp(part) * n_rows + start, value)


def quadratics(coefficients: Floats, points: Floats) -> Floats:
    """Each polynomial of degree two at each of the (components, rows) `points`.

    A row of `coefficients` multiplies the products of pairs of (1, *coordinates), in order.

    >>> quadratics(np.eye(6), np.array([[2.0], [3.0]])).ravel().tolist()
    [1.0, 2.0, 3.0, 4.0, 6.0, 9.0]
    """
    m, n_rows = points.shape
    whole = _in_tiles(points)
    out = aligned_empty((len(coefficients), whole.shape[1]), np.float64)
    _evaluate(coefficients, whole, aligned_empty((m, WIDTH), np.float64), out)
    return np.ascontiguousarray(out[:, :n_rows])


@kernel
def _rank(scores: Floats, clusters: Ints, work: Floats, found: Floats) -> None:
    n_parts, n_rows = scores.shape
    for start in range(0, n_rows, WIDTH):
        top, label = fill(-np.inf), fill(np.float64(clusters[0]))
        for part in range(n_parts):
            own = load(scores, part * n_rows + start)
            top, label = where(own > top, own, top), where(own > top, clusters[part], label)
        for at in range(0, work.size, WIDTH):
            store(work, at, fill(-np.inf))
        for part in range(n_parts if len(work) else 0):
            own, at = load(scores, part * n_rows + start), clusters[part] * WIDTH
            store(work, at, where(own > load(work, at), own, load(work, at)))
        second, lag, odds = fill(-1.0), fill(-np.inf), fill(0.0)
        for cluster in range(len(work)):
            own = load(work, cluster * WIDTH)
            rival = where(label == cluster, -np.inf, own)
            second, lag = where(rival > lag, cluster, second), where(rival > lag, rival, lag)
            if bits(top - own < NEGLIGIBLE):
                odds = odds + exp_minus(top - own)
        store(found, start, label)
        store(found, n_rows + start, second)
        store(found, 2 * n_rows + start, odds)


def decide(scores: Floats, clusters: Ints, n_ranked: int) -> Floats:
    """From (parts, rows) log densities: each row's cluster, the next, and the sum of all odds.

    A cluster has the score of its best part, and the winner has odds of 1. `n_ranked` is the number
    of clusters, or 0 if only the first of the three lines is wanted.
    """
    whole = _in_tiles(scores)
    found = np.empty((3, whole.shape[1]))
    _rank(whole, clusters.astype(np.intp), np.empty((n_ranked, WIDTH)), found)
    return found[:, : scores.shape[1]]


@kernel
def share_out(
    scores: Floats, terms: Floats, weights: Floats, least: float, found: Floats, moments: Floats
) -> None:
    """Add each row to the `moments` of the parts, by its probabilities that are above `least`.

    `scores` are (parts, rows) log densities, for a multiple of `WIDTH` rows, and are overwritten.
    A part's moments are the lower triangle of the weighted sum of the outer products of `terms`,
    which are padded to strips. The three lines of `found` get each row's top score, the part that
    has it, and the sum of all parts' odds against that one.
    """
    (n_parts, n_rows), (_, n_terms, padded) = scores.shape, moments.shape
    for start in range(0, n_rows, WIDTH):
        top, best, total = fill(-np.inf), fill(0.0), fill(0.0)
        for part in range(n_parts):
            own = load(scores, part * n_rows + start)
            top, best = where(own > top, own, top), where(own > top, part, best)
        for at in range(start, n_parts * n_rows, n_rows):
            odds = exp_minus(top - load(scores, at))
            store(scores, at, odds)
            total = total + odds
        store(found, start, top)
        store(found, n_rows + start, best)
        store(found, 2 * n_rows + start, total)
        for part in range(n_parts):
            likely = bits(load(scores, part * n_rows + start) > total * least)
            while likely:
                row, likely = start + first_bit(likely), likely & (likely - 1)
                weight = weights[row] * scores[part, row] / found[2, row]
                for column in range(0, padded, STRIP):
                    values = load_strip(terms, row * padded + column, STRIP) * weight
                    for i in range(column, n_terms):
                        at, term = (part * n_terms + i) * padded + column, terms[row, np.uintp(i)]
                        store(
                            moments, at, multiply_add(values, term, load_strip(moments, at, STRIP))
                        )
