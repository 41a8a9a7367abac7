"""A bounded sample of placed rows, in which small clusters are never lost."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlens.arrays import Floats, Ints

Values = dict[str, NDArray[Any]]
"""By column: numbers in their own units with NaN blanks, or level codes with negative blanks."""


@dataclass(frozen=True)
class Sample:
    """Rows that stand for a table. Which rows are in it does not depend on how it was batched."""

    sizes: Ints
    """The table's rows in each cluster."""
    mass: Floats
    """Their summed sample weights."""
    tickets: Floats
    """A uniform draw for each row. A row is kept while its ticket is under its cluster's rate."""
    clusters: Ints
    own_weights: Floats
    features: Floats
    values: Values

    @cached_property
    def weights(self) -> Floats:
        """How much of the table each row stands for."""
        kept = weigh(self.clusters, self.own_weights, len(self.mass))
        return self.own_weights * self.mass[self.clusters] / kept[self.clusters]

    @cached_property
    def members(self) -> list[Ints]:
        """The sample's rows in each cluster."""
        counts = np.bincount(self.clusters, minlength=len(self.sizes))
        return np.split(np.argsort(self.clusters, kind="stable"), np.cumsum(counts)[:-1])

    def thinned(self, size: int) -> Sample:
        """About `size` of the rows, and up to half as many again for the small clusters."""
        kept = np.flatnonzero(self.tickets < _rates(self.sizes, size)[self.clusters])
        return Sample(
            self.sizes,
            self.mass,
            self.tickets[kept],
            self.clusters[kept],
            self.own_weights[kept],
            self.features[kept],
            {name: values[kept] for name, values in self.values.items()},
        )

    def thinned_to(self, cells: int, fewest: int, most: int) -> Sample:
        """About so many cells, but between `fewest` and `most` rows."""
        width = max(self.features.shape[1], len(self.values))
        return self.thinned(min(max(cells // width, fewest), most))

    def joined(self, other: Sample) -> Sample:
        return Sample(
            self.sizes + other.sizes,
            self.mass + other.mass,
            np.concatenate([self.tickets, other.tickets]),
            np.concatenate([self.clusters, other.clusters]),
            np.concatenate([self.own_weights, other.own_weights]),
            np.concatenate([self.features, other.features]),
            {name: np.concatenate([own, other.values[name]]) for name, own in self.values.items()},
        )


def whole_batch(
    values: Values,
    features: Floats,
    clusters: Ints,
    weights: Floats,
    n_clusters: int,
    start: int = 0,
) -> Sample:
    """Every row of a batch that begins at row `start`, ready to be thinned.

    Rows of weight 0 and rows in no cluster hold a ticket that no thinning keeps.
    """
    tickets = np.random.Generator(np.random.PCG64(0).advance(start)).random(len(clusters))
    tickets[(clusters < 0) | (weights == 0)] = np.inf
    sizes = np.bincount(clusters + 1, minlength=n_clusters + 1)[1:]
    mass = weigh(clusters + 1, weights, n_clusters + 1)[1:]
    return Sample(sizes, mass, tickets, clusters, weights, features, values)


def _rates(sizes: Ints, size: int) -> Floats:
    """The share of each cluster to keep. It only falls as batches join, so merging is exact."""
    least = max(size / (2 * len(sizes)), 15)  # a Poisson count of mean 15 is all but never 0
    return np.minimum(np.maximum(size / max(sizes.sum(), 1), least / np.maximum(sizes, 1)), 1)


def weigh(cells: Ints, weights: Floats, n_cells: int = 0) -> Floats:
    """The summed weight in each cell: floats, even when there are no rows."""
    return np.bincount(cells, weights, n_cells).astype(np.float64, copy=False)


def quantiles(values: Floats, weights: Floats, shares: tuple[float, ...]) -> Floats:
    """Weighted quantiles of the values that are not blank; NaN if all are.

    A share that falls between two values gives their midpoint, as the usual median does.

    >>> quantiles(np.array([4.0, 1, np.nan, 2]), np.array([2.0, 1, 9, 1]), (0.5, 1))
    array([3., 4.])
    """
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    if not len(order):
        return np.full(len(shares), np.nan)
    reached = np.cumsum(weights[order])
    slack = np.array([[-1e-10], [1e-10]])  # absorbs the rounding of the running sum
    places = np.searchsorted(reached, (np.array(shares) + slack) * reached[-1])
    below, above = values[order[np.minimum(places, len(order) - 1)]]
    return np.asarray(below / 2 + above / 2)
