"""A model's results as tables: by row of the data, by column, by feature, or by k."""

from dataclasses import asdict
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from somlens.arrays import Floats, Ints
from somlens.columns.encoding import NOTHING_USABLE
from somlens.columns.kinds import Skipped
from somlens.columns.plan import Plan
from somlens.learn.choosing import KChoice
from somlens.model.model import Applied, Model


def row_frame(applied: Applied) -> pl.DataFrame:
    """Each row's cluster and what else the method knows of it; null where it has no cluster."""
    model, placed = applied.model, applied.placement
    cluster = _or_null("cluster", placed.cluster)
    columns = [cluster]
    if any(model.names):
        columns.append(pl.Series("cluster_name", [n or None for n in model.names]).gather(cluster))
    if placed.runner_up is not None:
        columns.append(_or_null("runner_up", placed.runner_up))
        columns.append(pl.Series("confidence", placed.confidence, pl.Float64, nan_to_null=True))
    if placed.unit is not None and model.som is not None:
        x, y = model.som.grid.positions_of(placed.unit).T
        columns += [
            pl.Series("map_x", x, nan_to_null=True),
            pl.Series("map_y", y, nan_to_null=True),
        ]
    return pl.DataFrame([*columns, _notes(applied)])


def _notes(applied: Applied) -> pl.Series:
    """The notes on each row's cells, after one if it has under half of the columns that count."""
    unusual = [odd._replace(name=applied.sources[odd.name]) for odd in applied.unusual_cells]
    model, notes = applied.model, applied.encoded.also_noting(unusual).notes
    used = np.flatnonzero(model.feature_weights)
    firsts = used[np.unique(model.plan.feature_columns[used], return_index=True)[1]]
    blank = np.isnan(applied.encoded.values)
    if not blank.any():
        return notes
    known = len(firsts) - blank[:, firsts].sum(axis=1)
    sparse = np.flatnonzero(2 * known < len(firsts))
    few = pl.format(f"placed by {{}} of {len(firsts):,} columns", "known")
    note = (
        pl.when(pl.col("known") > 0)
        .then(pl.concat_str(few, "note", separator="; ", ignore_nulls=True))
        .otherwise(pl.col("note").fill_null(NOTHING_USABLE))
    )
    frame = pl.DataFrame({"known": known[sparse], "note": notes[sparse]})
    return notes.clone().scatter(sparse, frame.select(note).to_series())


def file_frame(applied: Applied) -> pl.DataFrame:
    """`row_frame` without the digits that would only lengthen a file."""
    return row_frame(applied).with_columns(pl.col(pl.Float64).round(3))


def _or_null(name: str, numbers: Ints) -> pl.Series:
    return pl.Series(name, numbers, pl.Int32).scatter(np.flatnonzero(numbers < 0), None)


def column_frame(plan: Plan, feature_weights: Floats | None, metric: str) -> pl.DataFrame:
    """What is done with each column, and why. Only a fitted one has a weight and a share."""
    weights = {} if feature_weights is None else plan.column_weights(feature_weights)
    shares = {} if feature_weights is None else plan.shares(feature_weights, metric)
    rows = [
        (c.name, c.role, c.treatment, weights.get(c.name), shares.get(c.name), c.remark)
        for c in plan.columns
    ]
    schema = {"column": str, "role": str, "treatment": str, "weight": float, "share": float}
    return pl.DataFrame(rows, {**schema, "remark": str}, orient="row")


def k_frame(choice: KChoice) -> pl.DataFrame:
    """The evidence for each number of clusters."""
    return pl.DataFrame([asdict(score) for score in choice.scores])


class Features(NamedTuple):
    """The features' names and weights, and the (clusters, features) centres in their own units."""

    names: list[str]
    weights: Floats
    centres: Floats


def features_in_place(model: Model) -> Features:
    """The fitted features, and among them the constant columns, which have weight 0.

    Those keep their places so that the centres of images, say, are images too.
    """
    plan = model.plan
    places, names, values = _constants(plan)
    fitted = np.array([feature.name for feature in plan.features], object)
    return Features(
        list(np.insert(fitted, places, names)),
        np.insert(model.feature_weights, places, 0),
        np.insert(plan.decode(model.centres), places, values, axis=1),
    )


def in_place(plan: Plan, features: Floats) -> Floats:
    """Encoded (rows, features), with a 0 in the place of each constant column."""
    places, names, _ = _constants(plan)
    places = [
        at for at, n in zip(places, names, strict=True) if cast(Skipped, plan[n].kind).is_padded
    ]
    return np.insert(features, places, 0, axis=1) if places else features


def _constants(plan: Plan) -> tuple[list[int], list[str], list[float]]:
    """Of each constant column: the feature that it comes before, its name and its value."""
    places, names, values, place = [], [], [], 0
    for column in plan.columns:
        place += len(column.features)
        constant = column.kind.constant if isinstance(column.kind, Skipped) else None
        if constant is not None or (column.kind.name == "blank" and not plan.named):
            places.append(place)
            names.append(column.name)
            values.append(np.nan if constant is None else constant)
    return places, names, values
