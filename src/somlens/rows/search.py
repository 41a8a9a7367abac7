"""The exact search for each row's nearest prototype, and the space in which it is measured."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.errors import InputError
from somlens.kernels.costs import costs_kernel
from somlens.kernels.exact import COSINE, EUCLIDEAN, all_costs_kernel, settle_kernel
from somlens.kernels.lanes import WIDTH
from somlens.kernels.screen import Prepared
from somlens.kernels.tiles import tiles_of
from somlens.rows.interface import as_values
from somlens.rows.patches import Patches
from somlens.rows.screening import NONE_EXCLUDED, Screened, prepare, prepare_directions, screened
from somlens.rows.sparse import Sparse
from somlens.rows.sparse_search import SparseSearch

# The kernels number the metrics in this order.
METRICS = ("euclidean", "manhattan", "cosine")

# Close calls are narrowed to two tiles of prototypes each, where that saves this many tiles in all.
_FEW_TILES = 2 * WIDTH
# On this many rows x prototypes x columns, float64 is as quick and the screen is never compiled.
# The screen for blanks, which few tables need, must save more.
_FEW_TERMS, _FEW_BLANK_TERMS = 150_000, 3_000_000
# A block of this many takes about a millisecond, which repays sorting the prototypes into patches.
_MANY_TERMS = 70_000_000
# In these counts, each row costs as much again as so many prototypes, and each pair as so many
# columns.
_ROW_TERMS, _PAIR_TERMS = 16, 4
# Scoring a cell against this many prototypes takes as long as reading it.
_PROTOTYPES_PER_READ = 24


@dataclass(frozen=True, eq=False)
class Space:
    """A metric, and the weights on each column's squared (under Manhattan, absolute) difference."""

    metric: str = "euclidean"
    feature_weights: Floats | None = None

    def weights(self, n_columns: int) -> Floats:
        """The feature weights as a fresh float64 array; 1 where none were given."""
        if self.feature_weights is None:
            return np.ones(n_columns)
        return np.array(self.feature_weights, np.float64)

    def scales(self, n_columns: int) -> Floats:
        """What to multiply the columns by, to measure them with no weights."""
        weights = self.weights(n_columns)
        return weights if self.metric == "manhattan" else np.sqrt(weights)

    def distances(self, costs: Floats) -> Floats:
        """Costs as distances: only the Euclidean cost is a square."""
        return np.sqrt(costs) if self.metric == "euclidean" else costs

    def directions(self, points: Floats) -> Floats:
        """`points` at weighted length 1. A point of length 0 stays as it is."""
        squares = (points * points * self.weights(points.shape[1])).sum(axis=1, keepdims=True)
        directions: Floats = points / np.sqrt(np.where(squares > 0, squares, 1))
        return directions


