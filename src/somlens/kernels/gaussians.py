"""Gaussians: scoring rows against them, ranking the scores, and the moments that fit them."""

import math

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import kernel
from somlens.kernels.dense import add_panel
from somlens.kernels.lanes import WIDTH, aligned_empty, load, multiply_add, store

# Odds under exp(-45) are lost in rounding beside the winner's, which are 1.
NO_ODDS = -45.0


@kernel
def _add_quadratics(coefficients: Floats, points: Floats, panel: Floats, out: Floats) -> None:
    m, n_rows = points.shape
    for start in range(0, n_rows, WIDTH):
        for i in range(m):
            store(panel, (i + 1) * WIDTH, load(points, i * n_rows + start))
        at = m + 1
        for i in range(1, m + 1):
            for j in range(i, m + 1):
                store(panel, at * WIDTH, load(panel, i * WIDTH) * load(panel, j * WIDTH))
                at += 1
        add_panel(coefficients, 0, panel, at, out, start)


def quadratics(coefficients: Floats, points: Floats) -> Floats:
    """Each polynomial of degree two at each of the (components, rows) `points`.

    A row of `coefficients` multiplies the products of pairs of (1, *coordinates), in order.

    >>> quadratics(np.eye(6), np.array([[2.0], [3.0]])).ravel().tolist()
    [1.0, 2.0, 3.0, 4.0, 6.0, 9.0]
    """
    m, n_rows = points.shape
    whole = np.zeros((m, n_rows + -n_rows % WIDTH))
    whole[:, :n_rows] = points
    panel = aligned_empty((coefficients.shape[1], WIDTH), np.float64)
    panel[0] = 1
    out = np.zeros((len(coefficients), whole.shape[1]))
    _add_quadratics(coefficients, whole, panel, out)
    return np.ascontiguousarray(out[:, :n_rows])


@kernel
def decide(
    scores: Floats, clusters: Ints, work: Floats, labels: Ints, runner_up: Ints, confidence: Floats
) -> None:
    """From (parts, rows) log densities, fill in each row's cluster, the next, and its probability.

    A cluster has the score of its best part. With an empty `work`, only `labels` is filled in.
    """
    for row in range(len(labels)):
        best, top = 0, -np.inf
        for part in range(len(scores)):
            if scores[part, row] > top:
                best, top = part, scores[part, row]
        labels[row] = clusters[best]
        if not len(work):
            continue
        for cluster in range(len(work)):
            work[cluster] = -np.inf
        for part in range(len(scores)):
            if scores[part, row] > work[clusters[part]]:
                work[clusters[part]] = scores[part, row]
        second, lag, odds = -1, -np.inf, 0.0
        for cluster in range(len(work)):
            if work[cluster] - top > NO_ODDS:
                odds += math.exp(work[cluster] - top)
            if cluster != labels[row] and work[cluster] > lag:
                second, lag = cluster, work[cluster]
        runner_up[row], confidence[row] = second, 1 / odds


@kernel
def _add_moments(parts: Ints, rows: Ints, weights: Floats, terms: Floats, out: Floats) -> None:
    n_terms, padded = out.shape[1], out.shape[2]
    for pair in range(len(weights)):
        for column in range(0, padded, WIDTH):
            values = load(terms, rows[pair] * padded + column)
            for i in range(column, n_terms):
                at = (parts[pair] * n_terms + i) * padded + column
                factor = weights[pair] * terms[np.uintp(rows[pair]), np.uintp(i)]
                store(out, at, multiply_add(values, factor, load(out, at)))


def moments(parts: Ints, rows: Ints, weights: Floats, points: Floats, n_parts: int) -> Floats:
    """For each part, the weighted sum of the outer products of (1, *coordinates) of its rows.

    Each pair of a part and a row is listed with its weight. Most rows are in one or two Gaussians.

    >>> moments(np.array([0, 0]), np.arange(2), np.array([1.0, 2]), np.array([[3], [1]]), 1)
    array([[[ 3.,  5.],
            [ 5., 11.]]])
    """
    n_terms = points.shape[1] + 1
    terms = np.zeros((len(points), n_terms + -n_terms % WIDTH))
    terms[:, 0], terms[:, 1:n_terms] = 1, points
    out = np.zeros((n_parts, n_terms, terms.shape[1]))
    _add_moments(parts, rows, weights, terms, out)
    lower = out[:, :, :n_terms]
    return np.where(np.tri(n_terms, dtype=bool), lower, lower.transpose(0, 2, 1))
