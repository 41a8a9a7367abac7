"""All that the findings need from the rows, in bounded space and one pass over the batches."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np

from somlens.arrays import Ints
from somlens.columns.typed import truth_labels, typed_values
from somlens.explain.sample import Sample, whole_batch
from somlens.explain.unusual import Ends, ends_of
from somlens.files.table import Table
from somlens.model.model import Applied

# 20,000 rows give a share to half a point. Wide tables keep fewer, so that the cost stays level.
MOST_ROWS, FEWEST_ROWS, MOST_CELLS = 20_000, 3_000, 500_000


@dataclass(frozen=True)
class Observations:
    source: str
    n_rows: int
    sample: Sample
    ends: Ends
    hits: Ints | None
    """Rows in each unit of the map."""
    classes: Counter[tuple[str, int]]
    """Rows by known class and cluster."""

    def merge(self, other: Observations) -> Observations:
        return Observations(
            self.source,
            self.n_rows + other.n_rows,
            _bounded(self.sample.joined(other.sample)),
            {key: end.merge(other.ends[key]) for key, end in self.ends.items()},
            None if self.hits is None or other.hits is None else self.hits + other.hits,
            self.classes + other.classes,
        )


def observe(applied: Applied) -> Observations:
    """Observations one batch, or a whole table."""
    model, table, placement = applied.model, applied.table, applied.placement
    values = typed_values(model.plan, table)
    weights = np.ones(table.n_rows) if applied.weights is None else applied.weights
    batch = whole_batch(
        values, applied.encoded.values, placement.cluster, weights, model.n_clusters, table.start
    )
    ends: Ends = {}
    rows = _row_numbers(table)
    for column in model.plan.fitted:
        if column.kind == "number":
            ends |= ends_of(column.name, values[column.name], rows, placement.cluster)
    hits = None
    if model.som is not None and placement.unit is not None:
        hits = np.bincount(placement.unit + 1, minlength=model.som.grid.n_units + 1)[1:]
    return Observations(table.source, table.n_rows, _bounded(batch), ends, hits, _classes(applied))


def _bounded(sample: Sample) -> Sample:
    return sample.thinned_to(MOST_CELLS, FEWEST_ROWS, MOST_ROWS)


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
