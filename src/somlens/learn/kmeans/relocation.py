"""Moves that Lloyd's iteration cannot make: merge two clusters, and use the freed centre elsewhere.

A move is proposed only if what it gains, before any further iteration, is near what the merge
costs. That is how a fit leaves the local optimum with two centres in one group and none in another.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.learn.blanks import filled_by_prototype
from somlens.learn.kmeans.lloyd import KMeansFit
from somlens.rows import passes
from somlens.rows.interface import Block, Rows
from somlens.rows.local import ArrayRows, is_resident
from somlens.rows.search import Search

# A split's gain counts this many times, as the neighbours will absorb part of the merge's cost.
_OPTIMISM = 1.75
# Some move nearly always pays a little, so moves must save this share of the inertia.
WORTHWHILE = 0.0025


class Merges(NamedTuple):
    """For each centre: another to merge it with, and the rise in cost."""

    partners: Ints
    losses: Floats

    @classmethod
    def of(cls, search: Search, mass: Floats, partners: Ints | None = None) -> "Merges":
        """Ward's cost of merging clusters of this `mass`, by default each with its nearest."""
        centres = search.prototypes
        if partners is None:
            partners = search.runner_up(centres, np.arange(len(mass)))
        joint = mass + mass[partners]
        # A distance that is not squared falls only in proportion on the way to the joint mean.
        shares = (2 if search.space.metric == "manhattan" else 1) * mass / np.where(joint, joint, 1)
        return cls(partners, shares * mass[partners] * search.costs(centres, partners))


def split_and_merge(fit: KMeansFit, sample: ArrayRows, is_fitted: bool) -> Floats | None:
    """The centres after each merge and split that pays on `sample`, or None if none does.

    `is_fitted` says that the sample is the very rows of the fit, whose labels are known.
    """
    search, centres = fit.search, fit.centres
    merges = Merges.of(search, fit.mass)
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
        moved[partner] = _joint_mean(fit, merge, partner)
        moved[split], moved[merge] = halves[split]
        used |= {split, merge, partner}
    return moved if used else None


def rescue_far_rows(fit: KMeansFit, rows: Rows, count: int) -> Floats | None:
    """Centres with one moved to a far group of up to `count` rows, or None if that cannot pay.

    A sample can miss such a group altogether.
    """
    search, merges = fit.search, Merges.of(fit.search, fit.mass)
    merge = int(merges.losses.argmin())
    price = merges.losses[merge] + WORTHWHILE * fit.inertia
    if fit.costs.worst * count <= price:
        return None
    far = passes.farthest(rows, search, count, fit.labels if is_resident(rows) else None)
    if not len(far.values):
        return None
    # The farthest of all may be alone, so rows are tried at ranks that double.
    ranks = 2 ** np.arange(len(far.values).bit_length()) - 1
    points = far.values[ranks]
    points = filled_by_prototype(points, search.prototypes, search.nearest(points))
    costs = Search(points, search.space).all_costs(far.values) * far.weights[:, None]
    gains = np.maximum(far.costs[:, None] - costs, 0).sum(axis=0)
    if gains.max() <= price:
        return None
    moved, partner = search.prototypes.copy(), merges.partners[merge]
    moved[partner], moved[merge] = _joint_mean(fit, merge, partner), points[gains.argmax()]
    return moved


def borrow_unseen(fit: KMeansFit, rows: Rows) -> Floats | None:
    """Centres that have each cell that none of their rows has from the nearest one, or None.

    Such a cell is still its seed's: the column's mean, which may be far from any row. Rows that
    have the cell then shun the centre, and it seems too far from the others to be merged.
    """
    if not rows.summary.has_blanks or fit.search.space.metric == "cosine":
        return None
    seen, moved = passes.tally(rows, fit.search).denominators > 0, fit.centres.copy()
    if not len(columns := np.flatnonzero(seen.any(axis=0) & ~seen.all(axis=0))):
        return None
    costs = fit.search.all_costs(np.where(seen, moved, np.nan))
    for column in columns:
        has = seen[:, column]
        moved[~has, column] = moved[has, column][costs[~has][:, has].argmin(axis=1)]
    return moved


def _joint_mean(fit: KMeansFit, first: int, second: int) -> Floats:
    share = fit.mass[first] / (fit.mass[first] + fit.mass[second] or 1)
    mean: Floats = fit.centres[second] + share * (fit.centres[first] - fit.centres[second])
    return mean


def _can_pay(errors: Floats, merges: Merges) -> bool:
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
    nudged = rows.values[worst] - centres
    nudged /= 64
    nudged += centres
    split = Search(
        np.where(np.isnan(nudged), centres, nudged) if blanks else nudged, search.space, copy=False
    )

    def cut(block: Block) -> Flags:
        return passes.block_inertia(block, labels[block.span], split)[1] < costs[block.span]

    def step(block: Block) -> Flags:
        first = 2 * labels[block.span]
        return split.costs(block.values, first + 1) < split.costs(block.values, first)

    # One step of 2-means after that cut is enough to part two real groups.
    halves: Floats = centres.repeat(2, axis=0)
    for sides in cut, step:
        tally = passes.tally_by(rows, 2 * labels + rows.map(sides, 2), len(halves), blanks)
        split = Search(halves := tally.means(halves), search.space, copy=False)
    # A split saves what merging its halves again would cost.
    saved = Merges.of(split, tally.mass, np.arange(len(halves)) ^ 1).losses[::2]
    return halves.reshape(-1, 2, rows.n_columns), saved / np.where(errors > 0, errors, np.inf)
