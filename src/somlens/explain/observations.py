"""All that the findings need from the rows, gathered in one pass and in bounded space.

Each batch is observed alone, and observations merge to the same result however the table is cut.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from somlens.arrays import Floats, Ints
from somlens.columns.levels import holds_objects, truth_labels
from somlens.columns.reservoir import row_budget, row_keys
from somlens.errors import InputError
from somlens.explain.tabulation import Tabulation, tabulate
from somlens.explain.unusual import Unusual, unusual_in
from somlens.files.cells import labels_of
from somlens.files.table import Table
from somlens.learn.agreement import count_pairs
from somlens.learn.refined import Sketch
from somlens.model.model import Applied

# The cells, fewest rows and most rows of a sample. 20,000 rows give a share to half a point.
SAMPLE_BUDGET = 500_000, 3_000, 20_000
# Refits, the scatter and the map's measures cost more for each row, so they get fewer.
SMALL_BUDGET = 50_000, 500, 2_000


@dataclass(frozen=True)
class Observations:
    source: str
    n_rows: int
    sample: StratifiedSample
    unusual: Unusual
    hits: Counter[tuple[int, int]]
    """The rows by unit of the map and cluster."""
    classes: Counter[tuple[str, int]]
    """The rows by known class and cluster."""
    tabulation: Tabulation | None
    """Only where a summary was asked for."""
    sketch: Sketch | None = None
    """The fit's own, if the model has just been fitted to these rows."""

    def merge(self, other: Observations) -> Observations:
        return Observations(
            self.source,
            self.n_rows + other.n_rows,
            self.sample.joined(other.sample).thinned(*SAMPLE_BUDGET),
            self.unusual.merge(other.unusual),
            self.hits + other.hits,
            self.classes + other.classes,
            self.tabulation and other.tabulation and self.tabulation.merge(other.tabulation),
        )

    @property
    def checked_sample(self) -> StratifiedSample:
        """The sample, once the whole table is observed. A batch's may be empty, but not this."""
        if not len(self.sample.clusters):
            raise InputError(
                "No row has a cluster, so there is nothing to describe. Check the cells."
            )
        return self.sample

    @cached_property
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
    units: Ints
    """Each row's unit; -1 without a map."""
    rows: Ints
    """The numbers that the user knows the rows by."""
    labels: NDArray[np.object_]
    """The names that the user knows them by; empty without a column of labels."""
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
    def n_rows_each(self) -> Floats:
        """How many of the table's rows each row stands for."""
        kept = np.bincount(self.clusters, minlength=len(self.sizes))
        return np.asarray(self.sizes[self.clusters] / kept[self.clusters])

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
        if len(kept) == len(self.keys):
            return self
        by_row = {name: getattr(self, name)[kept] for name in _BY_ROW}
        return replace(self, **by_row, values={n: own[kept] for n, own in self.values.items()})

    def joined(self, other: StratifiedSample) -> StratifiedSample:
        return StratifiedSample(
            sizes=self.sizes + other.sizes,
            mass=self.mass + other.mass,
            values={n: np.concatenate([own, other.values[n]]) for n, own in self.values.items()},
            **{n: np.concatenate([getattr(self, n), getattr(other, n)]) for n in _BY_ROW},
        )


_BY_ROW = ("keys", "clusters", "units", "rows", "labels", "sample_weights", "features")


def observe(applied: Applied, tabulated: bool = False) -> Observations:
    """The observations of one batch."""
    table, every_row = applied.table, _every_row(applied)
    return Observations(
        table.source,
        table.n_rows,
        every_row.thinned(*SAMPLE_BUDGET),
        unusual_in(applied, every_row.rows, every_row.labels),
        count_pairs(every_row.units, every_row.clusters),
        _classes(applied),
        tabulate(applied, every_row.values) if tabulated else None,
    )


def _every_row(applied: Applied) -> StratifiedSample:
    """The batch before thinning. Rows of weight 0 or in no cluster get a key that is never kept."""
    table, clusters, k = applied.table, applied.placement.cluster, applied.model.n_clusters
    weights = np.ones(table.n_rows) if applied.weights is None else applied.weights
    keys = row_keys(table.start + np.arange(table.n_rows))
    keys[(clusters < 0) | (weights == 0)] = np.inf
    return StratifiedSample(
        sizes=np.bincount(clusters + 1, minlength=k + 1)[1:],
        mass=np.bincount(clusters + 1, weights, k + 1)[1:].astype(float),
        keys=keys,
        clusters=clusters,
        units=np.full_like(clusters, -1)
        if applied.placement.unit is None
        else applied.placement.unit,
        rows=_row_numbers(table),
        labels=_labels(applied),
        sample_weights=weights,
        features=applied.encoded.values,
        values=applied.values,
    )


def _labels(applied: Applied) -> NDArray[np.object_]:
    name = applied.sources.get(applied.model.plan.label or "")
    if name is None:
        return np.broadcast_to(np.array("", object), applied.table.n_rows)
    cells = applied.table.column(name)
    if holds_objects(cells.dtype):
        raise InputError(f"Column {name!r} holds lists or other objects. Choose another `label=`.")
    texts = labels_of(cells) if cells.dtype.is_float() else cells.cast(pl.String).str.strip_chars()
    return texts.fill_null("").to_numpy()


def _row_numbers(table: Table) -> Ints:
    if table.file_rows is not None:
        return table.file_rows.to_numpy().astype(np.int64)
    return table.row_number(0) + np.arange(table.n_rows)


def _classes(applied: Applied) -> Counter[tuple[str, int]]:
    truth = applied.model.plan.truth
    if truth is None or truth not in applied.table.names:
        return Counter()
    codes, names = truth_labels(applied.table, truth)
    pairs = count_pairs(codes, applied.placement.cluster)
    return Counter({(names[code], cluster): n for (code, cluster), n in pairs.items()})
