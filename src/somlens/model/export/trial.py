"""Trying an export against its model, on generated rows."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from somlens.files.batches import Batch
from somlens.files.records import table_to_score
from somlens.model.model import Model
from somlens.model.stand_ins import records_around

Record = dict[str, Any]

COMPLETE_ROWS, ROWS_WITH_A_BLANK = 1000, 200


def agreement(model: Model, subject: str, predict: Callable[[list[Record]], list[int]]) -> str:
    """A sentence on how often `predict` gives the model's cluster."""
    rng, used = np.random.default_rng(0), model.plan.used
    parts = rng.integers(len(model.rule.part_clusters), size=COMPLETE_ROWS + ROWS_WITH_A_BLANK)
    records = records_around(model, parts, rng)
    for record in records[COMPLETE_ROWS:]:
        record[used[rng.integers(len(used))]] = None
    agrees = model.clusters(Batch(table_to_score(records))) == predict(records)
    return (
        f"{subject} was run on generated rows. It agrees with the model on"
        f" {agrees[:COMPLETE_ROWS].sum():,} of {COMPLETE_ROWS:,} complete rows, and on"
        f" {agrees[COMPLETE_ROWS:].sum():,} of {ROWS_WITH_A_BLANK:,} rows with a blank."
    )


def in_sqlite(query: str, names: Sequence[str], records: list[Record]) -> list[int]:
    """The last column of `query` over a table of the records called `trial`; -1 for NULL."""
    columns = ", ".join('"{}"'.format(name.replace('"', '""')) for name in names)
    rows = ([record[name] for name in names] for record in records)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE trial ({columns})")
        database.executemany(f"INSERT INTO trial VALUES ({', '.join('?' * len(names))})", rows)
        return [-1 if row[-1] is None else row[-1] for row in database.execute(query)]
