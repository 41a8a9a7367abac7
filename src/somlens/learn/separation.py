"""How well the clusters of a weighted sample stand apart."""

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.dense import product
from somlens.learn.sketch import Sketch

# The halves of a uniform stretch are this many summed deviations apart; those of a Gaussian, 1.3.
_FLAT_SEPARATION = 1.75
_CHANCE = 3.0  # allowance for chance, times sqrt(1 / rows + 1 / rows of the other cluster)
_BORROWED_ROWS = 3  # from the pair's pooled variance, so that a few rows never look tight


def silhouette(distances: Floats, labels: Ints, weights: Floats) -> float:
    """The weighted mean silhouette, from all pairwise distances. A lone row scores 0."""
    members = (labels == np.unique(labels)[:, None]) * weights
    own, mass = members > 0, members.sum(axis=1, keepdims=True)
    others = mass - members  # a row is not its own neighbour
    means = product(members, distances) / np.where(others > 0, others, np.nan)
    within, between = np.where(own, means, 0).sum(axis=0), np.where(own, np.inf, means).min(axis=0)
    with np.errstate(invalid="ignore"):
        widths = np.nan_to_num((between - within) / np.maximum(between, within))
    return float(np.average(widths, weights=weights))


def davies_bouldin(points: Floats, labels: Ints, weights: Floats, centres: Floats) -> float:
    """The mean, over clusters, of the worst ratio of two clusters' radii to their distance."""
    offsets = np.linalg.norm(points - centres[labels], axis=1)
    radii = np.bincount(labels, weights * offsets) / np.bincount(labels, weights)
    apart = np.linalg.norm(centres[:, None] - centres, axis=2)
    return float(((radii[:, None] + radii) / np.where(apart > 0, apart, np.inf)).max(axis=1).mean())


def count_islands(sketch: Sketch, labels: Ints, centres: Floats) -> int:
    """How many groups remain once clusters with no clear gap between them are joined.

    Each pair is judged along the line through its centres.
    """
    k, weights = len(centres), sketch.weights
    lines = centres - centres[:, None]
    squares = np.square(lines).sum(axis=2)
    along = product(centres, (sketch.points - centres[labels]).T)
    along -= along[labels, np.arange(len(labels))]
    scatters = np.array([np.bincount(labels, weights * row**2, k) for row in along]).T
    counts = np.bincount(labels, weights, k)[:, None]
    pooled = (scatters + scatters.T) / (counts + counts.T)
    # Even a cluster of tiny weight is as well measured as the number of its sampled rows says.
    n_rows = counts**2 / np.bincount(labels, weights**2, k)[:, None]
    variances = (scatters / counts * n_rows + _BORROWED_ROWS * pooled) / (n_rows + _BORROWED_ROWS)
    variances += np.einsum("ija,ab,ijb->ij", lines, sketch.blur, lines)
    deviations = np.sqrt(variances)  # times the length of the line, as `squares` is
    needed = _FLAT_SEPARATION + _CHANCE * np.sqrt(1 / n_rows + 1 / n_rows.T)
    joined = squares <= needed * (deviations + deviations.T)
    for _ in range(k.bit_length()):
        joined = joined @ joined
    return len(np.unique(joined.argmax(axis=1)))
