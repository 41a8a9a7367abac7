"""Assigning rows to centres as they move, and finding where each centre moves next."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.kernels.sums import measure_step
from somlens.rows import passes
from somlens.rows.assigning.medians import narrow_medians, select_medians
from somlens.rows.interface import Block, Rows, as_values, merge_summaries, summarise
from somlens.rows.local import ArrayRows, is_resident
from somlens.rows.passes import Tally
from somlens.rows.search import Search, Space
from somlens.rows.sparse import Sparse


class Step(NamedTuple):
    """The mean, median or direction of each centre's rows, and which centres have rows.

    `shift` sums the squared distances from the centres to those. `gain` does so by the clusters'
    weights, and `between` does that from the mean of all rows.
    """

    centres: Floats
    filled: Flags
    shift: float
    gain: float
    between: float


class Assigner:
    """Searches every row whenever it is asked, and keeps nothing per row."""

    def __init__(self, rows: Rows, search: Search) -> None:
        self.rows, self.search, self.space = rows, search, search.space
        self._weights = self.space.weights(rows.n_columns)
        self._last_tally: Tally | None = None

    @property
    def centres(self) -> Floats:
        """Where the centres now stand."""
        return self.search.prototypes

    def move_to(self, centres: Floats) -> None:
        """Put the centres somewhere else. The array is kept, and must not be changed."""
        self.search, self._last_tally = Search(centres, self.space, copy=False), None

    def coast(self, most: int, least_shift: float) -> int:
        """Return how many plain iterations it has run by itself, none of which needed a decision.

        Each of those left no cluster empty, and had more than the `least_shift`.
        """
        return 0

    def next_step(self) -> Step:
        """Where Lloyd's iteration would move the centres."""
        if self.space.metric == "manhattan":
            means, filled = self._medians()
            mass: Floats = filled.astype(np.float64)
        else:
            tally = self._tally()
            means, filled = tally.means(otherwise=self.centres), tally.counts > 0
            mass = tally.mass.copy()
        if self.space.metric == "cosine":
            # A direction has no part along a column in which nothing was observed.
            means = self.space.directions(np.where(tally.denominators > 0, means, 0))
            means = np.where(filled[:, None], means, self.centres)
        origin = self.rows.summary.mean
        return Step(means, filled, *measure_step(self.centres, means, mass, self._weights, origin))

    def inertia_and_gain(self, step: Step) -> tuple[float, float]:
        """The inertia, and what the next `step` is sure to take off it.

        Both come from the sums, with no further pass. Not for blanks or the Manhattan metric.
        """
        mass = float(self.rows.summary.mass[0])
        if self.space.metric == "cosine":
            ends, sums = (self.space.directions(self.centres), step.centres), self._tally().sums
            now, then = (float(np.einsum("ij,ij,j", end, sums, self._weights)) for end in ends)
            return mass - now, then - now
        return mass * self.variance - step.between + step.gain, step.gain

    @cached_property
    def variance(self) -> float:
        """The rows' summed weighted variance; under cosine, that of their directions."""
        rows, space = self.rows, self.space
        if space.metric == "cosine":
            summary = rows.reduce(lambda b: summarise(as_directions(b, space)), merge_summaries, 3)
        else:
            summary = rows.summary
        return float((summary.variance * self._weights).sum())

    def refresh(self) -> bool:
        """Whether there were running sums to recompute, so that `next_step` may change."""
        return False

    def finish(self) -> tuple[Callable[[], Ints], passes.Inertia]:
        """A function that gives each row's label, and how well the centres fit."""
        if not isinstance(self.rows, ArrayRows):
            return self._labels, passes.inertia(self.rows, self.search)
        labels, search = self._labels(), self.search
        costs = self.rows.reduce(
            lambda block: passes.block_inertia(block, labels[block.span], search)[0],
            passes.Inertia.merge,
        )
        return lambda: labels, costs

    def _labels(self) -> Ints:
        return passes.nearest(self.rows, self.search)

    def _tally(self) -> Tally:
        search, blanks = self.search, self.rows.summary.has_blanks

        def in_block(block: Block) -> Tally:
            labels = search.rank(block.values)
            if search.space.metric == "cosine" and blanks:
                block = _at_centre_length(block, search, labels)
            elif search.space.metric == "cosine":
                block = weighted_as_directions(block, search.space)
            return Tally.of(block, labels, len(search.prototypes), blanks)

        if self._last_tally is None:
            self._last_tally = self.rows.reduce(in_block, Tally.__add__, search.effort)
        return self._last_tally

    def _medians(self) -> tuple[Floats, Flags]:
        if not is_resident(self.rows):
            return narrow_medians(self.rows, self.search)
        labels = self._labels()
        mass = np.bincount(labels + 1, self.rows.weights, len(self.centres) + 1)[1:]
        return select_medians(self.rows, labels, self.centres), mass > 0


def weighted_as_directions(block: Block, space: Space) -> Block:
    """The block with each weight divided by its row's length, so that its sums add directions."""
    lengths = _lengths(block.values, space)
    weights = 1.0 if block.weights is None else block.weights
    return block._replace(weights=weights / np.where(lengths > 0, lengths, np.inf))


def as_directions(block: Block, space: Space, length: Floats | float = 1.0) -> Block:
    """The rows brought to a length. Those of length 0 have no direction, and lose their weight."""
    lengths = _lengths(block.values, space)
    values = block.values * (length / np.where(lengths > 0, lengths, np.inf))[:, None]
    weights = (lengths > 0) * (1.0 if block.weights is None else block.weights)
    return Block(as_values(values), weights, block.start)


def _at_centre_length(block: Block, search: Search, labels: Ints) -> Block:
    """Each row at the length that its centre has in the row's observed columns.

    At length 1, a row with blanks would overstate the columns that it has.
    """
    centres = search.space.directions(search.prototypes)[labels]
    seen = _lengths(np.where(np.isnan(block.values), np.nan, centres), search.space)
    return as_directions(block, search.space, np.where(seen > 0, seen, 1))


def _lengths(values: Floats, space: Space) -> Floats:
    if isinstance(values, Sparse):
        return values.lengths(space.weights(values.shape[1]))
    origin = Search(np.zeros((1, values.shape[1])), Space("euclidean", space.feature_weights))
    return np.sqrt(origin.costs(values, np.zeros(len(values), np.int32)))
