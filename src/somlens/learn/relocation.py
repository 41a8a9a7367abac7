"""Moves that Lloyd's iteration cannot make: merge two clusters, and use the freed centre elsewhere.

A move is proposed only if what it gains, before any further iteration, exceeds what the merge
costs. That is how a fit leaves the local optimum with two centres in one group and none in another.
"""

import operator
from typing import NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.rows import passes
from somlens.rows.interface import Block, Rows
from somlens.rows.memory import ArrayRows
from somlens.rows.search import Search
from somlens.rows.space import Space
from somlens.rows.tally import Tally

_SPLIT_STEPS = 3  # of 2-means inside each cluster: a real gap shows by then


class _Merges(NamedTuple):
    """For each centre: its nearest other centre, their joint middle, and the rise in cost."""

    partners: Ints
    middles: Floats
    losses: Floats


def split_and_merge(rows: ArrayRows, space: Space, centres: Floats) -> Floats | None:
    """Centres after every paying exchange of a merge for a split, or None if none pays."""
    search = Search(centres, space)
    labels = passes.nearest(rows, search)
    costs = rows.map(lambda block: passes.weighted_costs(block, labels[block.span], search))
    errors = _per_cluster(labels, costs, len(centres))
    merges = _merges(search, _per_cluster(labels, rows.weights, len(centres)))
    if _no_split_can_pay(errors, merges):
        return None
    halves, errors_left = _split(rows, search, labels, costs)
    gains = errors - errors_left
    moved, used = centres.copy(), set[int]()
    cheapest = np.argsort(merges.losses, kind="stable").tolist()
    for split in np.argsort(-gains, kind="stable").tolist():
        if split in used:
            continue
        taken = used | {split}
        merge = next((j for j in cheapest if taken.isdisjoint((j, merges.partners[j]))), None)
        if merge is None:
            continue
        if gains[split] <= merges.losses[merge]:
            break
        partner = merges.partners[merge]
        moved[partner], (moved[split], moved[merge]) = merges.middles[merge], halves[split]
        used |= {split, merge, partner}
    return moved if used else None


def rescue_far_rows(
    rows: Rows, search: Search, mass: Floats, worst: float, count: int
) -> Floats | None:
    """Centres with one moved to a far group of up to `count` rows, or None if that cannot pay.

    A sample can miss such a group altogether. `worst` is the largest weighted cost of a row.
    """
    merges = _merges(search, mass)
    merge = merges.losses.argmin()
    if worst * count <= merges.losses[merge]:
        return None
    far = passes.farthest(rows, search, count)
    point = np.where(np.isnan(far.values[:1]), rows.summary.mean, far.values[:1])
    costs = Search(point, search.space).costs(far.values, np.zeros(len(far.values), np.int32))
    if np.maximum(far.costs - costs * far.weights, 0).sum() <= merges.losses[merge]:
        return None
    moved = search.prototypes.copy()
    moved[merges.partners[merge]], moved[merge] = merges.middles[merge], point
    return moved


def _per_cluster(labels: Ints, amounts: Floats | None, n_clusters: int) -> Floats:
    return np.bincount(labels + 1, amounts, n_clusters + 1)[1:].astype(np.float64)


def _merges(search: Search, mass: Floats) -> _Merges:
    centres, own = search.prototypes, np.arange(len(mass), dtype=np.int32)
    partners = search.runner_up(centres, own)
    joint = mass + mass[partners]
    shares = mass / np.where(joint > 0, joint, 1)
    middles = centres[partners] + shares[:, None] * (centres - centres[partners])
    losses = mass * search.costs(middles, own) + mass[partners] * search.costs(middles, partners)
    return _Merges(partners, middles, losses)


def _no_split_can_pay(errors: Floats, merges: _Merges) -> bool:
    """A split gains at most its cluster's whole error, and cannot be one of the merged pair."""
    a, b, c = np.argsort(errors)[-3:]
    pairs = np.arange(len(errors)), merges.partners
    has_c, has_b = ((pairs[0] == j) | (pairs[1] == j) for j in (c, b))
    return bool((errors[np.where(has_c, np.where(has_b, a, b), c)] <= merges.losses).all())


def _split(rows: ArrayRows, search: Search, labels: Ints, costs: Floats) -> tuple[Floats, Floats]:
    """Two centres for each cluster, (clusters, 2, columns), and the error that they leave in it."""
    centres, blanks = search.prototypes, rows.summary.has_blanks
    # Start by cutting each cluster through its centre, across the line to its worst row.
    peaks = np.zeros(len(centres) + 1)
    np.maximum.at(peaks, labels, costs)
    at_peak = np.flatnonzero((costs == peaks[labels]) & (labels >= 0))
    reach = np.zeros_like(centres)
    reach[labels[at_peak]] = np.nan_to_num(rows.values[at_peak] - centres[labels[at_peak]])
    halves = np.stack([centres + reach / 8, centres - reach / 8], axis=1)

    def sides(block: Block) -> tuple[Ints, Floats]:
        first = 2 * labels[block.span]
        second = first + (first >= 0)
        a, b = (passes.weighted_costs(block, side, poles) for side in (first, second))
        return first + (b < a), np.minimum(a, b)

    def tally(block: Block) -> Tally:
        return Tally.of(block, sides(block)[0], 2 * len(centres), blanks)

    poles = Search(halves.reshape(-1, rows.n_columns), search.space)
    for _ in range(_SPLIT_STEPS):
        poles = Search(rows.reduce(tally, operator.add, 3).means(poles.prototypes), search.space)
    left = rows.map(lambda block: sides(block)[1], 2)
    return poles.prototypes.reshape(halves.shape), _per_cluster(labels, left, len(centres))
