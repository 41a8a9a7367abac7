"""How well the clusters of a weighted sample stand apart."""

from dataclasses import dataclass

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.dense import product
from somlens.learn.kmeans.stages import KMeansFit
from somlens.learn.projection import Sketch

# The halves of a flat stretch are sqrt(3) summed deviations apart, and those of a Gaussian 1.3.
_FLAT_SEPARATION = 1.75
_CHANCE = 3.0  # allowance on that, times sqrt(1 / rows + 1 / rows of the other cluster)
_BORROWED_ROWS = 3  # from the pair's pooled variance, so that a few rows never look tight
_STRAY_ROWS = 3  # so few are no island, unless they are a tenth of the table
_COARSE = 1e-3  # rounding that blurs this share of the variance makes rows equal by chance


@dataclass(frozen=True)
class Islands:
    """How many groups clear gaps part, and each row's group. Strays' groups are not counted."""

    count: int
    labels: Ints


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
    labels, centres = _occupied(labels, centres)
    offsets = np.linalg.norm(points - centres[labels], axis=1)
    radii = np.bincount(labels, weights * offsets) / np.bincount(labels, weights)
    apart = np.linalg.norm(centres[:, None] - centres, axis=2)
    return float(((radii[:, None] + radii) / np.where(apart > 0, apart, np.inf)).max(axis=1).mean())


def find_islands(sketch: Sketch, cut: KMeansFit) -> Islands:
    """The groups that remain once clusters with no clear gap between them are joined.

    Each pair is judged along the line through its centres. Lengths along a line are left
    multiplied by the line's own length, which cancels.
    """
    (labels, centres), weights = _occupied(cut.labels, cut.centres), sketch.weights
    offsets = sketch.points - centres[labels]
    along = product(centres, offsets.T)
    along -= along[labels, np.arange(len(labels))]
    members = (labels == np.arange(len(centres))[:, None]) * weights
    scatters, mass = product(members, np.square(along).T), members.sum(axis=1, keepdims=True)
    pooled = (scatters + scatters.T) / (mass + mass.T)
    # A cluster of tiny weight is still as well measured as the number of its sampled rows says.
    n_rows = np.maximum(mass**2 / np.bincount(labels, weights**2)[:, None] / _repeats(sketch), 1)
    variances = (scatters / mass * n_rows + _BORROWED_ROWS * pooled) / (n_rows + _BORROWED_ROWS)
    lines = centres - centres[:, None]
    blurs = (product(lines.reshape(-1, centres.shape[1]), sketch.blur).reshape(lines.shape)) * lines
    deviations = np.sqrt(variances + np.maximum(blurs.sum(axis=2), 0))
    needed = _FLAT_SEPARATION + _CHANCE * np.sqrt(1 / n_rows + 1 / n_rows.T)
    errors = np.bincount(labels, weights * np.square(offsets).sum(axis=1))[:, None] / mass
    apart = np.square(lines).sum(axis=2) - _chance_distances(errors, n_rows)
    joined = apart <= needed * (deviations + deviations.T)
    for _ in range(len(joined).bit_length()):
        joined = joined @ joined
    groups = joined.argmax(axis=1)[labels]
    large = np.bincount(groups) > min(_STRAY_ROWS, len(groups) // 10)
    return Islands(max(int(large.sum()), 1), groups)


def _repeats(sketch: Sketch) -> int:
    """How often even the rarer rows were copied. Equal flags or counts are evidence, not copies."""
    coarse = sketch.blur.trace() > _COARSE * sketch.variances.sum()
    return 1 if coarse else int(sketch.copies[len(sketch.copies) // 4])


def _chance_distances(errors: Floats, n_rows: Floats) -> Floats:
    """The squared distance that chance puts between each pair's means, from their mean errors.

    With few rows and many columns it is nearly all of the distance between two parts of one cloud.
    """
    sums = errors * n_rows
    pooled = (sums + sums.T) / np.maximum(n_rows + n_rows.T - 2, 1)
    distances: Floats = pooled * (1 / n_rows + 1 / n_rows.T)
    return distances


def _occupied(labels: Ints, centres: Floats) -> tuple[Ints, Floats]:
    """The same cut without the centres that have no row."""
    occupied = np.bincount(labels, minlength=len(centres)) > 0
    return (occupied.cumsum() - 1)[labels], centres[occupied]
