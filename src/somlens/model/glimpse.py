"""A bounded sample of a table's rows as they were typed, from which its baseline is measured."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from somlens.arrays import Floats, Ints
from somlens.columns.plan import Plan
from somlens.files.table import Table
from somlens.model.baseline import MOST_ROWS, Baseline, measure_baseline

FEWEST_ROWS, MOST_CELLS = 2_000, 2_000_000  # a wide table gives fewer rows


@dataclass(frozen=True)
class Glimpse:
    """The rows with the lowest tickets. A row's ticket depends on its number alone."""

    n_rows: int
    """Of the table, or of the batches merged so far."""
    tickets: Floats
    table: Table

    @classmethod
    def of(cls, batch: Table) -> "Glimpse":
        tickets = np.random.Generator(np.random.PCG64(0).advance(batch.start)).random(batch.n_rows)
        kept = _lowest(tickets, len(batch.names))
        sample = Table(batch.take(kept).cells, decimal=batch.decimal, decimals=batch.decimals)
        return cls(batch.n_rows, tickets[kept], sample)

    def merge(self, other: "Glimpse") -> "Glimpse":
        tickets = np.concatenate([self.tickets, other.tickets])
        cells = pl.concat([self.table.cells, other.table.cells], how="vertical_relaxed")
        kept = _lowest(tickets, cells.width)
        table = replace(self.table, data=cells[kept])
        return Glimpse(self.n_rows + other.n_rows, tickets[kept], table)

    def baseline(self, plan: Plan, sizes: Ints) -> Baseline:
        """The sample's columns, beside the exact `sizes` of the clusters."""
        sampled = measure_baseline(plan, self.table, np.zeros(self.table.n_rows, int), 1)
        return replace(sampled, clusters=np.append(sizes, self.n_rows - sizes.sum()))


def _lowest(tickets: Floats, n_columns: int) -> Ints:
    size = min(max(MOST_CELLS // max(n_columns, 1), FEWEST_ROWS), MOST_ROWS)
    if len(tickets) <= size:
        return np.arange(len(tickets))
    return np.flatnonzero(tickets < np.partition(tickets, size)[size])
