"""What is remembered of a stream of rows: a few weighted points for each prototype.

Most batches only nudge the prototypes, each of which stays the mean of its rows so far (MacQueen,
1967). That cannot follow a stream that turns to other rows, such as one sorted by cluster. So rows
that pull a prototype harder than chance would are kept as a point of their own, and once such pulls
add up to a share of the inertia, the prototypes are fitted again on all the points.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.errors import InputError
from somlens.kernels.lanes import STRIP
from somlens.kernels.sums import nudge
from somlens.learn.blanks import filled_by_mean
from somlens.learn.kmeans.relocation import Merges
from somlens.learn.pca import in_span
from somlens.learn.sampling import LEAST_SAMPLE, ROWS_TO_PLACE
from somlens.rows import passes
from somlens.rows.interface import Block, as_values
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search, Space

# A coreset is cut back to this many points for each prototype, and at least the second number.
_POINTS, _LEAST_POINTS = 3, 48
# Cutting back takes as long as many batches, so it waits for this many times as many points.
_MOST_GROWTH = 3
# By chance, a batch pulls each prototype with about one row's noise. This many rows' is allowed.
_CHANCE = 2
# The prototypes are fitted again once the pulls beyond chance are this share of the inertia.
_MOST_STRAIN = 0.05


class RunningSums(NamedTuple):
    """A tally's sums, denominators and mass. Those with blanks add to those without."""

    sums: Floats
    denominators: Floats
    mass: Floats

    @classmethod
    def of(cls, block: Block, labels: Ints, count: int) -> "RunningSums":
        """The sums of a block for `count` prototypes, by int32 `labels`."""
        tally = passes.Tally.of(block, labels, count, blanks=False)
        if isinstance(block.values, np.ndarray) and math.isnan(tally.totals.max()):
            tally = passes.Tally.of(block, labels, count, blanks=True)
        return cls(tally.sums, tally.denominators, tally.mass)

    def plus(self, other: "RunningSums") -> "RunningSums":
        sums, denominators, mass = other
        return RunningSums(self.sums + sums, self.denominators + denominators, self.mass + mass)

    def cleared(self) -> "RunningSums":
        """Sums of the same shape, of no rows."""
        return RunningSums._make(np.zeros(part.shape) for part in self)

    def means(self, numbers: Ints) -> tuple[Floats, Floats]:
        """The mean and the weight of each of these prototypes that has rows."""
        numbers = numbers[self.mass[numbers] > 0]
        means, denominators = self.sums[numbers], self.denominators[numbers]
        means /= np.where(denominators, denominators, np.nan)
        return means, self.mass[numbers]

    def points(self) -> ArrayRows:
        """The mean of each prototype that has rows, with their weight."""
        return ArrayRows(*self.means(np.arange(len(self.mass))))


