"""Exact counts and sums of every column by cluster, from a pass whose batches merge."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.columns.kinds import Kind, Number, NumberFlag, Options, Ordinal, Values
from somlens.columns.plan import Column
from somlens.files.meaning.vocabulary import BLANK
from somlens.model.model import Applied
from somlens.rows.quantiles import quantiles

# A table in memory with no more numbers than this gets exact quartiles, which take a sort.
_MOST_SORTED = 10_000_000
# Columns are sorted together, in stacks of this many cells.
_STACKED_CELLS = 1_000_000
_QUARTERS = 0.25, 0.5, 0.75


class Sums(NamedTuple):
    """One column's sums over the cells that are not blank. Each has an entry for each cluster."""

    base: Floats
    """The count of rows."""
    mass: Floats
    squared_weights: Floats
    total: Floats
    squares: Floats
    """Of the numbers less their column's low end, and only for a described column."""
    levels: Floats
    """(levels, clusters) weights, and last the weight of any other values."""


class Tabulation(NamedTuple):
    sums: dict[str, Sums]
    quartiles: dict[str, Floats]
    """As `quartiles_of` gives them; empty unless the table was one batch of moderate size."""

    def merge(self, other: "Tabulation") -> "Tabulation":
        sums = {n: Sums(*map(np.add, own, other.sums[n])) for n, own in self.sums.items()}
        return Tabulation(sums, {})


def tabulate(applied: Applied, values: Mapping[str, Values]) -> Tabulation:
    """The sums of a batch's parsed `values`. Rows of weight 0 or in no cluster are left out."""
    plan, k = applied.model.plan, applied.model.n_clusters
    clusters, weights = applied.placement.cluster, applied.weights
    groups = np.where((clusters < 0) | (weights is not None and weights == 0), k, clusters)
    groups = groups.astype(np.intp)

    everyone = _Rows(groups, weights, k)
    sums = {name: _sums(plan[name], own, everyone) for name, own in values.items()}
    numbers = {name: own for name, own in values.items() if has_mean(plan[name].kind)}
    is_small = not applied.table.start and len(numbers) * len(groups) <= _MOST_SORTED
    return Tabulation(sums, quartiles_of(numbers, groups, weights, k) if is_small else {})


@dataclass(frozen=True)
class _Rows:
    """Each row's cluster, or `k` if it is left out, and its weight."""

    groups: Ints
    weights: Floats | None
    k: int

    def sum(self, amounts: Values) -> Floats:
        """Each cluster's weighted sum."""
        weighted = amounts if self.weights is None else amounts * self.weights
        return np.bincount(self.groups, weighted, self.k + 1)[:-1].astype(np.float64)

    @cached_property
    def masses(self) -> tuple[Floats, Floats, Floats]:
        """Each cluster's count of rows, their weight, and their squared weights."""
        count = np.bincount(self.groups, None, self.k + 1)[:-1].astype(np.float64)
        if self.weights is None:
            return count, count, count
        return count, self.sum(np.ones(1)), self.sum(self.weights)


def _sums(column: Column, values: Values, rows: _Rows) -> Sums:
    kind, width = column.kind, rows.k + 1
    if (blank := _blanks(kind, values)).any():
        rows = replace(rows, groups=np.where(blank, rows.k, rows.groups))
    total: Floats = np.zeros(rows.k)
    squares, levels = total, total[None][:0]
    if has_mean(kind) and isinstance(kind, Number):
        with np.errstate(over="ignore", invalid="ignore"):
            total = rows.sum(values)
            if column.use == "describe":
                squares = rows.sum((values - kind.scale.low) ** 2)
    if isinstance(kind, Options):
        levels = np.array([rows.sum(kind.lists(values, at)) for at in range(len(kind.levels) + 1)])
    elif count := len(levels_of(kind)):
        cells = _codes(kind, values) * width + rows.groups
        mass = np.bincount(cells, rows.weights, (count + 1) * width).astype(np.float64)
        levels = mass.reshape(-1, width)[:, :-1]
    return Sums(*rows.masses, total, squares, levels)


def quartiles_of(
    numbers: Mapping[str, Floats], clusters: Ints, weights: Floats | None, k: int
) -> dict[str, Floats]:
    """For each column, the three quartiles of everyone and then of each of `k` clusters."""
    members = np.split(np.argsort(clusters, kind="stable"), np.bincount(clusters, None, k).cumsum())
    groups, names = [np.flatnonzero(clusters < k), *members[:k]], list(numbers)
    found: dict[str, Floats] = {}
    step = _STACKED_CELLS // max(len(clusters), 1) + 1
    for some in (names[start : start + step] for start in range(0, len(names), step)):
        stack = np.array([numbers[name] for name in some])
        stack[np.isinf(stack)] = np.nan
        by_group = [
            quantiles(stack.take(rows, 1), None if weights is None else weights[rows], _QUARTERS)
            for rows in groups
        ]
        found |= dict(zip(some, np.stack(by_group, axis=2), strict=True))
    return found


def has_mean(kind: Kind) -> bool:
    """Whether a column is summed up by its mean and quartiles. An ordered scale has levels too."""
    return isinstance(kind, Number) and not isinstance(kind, NumberFlag)


def levels_of(kind: Kind) -> list[str]:
    """The values that each get a share; none for amounts."""
    return list(kind.levels) or [kind.text(point) or f"{point:.15g}" for point in _points(kind)]


def _points(kind: Kind) -> list[float]:
    if isinstance(kind, NumberFlag):
        return [kind.scale.low, kind.scale.high]
    return kind.points if isinstance(kind, Ordinal) else []


def _blanks(kind: Kind, values: Values) -> Values:
    if isinstance(kind, Options):
        return np.zeros(len(values), bool)
    return np.asarray(values == BLANK if kind.levels else ~np.isfinite(values))


def _codes(kind: Kind, values: Values) -> Ints:
    """Each value's place in `levels_of`, or the place after them."""
    if kind.levels:
        return np.where(values < 0, len(kind.levels), values).astype(np.intp)
    points = np.array(_points(kind))
    places = np.searchsorted(points[:-1], values)
    return np.where(points[places] == values, places, len(points))
