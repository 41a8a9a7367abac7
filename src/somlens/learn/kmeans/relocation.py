"""Moves that Lloyd's iteration cannot make: merge two clusters, and use the freed centre elsewhere.

A move is proposed only if what it gains, before any further iteration, is near what the merge
costs. That is how a fit leaves the local optimum with two centres in one group and none in another.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.learn.blanks import filled_by_mean
from somlens.learn.kmeans.lloyd import KMeansFit
from somlens.rows import passes
from somlens.rows.interface import Block, Rows
from somlens.rows.local import ArrayRows, is_resident
from somlens.rows.search import Search

# A split's gain counts this many times, as the neighbours will absorb part of the merge's cost.
_OPTIMISM = 1.75
# This many far rows are tried as a new centre, at ranks that grow geometrically.
_CANDIDATES = 32
# All rows are fitted again only to save at least this share of the inertia.
_WORTHWHILE = 0.005


class _Merges(NamedTuple):
    """For each centre: its nearest other centre, their joint mean, and the rise in cost."""

    partners: Ints
    means: Floats
    losses: Floats


def split_and_merge(fit: KMeansFit, sample: ArrayRows, is_fitted: bool) -> Floats | None:
    """The centres after each merge and split that pays on `sample`, or None if none does.

    `is_fitted` says that the sample is the very rows of the fit, whose labels are known.
    """
    search, centres = fit.search, fit.centres
    merges = merges_of(search, fit.mass)
    if not _can_pay(fit.costs.errors, merges):
        return None
    labels = fit.labels if is_fitted else passes.nearest(sample, search)
    halves, saved = _trial_splits(sample, labels, search)
    gains = saved * fit.costs.errors
    moved, used = centres.copy(), set[int]()
    cheapest, partners = (
        deque(merges.losses.argsort(kind="stable").tolist()),
        merges.partners.tolist(),
    )
    for split in np.argsort(-gains, kind="stable").tolist():
        if split in used:
            continue
        while cheapest and not used.isdisjoint((cheapest[0], partners[cheapest[0]])):
            cheapest.popleft()
        free = (j for j in cheapest if used.isdisjoint((j, partners[j])))
        merge = next((j for j in free if split not in (j, partners[j])), None)
        if merge is None:
            continue
        if gains[split] * _OPTIMISM <= merges.losses[merge]:
            break
        partner = partners[merge]
        moved[partner], (moved[split], moved[merge]) = merges.means[merge], halves[split]
        used |= {split, merge, partner}
    return moved if used else None


def rescue_far_rows(fit: KMeansFit, rows: Rows, count: int) -> Floats | None:
    """Centres with one moved to a far group of up to `count` rows, or None if that cannot pay.

    A sample can miss such a group altogether.
    """
    search, merges = fit.search, merges_of(fit.search, fit.mass)
    merge = merges.losses.argmin()
    price = merges.losses[merge] + _WORTHWHILE * fit.inertia
    if fit.costs.worst * count <= price:
        return None
    far = passes.farthest(rows, search, count, fit.labels if is_resident(rows) else None)
    if not len(far.values):
        return None
    # The farthest of all may be alone, so rows from all the way down the list are tried.
    ranks = np.unique(np.geomspace(1, len(far.values), _CANDIDATES).astype(int)) - 1
    points = filled_by_mean(far.values[ranks], rows.summary)
    costs = Search(points, search.space).all_costs(far.values) * far.weights[:, None]
    gains = np.maximum(far.costs[:, None] - costs, 0).sum(axis=0)
    if gains.max() <= price:
        return None
    moved = search.prototypes.copy()
    moved[merges.partners[merge]], moved[merge] = merges.means[merge], points[gains.argmax()]
    return moved


def merges_of(search: Search, mass: Floats, partners: Ints | None = None) -> _Merges:
    centres, own = search.prototypes, np.arange(len(mass), dtype=np.int32)
    partners = search.runner_up(centres, own) if partners is None else partners
    joint = mass + mass[partners]
    shares = mass / np.where(joint > 0, joint, 1)
    # Centres of sparse rows are wide, so these means are made with one temporary array.
    means = centres[partners]
    steps = centres - means
    means += np.multiply(steps, shares[:, None], out=steps)
    losses = mass * search.costs(means, own) + mass[partners] * search.costs(means, partners)
    return _Merges(partners, means, losses)


def _can_pay(errors: Floats, merges: _Merges) -> bool:
    """Whether some cluster's whole error exceeds the cost of merging two others."""
    worst = errors.argsort()[-3:].tolist()
    pairs = enumerate(zip(merges.partners.tolist(), merges.losses.tolist(), strict=True))
    return any(
        errors[split] > loss and split not in (merge, partner)
        for merge, (partner, loss) in pairs
        for split in worst
    )


def _trial_splits(rows: ArrayRows, labels: Ints, search: Search) -> tuple[Floats, Floats]:
    """Two centres for each cluster, (clusters, 2, columns), and the share of its error saved."""
    centres, blanks = search.prototypes, rows.summary.has_blanks
    costs = rows.map(lambda block: passes.block_inertia(block, labels[block.span], search)[1])
    errors = np.bincount(labels + 1, costs, len(centres) + 1)[1:]
    # Start by cutting each cluster through its centre, across the line to its worst row.
    peaks = np.zeros(len(centres))
    np.maximum.at(peaks, labels, costs)
    at_peak = np.flatnonzero((costs == peaks[labels]) & (labels >= 0))
    worst = np.zeros(len(centres), np.intp)
    worst[labels[at_peak]] = at_peak
    nudges = (rows.values[worst] - centres) / 64
    split = Search(centres + np.where(np.isnan(nudges), 0, nudges), search.space)

    def cut(block: Block) -> Flags:
        return passes.block_inertia(block, labels[block.span], split)[1] < costs[block.span]

    def step(block: Block) -> Flags:
        first = 2 * labels[block.span]
        return split.costs(block.values, first + 1) < split.costs(block.values, first)

    # One step of 2-means after that cut is enough to part two real groups.
    halves: Floats = centres.repeat(2, axis=0)
    for sides in cut, step:
        tally = passes.tally_by(rows, 2 * labels + rows.map(sides, 2), len(halves), blanks)
        split = Search(halves := tally.means(halves), search.space)
    # A split saves what merging its halves again would cost.
    saved = merges_of(split, tally.mass, np.arange(len(halves)) ^ 1).losses[::2]
    return halves.reshape(-1, 2, rows.n_columns), saved / np.where(errors > 0, errors, np.inf)
