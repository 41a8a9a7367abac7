"""All that the findings need from the rows, gathered in one pass and in bounded space.

Each batch is observed alone, and observations merge to the same result however the table is cut.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlens.arrays import Floats, Ints
from somlens.columns.levels import truth_labels
from somlens.columns.reservoir import row_budget, row_keys
from somlens.errors import InputError
from somlens.files.table import Table
from somlens.model.model import Applied

# The cells, fewest rows and most rows of a sample. 20,000 rows give a share to half a point.
SAMPLE_BUDGET = 500_000, 3_000, 20_000
# Refits, the scatter and the map's measures cost more for each row, so they get fewer.
SMALL_BUDGET = 50_000, 500, 2_000
# Keep this many cells at each end of a column. If all are unusual, their count is a lower bound.
EXTREME_CELLS = 200


@dataclass(frozen=True)
class Observations:
    source: str
    n_rows: int
    sample: StratifiedSample
    extremes: dict[tuple[str, int], Extremes]
    """For each fitted column of numbers: its high end under the sign 1, its low end under -1."""
    hits: Ints | None
    """The rows in each unit of the map."""
    classes: Counter[tuple[str, int]]
    """The rows by known class and cluster."""

    def merge(self, other: Observations) -> Observations:
        return Observations(
            self.source,
            self.n_rows + other.n_rows,
            self.sample.joined(other.sample).thinned(*SAMPLE_BUDGET),
            {key: own.merge(other.extremes[key]) for key, own in self.extremes.items()},
            None if self.hits is None or other.hits is None else self.hits + other.hits,
            self.classes + other.classes,
        )

    @property
    def checked_sample(self) -> StratifiedSample:
        """The sample, once the whole table is observed. A batch's may be empty, but not this."""
        if not len(self.sample.clusters):
            raise InputError(
                "No row has a cluster, so there is nothing to describe. Check the cells."
            )
        return self.sample

    @property
    def small_sample(self) -> StratifiedSample:
        return self.checked_sample.thinned(*SMALL_BUDGET)


@dataclass(frozen=True)
class StratifiedSample:
    """Rows that stand for a table, drawn from each cluster so that a small one is never lost."""

    sizes: Ints
    """The table's rows in each cluster."""
    mass: Floats
    """Their summed sample weights."""
    keys: Floats
    """A number in [0, 1) for each row. It is kept while that is under its cluster's rate."""
    clusters: Ints
    sample_weights: Floats
    features: Floats
    values: dict[str, NDArray[Any]]
    """By column: numbers as they were read, with NaN blanks, or levels' codes, with -1 blanks."""

    @cached_property
    def weights(self) -> Floats:
        """How much of the table's mass each row stands for."""
        kept = np.bincount(self.clusters, self.sample_weights, len(self.mass))
        return np.asarray(self.sample_weights * self.mass[self.clusters] / kept[self.clusters])

    @cached_property
    def members(self) -> list[Ints]:
        """The sample's rows in each cluster."""
        counts = np.bincount(self.clusters, minlength=len(self.sizes))
        return np.split(np.argsort(self.clusters, kind="stable"), np.cumsum(counts)[:-1])

    def thinned(self, cells: int, fewest: int, most: int) -> StratifiedSample:
        """About `cells` cells in `fewest` to `most` rows, and half again for small clusters."""
        width = max(self.features.shape[1], len(self.values))
        size = row_budget(width, cells, fewest, most)
        # Each cluster expects at least 15 rows, so that it all but never gets none.
        least = max(size / (2 * len(self.sizes)), 15)
        # The rates only fall as batches are joined, so no row that was dropped is wanted later.
        rates = np.maximum(size / max(self.sizes.sum(), 1), least / np.maximum(self.sizes, 1))
        kept = np.flatnonzero(self.keys < rates[self.clusters])
        return StratifiedSample(
            self.sizes,
            self.mass,
            self.keys[kept],
            self.clusters[kept],
            self.sample_weights[kept],
            self.features[kept],
            {name: values[kept] for name, values in self.values.items()},
        )

    def joined(self, other: StratifiedSample) -> StratifiedSample:
        return StratifiedSample(
            self.sizes + other.sizes,
            self.mass + other.mass,
            np.concatenate([self.keys, other.keys]),
            np.concatenate([self.clusters, other.clusters]),
            np.concatenate([self.sample_weights, other.sample_weights]),
            np.concatenate([self.features, other.features]),
            {name: np.concatenate([own, other.values[name]]) for name, own in self.values.items()},
        )


