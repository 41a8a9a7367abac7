"""How tight clusters are and how far apart, by Euclidean distance between rows with blanks."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from somlens.arrays import Floats, Ints

Linkage = Literal["average", "within-groups", "centroid", "ward"]

SAMPLE_SIZE = 5_000  # 12 million pairs: a tenth of a second, and an error of about 1%
BLOCK_CELLS = 2**17  # distances held at once: 1 MB, which stays in the cache
ROUNDING = 2.0**-48  # a squared distance below this share of its terms is rounding error


def within_distance(values: Floats, labels: Ints, size: int, rng: np.random.Generator) -> float:
    """Mean distance between two rows of a cluster, averaged over the clusters that have two."""
    unit = _unit(values)
    means = [_mean_inside(rows) for rows in _samples(values, _members(labels), unit, size, rng)]
    return unit * _mean_known(np.array(means))


def between_distance(
    values: Floats, labels: Ints, linkage: Linkage, size: int, rng: np.random.Generator
) -> float:
    """Distance between two clusters under `linkage`, averaged over all pairs of clusters."""
    unit, members = _unit(values), _members(labels)
    sizes = np.array([len(rows) for rows in members], np.float64)
    if linkage in ("centroid", "ward"):
        parts = [_centre(values, rows, unit) for rows in members]
    else:
        parts = _samples(values, members, unit, size, rng)
    total = count = 0.0
    for gaps in _linked(parts, sizes, linkage):
        total += float(np.nansum(gaps))
        count += int(np.count_nonzero(~np.isnan(gaps)))
    mean = unit * float(total / max(count, 1))
    return mean * unit if linkage == "ward" else mean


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
        gaps = _ratio(*np.add.reduceat(totals, starts[later] - starts[one + 1], axis=1))
        pairs = sizes[one] * sizes[later]
        if linkage == "ward":
            gaps = gaps**2 * pairs / (sizes[one] + sizes[later])
        elif linkage == "within-groups":
            gaps = gaps * pairs + sums_inside[one] + sums_inside[later]
            gaps /= pairs + pairs_inside[one] + pairs_inside[later]
        yield gaps


def _mean_inside(rows: Floats) -> float:
    total, count = _distance_totals(rows, rows).sum(axis=1)
    with_itself = np.count_nonzero(~np.isnan(rows).all(axis=1))
    return float(_ratio(total, count - with_itself))


def _distance_totals(rows: Floats, others: Floats) -> Floats:
    """For each of `others`: the sum of its distances to `rows`, and how many are defined.

    Two rows are compared on the columns that both have, scaled up to all columns.
    """
    # Distances come from matrix products, which cancel badly far from the origin.
    origin = np.nan_to_num(_ratio(np.nansum(rows, axis=0), (~np.isnan(rows)).sum(axis=0)))
    left, right = np.nan_to_num(rows - origin), np.nan_to_num(others - origin).T
    left_seen, right_seen = 1.0 - np.isnan(rows), 1.0 - np.isnan(others).T
    complete = left_seen.all() and right_seen.all()
    right_squares = (right**2).sum(axis=0) if complete else right**2
    totals = np.zeros((2, len(others)))
    step = max(BLOCK_CELLS // len(others), 1)
    for start in range(0, len(rows), step):
        block, seen = left[start : start + step], left_seen[start : start + step]
        if complete:
            terms = (block**2).sum(axis=1, keepdims=True) + right_squares
        else:
            terms = block**2 @ right_seen + seen @ right_squares
        squares = terms - (2 * block) @ right
        squares *= squares > ROUNDING * terms
        if complete:
            totals[1] += len(block)
        else:
            shared = seen @ right_seen
            squares *= rows.shape[1] / np.maximum(shared, 1)
            totals[1] += np.count_nonzero(shared, axis=0)
        totals[0] += np.sqrt(np.abs(squares)).sum(axis=0)
    return totals


def _members(labels: Ints) -> list[Ints]:
    """The row numbers of each cluster that has any."""
    sizes = np.bincount(labels + 1)
    order = np.argsort(labels.astype(np.min_scalar_type(-len(sizes))), kind="stable")  # radix sort
    return [rows for rows in np.split(order, np.cumsum(sizes))[1:] if len(rows)]


def _samples(
    values: Floats, members: list[Ints], unit: float, size: int, rng: np.random.Generator
) -> list[Floats]:
    """Each cluster's rows or, above `size` in all, an equal quota: small clusters count as much."""
    if sum(map(len, members)) > size:
        quota = max(size // len(members), 2)
        members = [rng.choice(rows, min(quota, len(rows)), replace=False) for rows in members]
    return [values[rows].astype(np.float64) / unit for rows in members]


def _centre(values: Floats, rows: Ints, unit: float) -> Floats:
    """The mean of `rows`, shape (1, columns)."""
    sums, counts = np.zeros((2, 1, values.shape[1]))
    for numbers in np.array_split(rows, len(rows) * values.shape[1] // BLOCK_CELLS + 1):
        block = values[numbers].astype(np.float64) / unit
        sums += np.nansum(block, axis=0)
        counts += np.count_nonzero(~np.isnan(block), axis=0)
    return _ratio(sums, counts)


def _unit(values: Floats) -> float:
    """A power of two near the largest value: squares in that unit neither overflow nor vanish."""
    low, high = np.fmin.reduce(values, None, initial=0), np.fmax.reduce(values, None, initial=0)
    return float(np.ldexp(0.5, np.frexp(max(-low, high))[1]))


def _ratio(sums: Floats, counts: Floats) -> Floats:
    return sums / np.where(counts > 0, counts, np.nan)


def _mean_known(means: Floats) -> float:
    known = means[~np.isnan(means)]
    return float(known.mean()) if len(known) else 0.0