class Search:
    """Prototypes made ready to be searched, from any number of threads.

    The nearest is the one that float64 brute force finds, with ties to the lower index. A blank is
    left out of the cost, which is scaled up by the share of the feature weights that it held.
    """

    def __init__(self, prototypes: Floats, space: Space, copy: bool = True) -> None:
        """Without a `copy`, the caller leaves the prototypes as they are while it searches."""
        points = np.array(prototypes, np.float64, order="C", copy=copy or None)
        self.prototypes = points = points if points.flags.writeable else points.copy()
        self.space = space
        n_prototypes, n_columns = points.shape
        self.effort = 1 + n_prototypes / _PROTOTYPES_PER_READ
        self._metric = METRICS.index(space.metric)
        self.weights = space.weights(n_columns)
        if not n_prototypes or self.weights.shape != (n_columns,):
            raise InputError("The prototypes are empty, or do not match the feature weights.")

    def __reduce__(self) -> tuple[Any, ...]:
        # Another machine may have tiles of another width, so it prepares the prototypes anew.
        return Search, (self.prototypes, self.space)

    def nearest(self, values: Floats) -> Ints:
        """Each row's nearest prototype; -1 if the row has nothing usable, or an infinite cell."""
        return self.rank(as_values(values))

    def runner_up(self, values: Floats, labels: Ints) -> Ints:
        """Each row's nearest prototype other than that in `labels`; -1 if there is none."""
        return self.rank(as_values(values), excluded=np.array(labels, np.int32))

    def costs(self, values: Floats, labels: Ints) -> Floats:
        """Each row's cost to the prototype in `labels`; NaN for -1."""
        self._check(values)
        if isinstance(values, Sparse):
            return self.sparse.costs(values, labels)
        out = np.empty(len(values))
        labels = np.ascontiguousarray(labels, np.int32)
        costs_kernel(self._metric)(as_values(values), labels, self.prototypes, self.weights, out)
        return out

    def all_costs(self, values: Floats) -> Floats:
        """The rows x prototypes matrix of costs."""
        self._check(values)
        if isinstance(values, Sparse):
            return self.sparse.all_costs(values)
        shape = len(values), len(self.prototypes)
        out = np.empty(shape[0] * shape[1] + WIDTH)
        all_costs_kernel(self._metric)(as_values(values), self.tiles, self.weights, shape[1], out)
        return out[:-WIDTH].reshape(shape)

    def rank(
        self, values: Floats, picked: Ints | None = None, excluded: Ints = NONE_EXCLUDED
    ) -> Ints:
        """The nearest prototype of a block's picked rows, other than the one `excluded`."""
        self._check(values)
        if picked is None:
            picked = np.arange(len(values), dtype=np.int32)
        if isinstance(values, Sparse):
            return self.sparse.rank(values, picked, excluded)[0]
        return self._rank(values, picked, excluded, blanks=False)

    def _check(self, values: Floats) -> None:
        # Kernels check no bounds, and would read past the prototypes.
        if values.shape[1] != len(self.weights):
            raise InputError(f"X has {values.shape[1]} columns, and the model {len(self.weights)}.")

    def _rank(self, values: Floats, picked: Ints, excluded: Ints, blanks: bool) -> Ints:
        """`rank` for dense rows. The slower screen for `blanks` gets only the rows that need it."""
        n_prototypes, n_columns = self.prototypes.shape
        terms = len(picked) * (n_prototypes + _ROW_TERMS) * (n_columns + _PAIR_TERMS)
        if terms <= (_FEW_BLANK_TERMS if blanks else _FEW_TERMS):
            return self._settle(values, picked, excluded, None)
        is_plain = self._metric == EUCLIDEAN and not blanks
        is_heavy = terms > _MANY_TERMS and Patches.suit(n_prototypes, len(picked))
        if is_plain and is_heavy and not len(excluded) and self._patches.pays:
            labels, margins, verdict = self._patches.screened(values, picked)
        else:
            labels, margins, verdict = self._screened(values, picked, excluded, blanks)
        if verdict < 0:
            return self._rank(values, picked, excluded, blanks=True)
        if verdict:
            unsure = np.flatnonzero(~(margins > 0))
            rest = values, picked[unsure], excluded[unsure] if len(excluded) else excluded
            if is_plain and np.isnan(margins[unsure]).any():
                labels[unsure] = self._rank(*rest, blanks=True)
            else:
                labels[unsure] = self._settle(*rest, labels[unsure], blanks)
        return labels

    def _screened(self, values: Floats, picked: Ints, excluded: Ints, blanks: bool) -> Screened:
        return screened(values, picked, self.prepared, excluded, self._metric, blanks)

    def _settle(
        self,
        values: Floats,
        picked: Ints,
        excluded: Ints,
        labels: Ints | None,
        blanks: bool = False,
    ) -> Ints:
        """The labels from float64, of rows that the screen left unsure or has not labelled."""
        rivals = np.full(len(picked), -1, np.int32)
        if labels is None:
            labels = rivals.copy()
        elif len(picked) * (len(self.tiles) - 2) > _FEW_TILES and not len(excluded):
            # Most close calls are between two prototypes, and float32 can rule out all the others.
            seconds, margins, _ = self._screened(values, picked, labels, blanks)
            rivals[margins > 0] = seconds[margins > 0]
        settle = settle_kernel(self._metric)
        settle(values, picked, self.tiles, self.weights, excluded, rivals, labels)
        if not len(excluded) and len(lost := np.flatnonzero(labels < 0)):
            # A finite row whose every cost overflows is in a tie, which the first prototype wins.
            cells = values[picked[lost]]
            usable = (~np.isnan(cells) & (self.weights > 0)).any(axis=1)
            labels[lost[usable & ~np.isinf(cells).any(axis=1)]] = 0
        return labels

    @cached_property
    def tiles(self) -> Floats:
        """The prototypes, for the search in float64."""
        return tiles_of(self.prototypes)

    @cached_property
    def sparse(self) -> SparseSearch:
        """The same search, for sparse rows."""
        return SparseSearch(self.prototypes, self._metric, self.weights)

    @cached_property
    def prepared(self) -> Prepared:
        """The prototypes, for the screen of dense rows."""
        scales = self.space.scales(len(self.weights))
        if self._metric != COSINE:
            return prepare(self.prototypes, scales)
        return prepare_directions(self.space.directions(self.prototypes) * scales, scales)

    @cached_property
    def _patches(self) -> Patches:
        return Patches(self.prototypes, self.space.scales(len(self.weights)))
