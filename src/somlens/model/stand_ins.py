"""Made-up rows around a model's parts, since a model keeps none of its own."""

from typing import Any, cast

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.columns.kinds import Category, Kind, Number, NumberFlag, Options
from somlens.files.meaning.dates import iso_date
from somlens.learn.mixture import Mixture
from somlens.model.model import Model


def records_around(model: Model, own: Ints, rng: np.random.Generator) -> list[dict[str, Any]]:
    """A complete record of the fitted columns near each of the parts `own`."""
    plan, parts = model.plan, model.rule.parts
    if isinstance(parts, Mixture):
        factors = np.linalg.cholesky(np.linalg.inv(parts.precisions))[own]
        noise = (factors * rng.normal(size=(len(own), 1, len(parts.axes)))).sum(axis=2)
        features = parts.features_at(parts.means[own] + noise)
    else:
        noise = rng.normal(size=(len(own), len(plan.features))) * np.sqrt(plan.variances) / 2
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
        return [iso_date(notation.as_of - v) for v in values]
    if notation.symbol and not notation.multipliers:
        shown = values * (100 if notation.symbol == "%" else 1)
        return [f"{str(v).replace('.', notation.decimal or '.')} {notation.symbol}" for v in shown]
    return list(values.tolist())
