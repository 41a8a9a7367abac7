"""A bounded sample with rows from every cluster, which is the same however the table is cut."""

from typing import Any, NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.columns.reservoir import row_budget, row_keys
from somlens.model.rule import Rule, look_up
from somlens.rows.interface import Block
from somlens.rows.local import ArrayRows

# The cells, fewest rows and most rows of a sample. 8,000 rows give a share of 2% to a tenth of it.
_BUDGET = 8_000_000, 500, 8_000
# However small a cluster is, this many of its rows are kept.
_LEAST_ROWS = 64


class Strata(NamedTuple):
    """The rows with the lowest keys in the whole table, and with the lowest in each cluster."""

    quotas: Ints
    """The least number of rows to keep of each cluster, and last of the table."""
    mass: Floats
    """The weight of each cluster in the table."""
    keys: Floats
    clusters: Ints
    parts: Ints
    units: Ints
    weights: Floats
    values: Floats

    @classmethod
    def of(cls, block: Block, rule: Rule, seen: Floats, favoured: int | None = None) -> "Strata":
        """The sample of a block, whose rows `rule` sees as `seen`. The `favoured` get more."""
        k, size = rule.n_clusters, row_budget(block.values.shape[1], *_BUDGET)
        quotas = np.append(np.full(k, _LEAST_ROWS), size)
        if favoured is not None:
            quotas[favoured] = size // 2
        parts = rule.parts.nearest(seen)
        clusters = look_up(rule.part_clusters, parts)
        weights = np.ones(len(parts)) if block.weights is None else block.weights
        mass = np.bincount(clusters + 1, weights, k + 1)[1:].astype(np.float64)
        keys = row_keys(block.start + np.arange(len(parts)))
        kept = np.flatnonzero((clusters >= 0) & (weights > 0))
        kept = kept[_lowest(keys[kept], clusters[kept], quotas)]
        units = rule.map_search.nearest(seen[kept]) if rule.map_search else parts[kept]
        by_row = keys[kept], clusters[kept], parts[kept], units, weights[kept], block.values[kept]
        return cls(quotas, mass, *by_row)

    def merge(self, other: "Strata") -> "Strata":
        by_row: list[Any] = list(map(np.concatenate, zip(self[2:], other[2:], strict=True)))
        kept = _lowest(by_row[0], by_row[1], self.quotas)
        return Strata(self.quotas, self.mass + other.mass, *(own[kept] for own in by_row))

    @property
    def rows(self) -> ArrayRows:
        """The rows, each weighted by what it stands for in the table."""
        kept = np.bincount(self.clusters, self.weights)[self.clusters]
        return ArrayRows(self.values, self.weights * self.mass[self.clusters] / kept)


def _lowest(keys: Floats, clusters: Ints, quotas: Ints) -> Ints:
    """The ascending positions of the keys that are within the table's quota or their cluster's."""
    if len(keys) <= quotas[-1]:
        return np.arange(len(keys))
    kept = keys < np.partition(keys, quotas[-1])[quotas[-1]]
    is_short = np.bincount(clusters[kept], minlength=len(quotas) - 1) < quotas[:-1]
    rows = np.flatnonzero(is_short[clusters])
    rows = rows[np.lexsort((keys[rows], clusters[rows]))]
    ranks = np.arange(len(rows)) - np.searchsorted(clusters[rows], clusters[rows])
    kept[rows[ranks < quotas[clusters[rows]]]] = True
    return np.flatnonzero(kept)
