"""Trying an export against its model, on generated rows, since a model keeps none of its own."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import datetime, timedelta
from typing import Any, cast

import numpy as np

from somlens.arrays import Floats
from somlens.columns.kinds import Category, Kind, Number, NumberFlag, Options
from somlens.files.batches import Batch
from somlens.files.records import table_to_score
from somlens.learn.mixture import Mixture
from somlens.model.model import Model

Record = dict[str, Any]

COMPLETE_ROWS, ROWS_WITH_A_BLANK = 1000, 200


def agreement(model: Model, subject: str, predict: Callable[[list[Record]], list[int]]) -> str:
    """A sentence on how often `predict` gives the model's cluster."""
    rng, used = np.random.default_rng(0), model.plan.used
    records = _generated(model, COMPLETE_ROWS + ROWS_WITH_A_BLANK, rng)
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


def _generated(model: Model, n_rows: int, rng: np.random.Generator) -> list[Record]:
    """Complete records that are scattered around the model's parts."""
    plan, parts = model.plan, model.rule.parts
    own = rng.integers(len(model.rule.part_clusters), size=n_rows)
    if isinstance(parts, Mixture):
        factors = np.linalg.cholesky(np.linalg.inv(parts.precisions))[own]
        points = parts.means[own] + (factors * rng.normal(size=(n_rows, 1, len(parts.axes)))).sum(2)
        weights = np.where(parts.feature_weights > 0, parts.feature_weights, 1)
        features = parts.origin + points @ parts.axes / weights
    else:
        noise = rng.normal(size=(n_rows, len(plan.features))) * np.sqrt(plan.variances) / 2
        features = parts.prototypes[own] + noise
    places, names = plan.feature_columns, [column.name for column in plan.fitted]
    columns = [_cells(c.kind, features[:, places == at]) for at, c in enumerate(plan.fitted)]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _cells(kind: Kind, features: Floats) -> list[Any]:
    """The cells whose (rows, features) are nearest to these."""
    if isinstance(kind, Options):
        return [kind.separator.join(np.array(kind.levels)[row > 0.5]) for row in features]
    if isinstance(kind, Category):
        indicators = kind.indicators[: len(kind.levels)]
        return [kind.levels[at] for at in ((features - 0.5) @ indicators.T).argmax(axis=1)]
    notation, scaled = kind.notation, features[:, 0].clip(0, 1)
    values = cast(Number, kind).decode(scaled.round() if isinstance(kind, NumberFlag) else scaled)
    if notation.form == "tick":
        return [notation.labels[0] if value else None for value in values]
    if notation.form == "scale":
        return [notation.labels[at] for at in abs(values[:, None] - notation.values).argmin(axis=1)]
    if notation.form == "date":
        return [f"{datetime(1970, 1, 1) + timedelta(notation.as_of - v):%F}" for v in values]
    if notation.symbol and not notation.multipliers:
        shown = values * (100 if notation.symbol == "%" else 1)
        return [f"{str(v).replace('.', notation.decimal or '.')} {notation.symbol}" for v in shown]
    return list(values.tolist())
