"""What the fitted rows looked like, as counts, so that later rows can be checked for drift."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somlens.arrays import Ints
from somlens.columns.column import Column
from somlens.columns.cuts import round_cuts
from somlens.columns.plan import Plan
from somlens.columns.typed import typed_values
from somlens.files.table import Table

BINS = 10
MOST_ROWS = 50_000  # they give each share to half a point, finer than any drift worth reporting


@dataclass(frozen=True)
class Counts:
    """The rows of one column: by bin for numbers, or by level and then unseen; last, the blanks."""

    name: str
    cuts: tuple[float, ...] | None
    """The upper ends of all but the last bin; None for a column of levels."""
    counts: Ints
    mean: float | None

    def merge(self, other: Counts) -> Counts:
        counts, mean = self.counts + other.counts, self.mean
        if other.mean is not None:
            share = float(other.counts[:-1].sum() / counts[:-1].sum())
            mean = (self.mean or 0) * (1 - share) + other.mean * share
        return replace(self, counts=counts, mean=mean)


@dataclass(frozen=True)
class Baseline:
    """Counts of rows in each cluster (last, in none) and along each fitted column."""

    clusters: Ints
    columns: tuple[Counts, ...]

    def merge(self, other: Baseline) -> Baseline:
        columns = tuple(map(Counts.merge, self.columns, other.columns))
        return Baseline(self.clusters + other.clusters, columns)

    def recount(
        self, plan: Plan, table: Table, clusters: Ints, rename: Mapping[str, str] | None = None
    ) -> Baseline:
        """Count other rows in the same bins."""
        values = typed_values(plan, table, rename)
        columns = tuple(_count(plan[c.name], values[c.name], c.cuts) for c in self.columns)
        return Baseline(_count_clusters(clusters, len(self.clusters) - 1), columns)


def measure_baseline(plan: Plan, table: Table, clusters: Ints, n_clusters: int) -> Baseline:
    """Count the fitted rows, or a sample of them, in bins cut at round numbers near the deciles."""
    rows = np.random.default_rng(0).choice(len(clusters), min(len(clusters), MOST_ROWS), False)
    values = typed_values(plan, table)
    columns = []
    for column in plan.fitted:
        own = values[column.name][rows]
        columns.append(_count(column, own, tuple(round_cuts(own, BINS)) if column.scale else None))
    return Baseline(_count_clusters(clusters, n_clusters), tuple(columns))


def _count_clusters(clusters: Ints, n_clusters: int) -> Ints:
    return np.roll(np.bincount(clusters + 1, minlength=n_clusters + 1), -1)


def _count(column: Column, values: NDArray[Any], cuts: tuple[float, ...] | None) -> Counts:
    if cuts is None:
        counts = np.bincount(values + 2, minlength=len(column.levels) + 2)  # -2 unseen, -1 blank
        return Counts(column.name, None, np.roll(counts, -2), None)
    known = values[np.isfinite(values)]
    reached = [0, *(int(np.count_nonzero(known <= cut)) for cut in cuts), len(known), len(values)]
    mean = float((known / len(known)).sum()) if len(known) else None  # a plain sum can overflow
    return Counts(column.name, cuts, np.diff(reached), mean)
