"""A model's results as tables: by row of the data, by column, by feature, or by k."""

from dataclasses import asdict
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from somlens.arrays import Floats
from somlens.columns.kinds import Skipped
from somlens.columns.plan import Plan
from somlens.files.writing.in_memory import Results, Texts, frame_of
from somlens.learn.choosing import KChoice
from somlens.model.model import Applied, Model
from somlens.model.notes import notes_on


def row_results(applied: Applied) -> Results:
    """Each row's cluster and what else the method knows of it."""
    model, placed = applied.model, applied.placement
    columns: dict[str, Any] = {"cluster": placed.cluster}
    if any(model.names):
        columns["cluster_name"] = Texts([name or None for name in model.names], placed.cluster)
    if placed.runner_up is not None:
        columns |= {"runner_up": placed.runner_up, "confidence": placed.confidence}
    if placed.unit is not None and model.som is not None:
        # Looking each coordinate up by itself gives columns that need not be copied again.
        x, y = model.som.grid.positions_of(np.append(np.arange(model.som.grid.n_units), -1)).T
        columns["map_x"], columns["map_y"] = x.take(placed.unit), y.take(placed.unit)
    return columns | {"note": notes_on(applied)}


def file_frame(applied: Applied) -> pl.DataFrame:
    """`row_results` as a frame, without the digits that would only lengthen a file."""
    return frame_of(row_results(applied)).with_columns(pl.col(pl.Float64).round(3))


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