@dataclass(frozen=True)
class Extremes:
    """The cells at one end of a column, outermost first. The low end's values are negated."""

    values: Floats
    rows: Ints
    """The numbers that the user knows the rows by."""
    clusters: Ints

    def merge(self, other: Extremes) -> Extremes:
        values, rows = np.append(self.values, other.values), np.append(self.rows, other.rows)
        kept = np.lexsort((rows, -values))[:EXTREME_CELLS]
        return Extremes(values[kept], rows[kept], np.append(self.clusters, other.clusters)[kept])


def observe(applied: Applied) -> Observations:
    """The observations of one batch."""
    model, table, placement = applied.model, applied.table, applied.placement
    every_row = _every_row(applied)
    rows = _row_numbers(table)
    extremes = {
        (column.name, sign): end
        for column in model.plan.fitted
        if column.kind.is_amount and column.name in every_row.values
        for sign, end in _extremes(every_row.values[column.name], rows, placement.cluster).items()
    }
    hits = None
    if model.som is not None and placement.unit is not None:
        hits = np.bincount(placement.unit + 1, minlength=model.som.grid.n_units + 1)[1:]
    sample = every_row.thinned(*SAMPLE_BUDGET)
    return Observations(table.source, table.n_rows, sample, extremes, hits, _classes(applied))


def _every_row(applied: Applied) -> StratifiedSample:
    """The batch before thinning. Rows of weight 0 or in no cluster get a key that is never kept."""
    table, clusters, k = applied.table, applied.placement.cluster, applied.model.n_clusters
    weights = np.ones(table.n_rows) if applied.weights is None else applied.weights
    keys = row_keys(table.start + np.arange(table.n_rows))
    keys[(clusters < 0) | (weights == 0)] = np.inf
    sizes = np.bincount(clusters + 1, minlength=k + 1)[1:]
    mass = np.bincount(clusters + 1, weights, k + 1)[1:].astype(float)
    values = applied.model.plan.parse(table)
    return StratifiedSample(sizes, mass, keys, clusters, weights, applied.encoded.values, values)


def _extremes(values: Floats, rows: Ints, clusters: Ints) -> dict[int, Extremes]:
    """Both ends of a column, by sign."""
    # The column's outermost cells lie beyond those of any subset, so only these few are sorted.
    subset = np.sort(values[:: len(values) // (100 * EXTREME_CELLS) + 1])
    subset = subset[~np.isnan(subset)]
    low, high = np.inf, -np.inf
    if len(subset) > EXTREME_CELLS:
        low, high = subset[EXTREME_CELLS], subset[-EXTREME_CELLS]
    ends = {}
    for sign, beyond in ((1, values >= high), (-1, values <= low)):
        found = np.flatnonzero(beyond)
        found = found[np.argsort(-sign * values[found], kind="stable")[:EXTREME_CELLS]]
        ends[sign] = Extremes(sign * values[found], rows[found], clusters[found])
    return ends


def _row_numbers(table: Table) -> Ints:
    if table.file_rows is not None:
        return table.file_rows.to_numpy().astype(np.int64)
    return table.row_number(0) + np.arange(table.n_rows)


def _classes(applied: Applied) -> Counter[tuple[str, int]]:
    truth = applied.model.plan.truth
    if truth is None or truth not in applied.table.names:
        return Counter()
    codes, names = truth_labels(applied.table, truth)
    width = applied.model.n_clusters + 1
    cells = (codes.astype(np.int64) * width + applied.placement.cluster + 1)[codes >= 0]
    pairs = zip(*(part.tolist() for part in np.unique(cells, return_counts=True)), strict=True)
    return Counter({(names[cell // width], cell % width - 1): n for cell, n in pairs})
