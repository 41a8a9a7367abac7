"""How tight clusters are and how far apart, by Euclidean distance between rows with blanks."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from somlens.arrays import CACHED_CELLS, Floats, Ints
from somlens.kernels.dense import product
from somlens.kernels.exact import add_distances
from somlens.kernels.lanes import WIDTH
from somlens.kernels.tiles import tiles_of

Linkage = Literal["average", "within-groups", "centroid", "ward"]

# This many rows make 12 million pairs, whose mean errs by about 1%.
SAMPLE_SIZE = 5_000


def within_distance(values: Floats, labels: Ints, size: int, rng: np.random.Generator) -> float:
    """Mean distance between two rows of a cluster, averaged over the clusters that have two."""
    means = [_mean_inside(rows) for rows in _samples(values, _members(labels), size, rng)]
    return _mean_known(np.array(means))


def between_distance(
    values: Floats, labels: Ints, linkage: Linkage, size: int, rng: np.random.Generator
) -> float:
    """Distance between two clusters under `linkage`, averaged over all pairs of clusters."""
    members = _members(labels)
    sizes = np.array([len(rows) for rows in members], np.float64)
    if linkage in ("centroid", "ward"):
        parts = [_centre(values, rows) for rows in members]
    else:
        parts = _samples(values, members, size, rng)
    total = count = 0.0
    for distances in _linked(parts, sizes, linkage):
        total += float(np.nansum(distances))
        count += int(np.count_nonzero(~np.isnan(distances)))
    return total / max(count, 1)


def silhouette(distances: Floats, labels: Ints, weights: Floats) -> float:
    """Rousseeuw's silhouette, a weighted mean, from all pairwise distances. A lone row scores 0."""
    members = (labels == np.unique(labels)[:, None]) * weights
    own, mass = members > 0, members.sum(axis=1, keepdims=True)
    others = mass - members  # A row is not its own neighbour.
    means = product(members, distances) / np.where(others > 0, others, np.nan)
    within, between = np.where(own, means, 0).sum(axis=0), np.where(own, np.inf, means).min(axis=0)
    with np.errstate(invalid="ignore"):
        widths = np.nan_to_num((between - within) / np.maximum(between, within))
    return float(np.average(widths, weights=weights))


def davies_bouldin(points: Floats, labels: Ints, weights: Floats, centres: Floats) -> float:
    """The Davies-Bouldin index: each cluster's worst ratio of radii to distance, averaged."""
    labels, centres = occupied(labels, centres)
    offsets = np.linalg.norm(points - centres[labels], axis=1)
    radii = np.bincount(labels, weights * offsets) / np.bincount(labels, weights)
    apart = np.linalg.norm(centres[:, None] - centres, axis=2)
    return float(((radii[:, None] + radii) / np.where(apart > 0, apart, np.inf)).max(axis=1).mean())


def occupied(labels: Ints, centres: Floats) -> tuple[Ints, Floats]:
    """The same cut without the centres that have no row."""
    kept = np.bincount(labels, minlength=len(centres)) > 0
    return (kept.cumsum() - 1)[labels], centres[kept]


def _linked(parts: list[Floats], sizes: Floats, linkage: Linkage) -> Iterator[Floats]:
    """Each cluster's distances to the later ones, from the rows in `parts` that stand for them."""
    if not parts:
        return
    stacked = np.concatenate(parts)
    starts = np.cumsum([0, *map(len, parts[:-1])])
    pairs_inside = sizes * (sizes - 1) / 2
    if linkage == "within-groups":
        sums_inside = np.nan_to_num([_mean_inside(part) for part in parts]) * pairs_inside
    for one, part in enumerate(parts[:-1]):
        later = slice(one + 1, None)
        totals = _distance_totals(part, stacked[starts[one + 1] :])
        distances = _ratio(*np.add.reduceat(totals, starts[later] - starts[one + 1], axis=1))
        pairs = sizes[one] * sizes[later]
        if linkage == "ward":
            distances = distances**2 * pairs / (sizes[one] + sizes[later])
        elif linkage == "within-groups":
            distances = distances * pairs + sums_inside[one] + sums_inside[later]
            distances /= pairs + pairs_inside[one] + pairs_inside[later]
        yield distances


def _mean_inside(rows: Floats) -> float:
    total, count = _distance_totals(rows, rows).sum(axis=1)
    with_itself = np.count_nonzero(~np.isnan(rows).all(axis=1))
    return float(_ratio(total, count - with_itself))


def _distance_totals(rows: Floats, others: Floats) -> Floats:
    """For each of `others`: the sum of its distances to `rows`, and how many are defined.

    Two rows are compared on the columns that both have, scaled up to all columns.
    """
    tiles, blanks = tiles_of(others), bool(np.isnan(rows).any() or np.isnan(others).any())
    totals = np.zeros((2, len(tiles) * WIDTH))
    add_distances(rows, tiles, blanks, totals[0], totals[1])
    return totals[:, : len(others)]


def _members(labels: Ints) -> list[Ints]:
    """The row numbers of each cluster that has any."""
    sizes = np.bincount(labels + 1)
    # NumPy sorts narrow integers by radix, in linear time.
    order = np.argsort(labels.astype(np.min_scalar_type(-len(sizes))), kind="stable")
    return [rows for rows in np.split(order, np.cumsum(sizes))[1:] if len(rows)]


def _samples(
    values: Floats, members: list[Ints], size: int, rng: np.random.Generator
) -> list[Floats]:
    """Each cluster's rows or, if there are over `size` in all, an equal number from each."""
    if sum(map(len, members)) > size:
        quota = max(size // len(members), 2)
        members = [rng.choice(rows, min(quota, len(rows)), replace=False) for rows in members]
    return [np.ascontiguousarray(values[rows], np.float64) for rows in members]


def _centre(values: Floats, rows: Ints) -> Floats:
    """The mean of `rows`, shape (1, columns), by blocks so that they are never all copied."""
    sums, counts = np.zeros((2, 1, values.shape[1]))
    for numbers in np.array_split(rows, len(rows) * values.shape[1] // CACHED_CELLS + 1):
        block = values[numbers].astype(np.float64)
        sums += np.nansum(block, axis=0)
        counts += np.count_nonzero(~np.isnan(block), axis=0)
    return _ratio(sums, counts)


def _ratio(sums: Floats, counts: Floats) -> Floats:
    return sums / np.where(counts > 0, counts, np.nan)


def _mean_known(means: Floats) -> float:
    known = means[~np.isnan(means)]
    return float(known.mean()) if len(known) else 0.0
