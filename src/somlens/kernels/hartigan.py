"""Sparse rows joining clusters that are kept as sums, by Hartigan's rule."""

from typing import NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import inline, kernel
from somlens.kernels.csr import Cells, span
from somlens.kernels.lanes import STRIP, loader, multiply_add, store, zero_strip

# Costs that differ only by rounding are a tie, which the first cluster wins.
_CLEARLY_LESS = 1 - 1e-10

_load = loader(STRIP)


class Clusters(NamedTuple):
    """Each cluster's sum of rows, that sum's squared length, and its weight.

    The `sums` are (columns, clusters), with the clusters padded to whole strips.
    """

    sums: Floats
    squares: Floats
    mass: Floats
    by_angle: bool


class Batch(NamedTuple):
    """Sparse rows. `weighted` is the data of their cells times the feature weights."""

    cells: Cells
    weighted: Floats
    lengths: Floats
    weights: Floats


@inline
def _find_products(batch: Batch, row: int, sums: Floats, products: Floats) -> None:
    """Write a row's product with each sum, four strips at a time. The last strip may repeat."""
    (cells, weighted, _, _), width = batch, sums.shape[1]
    columns = cells.columns
    for p in range(0, width, 4 * STRIP):
        q = p + STRIP * (p + STRIP < width)
        r = q + STRIP * (q + STRIP < width)
        s = r + STRIP * (r + STRIP < width)
        a = b = c = d = zero_strip()
        for at in span(cells, row):
            first, value = columns[at] * width, weighted[at]
            a = multiply_add(_load(sums, first + p), value, a)
            b = multiply_add(_load(sums, first + q), value, b)
            c = multiply_add(_load(sums, first + r), value, c)
            d = multiply_add(_load(sums, first + s), value, d)
        store(products, p, a)
        store(products, q, b)
        store(products, r, c)
        store(products, s, d)


@inline
def _best(batch: Batch, row: int, clusters: Clusters, products: Floats) -> int:
    """The cluster whose inertia the row would raise least."""
    (_, _, lengths, weights), (sums, squares, mass, by_angle) = batch, clusters
    _find_products(batch, row, sums, products)
    weight, own, least, best = weights[row], lengths[row] * lengths[row], np.inf, 0
    for j in range(len(mass)):
        if by_angle:  # The inertia is the mass less the sum's length.
            growth = 2 * products[j] + weight * own
            cost = 1 - growth / (np.sqrt(squares[j] + weight * growth) + np.sqrt(squares[j]))
        else:
            cost = (own * mass[j] + squares[j] / mass[j] - 2 * products[j]) / (mass[j] + weight)
        if cost < least * _CLEARLY_LESS:
            least, best = cost, j
    return best


@inline
def _add(batch: Batch, row: int, sign: float, label: int, clusters: Clusters) -> None:
    """Add a row to a cluster, or with `sign` -1 remove it."""
    (cells, weighted, lengths, weights), (sums, squares, mass, _) = batch, clusters
    (data, columns, _), weight, product = cells, sign * weights[row], 0.0
    for at in span(cells, row):
        place = np.uintp(columns[at]), np.uintp(label)
        product += weighted[at] * sums[place]
        sums[place] += weight * data[at]
    squares[label] += weight * (2 * product + weight * lengths[row] * lengths[row])
    mass[label] += weight


@kernel
def choose(
    batch: Batch, clusters: Clusters, products: Floats, labels: Ints, overlaps: Floats
) -> None:
    """Write each row's best cluster, and its product with that cluster's sum."""
    for row in range(len(labels)):
        labels[row] = _best(batch, row, clusters, products)
        overlaps[row] = products[labels[row]]


@kernel
def join(batch: Batch, labels: Ints, sign: float, clusters: Clusters) -> None:
    """Add the rows to their clusters, or with `sign` -1 remove them."""
    for row in range(len(labels)):
        _add(batch, row, sign, labels[row], clusters)


@kernel
def sweep(
    batch: Batch, rows: Ints, clusters: Clusters, products: Floats, labels: Ints, counts: Ints
) -> None:
    """Move each of these rows in turn to its best cluster, unless it is alone in its own.

    Labels start at -1 and the clusters' `counts` at 0. The first rows then take one cluster each.
    """
    for i, row in enumerate(rows):
        old = labels[row]
        if old >= 0:
            if counts[old] == 1:
                continue
            _add(batch, row, -1.0, old, clusters)
            counts[old] -= 1
        labels[row] = i if old < 0 and i < len(counts) else _best(batch, row, clusters, products)
        _add(batch, row, 1.0, labels[row], clusters)
        counts[labels[row]] += 1