class Coreset(NamedTuple):
    """All rows so far: some as `points`, and the `recent` others as sums by prototype."""

    points: ArrayRows
    recent: RunningSums
    held: Floats
    """The weight behind each prototype, shaped as a tally's denominators."""
    noise: float
    """The usual squared distance from a row to its prototype."""
    strain: float
    """The summed pulls beyond chance since the last fit, in the units of the inertia."""
    n_rows: int

    @classmethod
    def of(cls, means: Floats, mass: Floats, unseen: Ints, noise: float, n_rows: int) -> "Coreset":
        """The coreset in which prototypes stand for their rows. Columns `unseen` were all blank."""
        values = means.copy()
        values[:, unseen] = np.nan
        own = np.arange(len(mass), dtype=np.int32)
        sums = RunningSums.of(whole(ArrayRows(values, mass)), own, len(mass))
        return cls(sums.points(), sums.cleared(), sums.denominators.copy(), noise, 0, n_rows)

    def generator(self) -> np.random.Generator:
        """Random numbers that follow from the stream so far, and so survive saving."""
        return np.random.default_rng(self.n_rows)

    def is_strained_by(self, strain: float, mass: float) -> bool:
        """Whether a new fit is worth this much `strain`, on rows of this `mass`."""
        return strain > _MOST_STRAIN * self.noise * mass

    def is_outgrown_by(self, n_rows: int) -> bool:
        """Whether the rows are still few, and so many more would quadruple them."""
        is_young = self.n_rows < max(ROWS_TO_PLACE * len(self.held), LEAST_SAMPLE)
        return is_young and (self.n_rows + n_rows).bit_length() // 2 > self.n_rows.bit_length() // 2

    def nudged(
        self,
        batch: RunningSums,
        n_rows: int,
        means: Floats,
        search: Search,
        spread: Callable[[Floats], Floats] = np.asarray,
    ) -> tuple["Coreset", Floats] | None:
        """The coreset and the prototypes' `means` after a batch, or None if a new fit is due.

        `spread` shares what each prototype got with its neighbours, if it has any.
        """
        count, total, held = len(means), self.n_rows + n_rows, self.held + batch.denominators
        moved, pulls = np.empty(means.size + STRIP), np.empty(count)
        sums, added, behind = map(spread, (batch.sums, batch.denominators, held))
        given = np.ascontiguousarray(means), search.weights, batch.mass
        pull, mass = nudge(sums, added, behind, *given, moved, pulls)
        if not math.isfinite(pull):
            raise InputError(
                "X holds values far larger than those of the earlier batches. Use their units."
            )
        chance = self.noise * mass / n_rows
        excess = excess_of(pull, chance, batch.mass)
        strain = max(self.strain + excess, 0.0)
        if strain and self.is_strained_by(strain, held.max(axis=1).sum()):
            return None
        if self.is_outgrown_by(n_rows):
            return None
        points, recent = self.points, self.recent.plus(batch)
        # Batches that strain less than this could go on for ever without a new fit.
        is_telling = self.is_strained_by(excess, mass)
        if is_telling and len(apart := (pulls > _CHANCE * chance).nonzero()[0]):
            # The rows that these prototypes had before must not blend with those that follow.
            (old, old_mass), (new, new_mass) = self.recent.means(apart), batch.means(apart)
            assert points.weights is not None
            weights = np.concatenate([points.weights, old_mass, new_mass])
            points = ArrayRows(np.concatenate([points.values, old, new]), weights)
            for part in recent:
                part[apart] = 0
            if points.n_rows > _MOST_GROWTH * self._capacity:
                points = _merged(points, self._capacity, search.space)
        coreset = Coreset(points, recent, held, self.noise, strain, total)
        return coreset, moved[:-STRIP].reshape(means.shape)

    def with_points_of(self, rows: ArrayRows, search: Search) -> ArrayRows:
        """Points for all rows so far and for `rows`, on which to fit the prototypes again."""
        count = self._capacity
        labels: Ints = np.arange(rows.n_rows, dtype=np.int32)
        if rows.n_rows > count:
            # The new points gather around rows that are drawn by their cost, as in k-means++.
            nearest = passes.nearest(rows, search)
            ends = (costs := _costs(rows, nearest, search)).cumsum()
            marks = (np.arange(count) + self.generator().random()) * (ends[-1] / count)
            drawn = np.unique(ends.searchsorted(marks, "right") % rows.n_rows)
            seeds = Search(filled_by_mean(rows.values[drawn], rows.summary), search.space)
            labels = passes.nearest(rows, seeds)
            # A cluster may fit too well to be drawn from. So rows that are under half as far from
            # their prototype as from any seed stay together.
            stay = 4 * costs < _costs(rows, labels, seeds)
            labels[stay], count = count + nearest[stay], count + len(self.held)
        new = RunningSums.of(whole(rows), labels, count).points()
        return ArrayRows.joined([self.points, self.recent.points(), new], rows.n_jobs)

    def refitted(
        self, points: ArrayRows, rows: ArrayRows, search: Search
    ) -> tuple["Coreset", RunningSums]:
        """The coreset once `search` is fitted on the points of `with_points_of`, and their sums."""
        sums = RunningSums.of(whole(points), passes.nearest(points, search), len(self.held))
        return self._replace(
            points=_merged(points, self._capacity, search.space),
            recent=sums.cleared(),
            held=sums.denominators.copy(),
            noise=(self.noise + noise_of(rows, search)) / 2,
            strain=0.0,
            n_rows=self.n_rows + rows.n_rows,
        ), sums

    @property
    def _capacity(self) -> int:
        return max(_POINTS * len(self.held), _LEAST_POINTS)


def whole(rows: ArrayRows) -> Block:
    """All the rows as one block."""
    return Block(as_values(rows.values), rows.weights, 0)


def excess_of(pull: float, chance: float, mass: Floats) -> float:
    """What is beyond chance in a `pull`, where each prototype that has `mass` expects `chance`."""
    return float(pull) - _CHANCE * float(chance) * int(np.count_nonzero(mass))


def noise_of(rows: ArrayRows, search: Search) -> float:
    """The rows' mean squared distance to their prototypes, whatever the metric that picks those."""
    mass = rows.n_rows if rows.weights is None else rows.weights.sum()
    return float(_costs(rows, passes.nearest(rows, search), search).sum() / mass)


def _costs(rows: ArrayRows, labels: Ints, search: Search) -> Floats:
    straight = Search(search.prototypes, Space("euclidean", search.space.feature_weights))
    return passes.block_inertia(whole(rows), labels, straight)[1]


def _merged(points: ArrayRows, count: int, space: Space) -> ArrayRows:
    """At most `count` points, after merging those neighbours that add the least to the inertia."""
    if points.n_rows <= count:
        return points
    filled = filled_by_mean(points.values, points.summary)
    space = Space("euclidean", space.feature_weights)
    if points.n_columns > points.n_rows:
        filled, space = in_span(filled, space), Space()
    groups: Ints = np.arange(points.n_rows, dtype=np.int32)
    left = ArrayRows(filled, points.weights)
    while left.n_rows > count:
        assert left.weights is not None
        merges = Merges.of(Search(left.values, space), left.weights)
        # A point joins only a heavier one, so no chain comes round again or ties two heavy ones.
        ranks = left.weights.argsort(kind="stable").argsort()
        joining = np.flatnonzero(ranks[merges.partners] > ranks)
        # The dearer half waits, since the next round may find cheaper merges.
        most = min(left.n_rows - count, (len(joining) + 1) // 2)
        joining = joining[merges.losses[joining].argsort(kind="stable")[:most]]
        labels: Ints = np.arange(left.n_rows)
        labels[joining] = merges.partners[joining]
        while (labels != labels[labels]).any():
            labels = labels[labels]
        kept, numbers = np.unique(labels, return_inverse=True)
        labels = numbers.astype(np.int32)
        groups, left = labels[groups], RunningSums.of(whole(left), labels, len(kept)).points()
    return RunningSums.of(whole(points), groups, left.n_rows).points()
