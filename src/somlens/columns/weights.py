"""Weights: each way to weigh the features, and the one check of any weights that users give."""

from collections.abc import Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from somlens.arrays import Floats
from somlens.columns.numbers import not_a_number_error, numbers_in
from somlens.columns.overrides import find, select
from somlens.errors import InputError
from somlens.files.table import Table

if TYPE_CHECKING:
    from somlens.columns.plan import Plan

# Up to this weight, weighted sums of squares stay finite.
MAX_WEIGHT = 1e100
WEIGHT_RULE = f"Each weight must be a number, 0 or more, up to {MAX_WEIGHT:g}."


def weights_for(plan: "Plan", weighting: str) -> Floats:
    """Each feature's weight on squared differences. Those of "auto" are yet to be screened."""
    return WEIGHTINGS[weighting](plan)


def base_and_changes(weighting: str | Mapping[Any, Any]) -> tuple[str, dict[Any, Any]]:
    """The name of the weighting to start from, and the weights that are given by column.

    >>> base_and_changes({"*": "auto", "age": 2}), base_and_changes({"age": 2})
    (('auto', {'age': 2}), ('equal', {'age': 2}))
    """
    changes = dict(weighting) if isinstance(weighting, Mapping) else {"*": weighting}
    is_named = isinstance(changes.get("*"), str) or not isinstance(weighting, Mapping)
    return changes.pop("*") if is_named else "equal", changes


def _even(plan: "Plan") -> Floats:
    """1 for each feature, but a half for an indicator, since two categories differ in two."""
    variables = plan.feature_variables
    return np.where(np.bincount(variables)[variables] > 1, 0.5, 1.0)


def _coefficients_of_variation(plan: "Plan") -> Floats:
    for feature in plan.features:
        if feature.cv is None:
            raise InputError(
                f"Column {feature.column!r} has a mean of zero, so its coefficient of variation is"
                " undefined. Use `weighting='standard'` or `weighting='equal'`, or name the column"
                " in `ignore=`."
            )
    return np.array([feature.cv for feature in plan.features])


def _inverse_variances(plan: "Plan") -> Floats:
    return np.array([1 / (variance or 1) for variance in plan.variances])


def _equal(plan: "Plan") -> Floats:
    return np.ones(len(plan.features))


WEIGHTINGS = {
    "auto": _even,
    "cv": _coefficients_of_variation,
    "standard": _inverse_variances,
    "equal": _equal,
}


def given_weights(plan: "Plan", given: Mapping[Any, Any]) -> Floats:
    """The weight given to each feature's column by its name, or else by a glob, or else NaN."""
    names = [column.name for column in plan.columns]
    by_glob: dict[str, float] = {}
    by_name: dict[str, float] = {}
    for key, weight in given.items():
        if not isinstance(weight, Real) or _first_bad(np.array([weight], float)) is not None:
            raise InputError(f"The weight of {key!r} is {weight!r}. {WEIGHT_RULE}")
        pattern = key if isinstance(key, int) else str(key)
        for name, named in select([pattern], names, "`weighting=`").items():
            if named and plan[name].use != "fit":
                raise InputError(
                    f"Column {name!r} is given a weight but is not fitted on"
                    f" ({plan[name].reason}). Drop its weight, or name it in `use=`."
                )
            (by_name if named else by_glob)[name] = float(weight)
    chosen = by_glob | by_name
    weights = np.array([chosen.get(feature.column, np.nan) for feature in plan.features])
    if not weights.any():
        raise InputError("Every column has weight 0. Give at least one a positive weight.")
    return weights


def checked_weights(
    given: Any, size: int, name: str = "sample_weight", per: str = "row"
) -> Floats | None:
    """The parameter `name` as `size` float64 weights, one `per` row or column, or None."""
    if given is None:
        return None
    wanted = f"`{name}=` must be one number for each {per}"
    try:
        weights = np.array(np.full(size, given) if np.isscalar(given) else given, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{wanted}: {error}.") from None
    if weights.shape != (size,):
        raise InputError(f"{wanted}, {size:,} in all, but has the shape {weights.shape}.")
    if (at := _first_bad(weights)) is not None:
        raise InputError(f"`{name}=` for {per} {at} is {weights[at]:g}. {WEIGHT_RULE}")
    check_extreme_weights(0, weights.max(initial=0), name)
    return weights


def check_extreme_weights(least: float, greatest: float, name: str = "sample_weight") -> None:
    """Refuse weights by their extremes, which is all that is known of lazy ones."""
    if _first_bad(np.array([least, greatest])) is not None:
        raise InputError(f"`{name}=` runs from {least:g} to {greatest:g}. {WEIGHT_RULE}")
    if greatest < 1 / MAX_WEIGHT:
        raise InputError(
            f"The largest weight in `{name}=` is {greatest:g}. Weights cannot all be zero, and"
            f" the largest must be at least {1 / MAX_WEIGHT:g}."
        )


def weights_in(table: Table, name: str) -> Floats:
    """The sample weights in a column. They may all be zero, since `table` may be one batch."""
    name = find(name, table.names, "`sample_weight=`")
    weights = numbers_in(table, name)
    if (row := _first_bad(weights)) is not None:
        if np.isnan(weights[row]) and table.column(name)[row] is not None:
            raise not_a_number_error(table, row, name, WEIGHT_RULE)
        fault = "negative" if weights[row] < 0 else "too large" if weights[row] > 0 else "blank"
        raise InputError(f"{table.place(row, name)} is {fault}. {WEIGHT_RULE}")
    return weights


def _first_bad(weights: Floats) -> int | None:
    """The position of the first weight that is blank, negative or over `MAX_WEIGHT`, if any."""
    good = (weights >= 0) & (weights <= MAX_WEIGHT)
    return None if good.all() else int(good.argmin())
