"""How much each feature counts in the distance, and the one check of any weights."""

from typing import Any

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.errors import InputError

# Up to this weight, weighted sums of squares stay finite.
MAX_WEIGHT = 1e100
WEIGHT_RULE = f"Each weight must be a number, 0 or more, up to {MAX_WEIGHT:g}."

# A balanced flag has about five times the variance of a typical column scaled to 0..1, and
# splits any table in two. At this factor it counts a little less than such a column.
TWO_VALUED_FACTOR = 0.15
# Centring a float32 column leaves a mean this close to zero, relative to its spread.
ZERO_MEAN = 1e-7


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
    if (at := first_bad_weight(weights)) is not None:
        raise InputError(f"`{name}=` for {per} {at} is {weights[at]:g}. {WEIGHT_RULE}")
    check_extreme_weights(0, weights.max(initial=0), name)
    return weights


def check_extreme_weights(least: float, greatest: float, name: str = "sample_weight") -> None:
    """Refuse weights by their extremes, which is all that is known of lazy ones."""
    if first_bad_weight(np.array([least, greatest])) is not None:
        raise InputError(f"`{name}=` runs from {least:g} to {greatest:g}. {WEIGHT_RULE}")
    if greatest < 1 / MAX_WEIGHT:
        raise InputError(
            f"The largest weight in `{name}=` is {greatest:g}. Weights cannot all be zero, and"
            f" the largest must be at least {1 / MAX_WEIGHT:g}."
        )


def first_bad_weight(weights: Floats) -> int | None:
    """The position of the first weight that is blank, negative or over `MAX_WEIGHT`, if any."""
    good = (weights >= 0) & (weights <= MAX_WEIGHT)
    return None if good.all() else int(good.argmin())


def coefficient_of_variation(mean: float, sd: float) -> float | None:
    """The spread relative to the mean (Chen 2017, formula 8), or None where the mean is zero.

    >>> coefficient_of_variation(-4.0, 1.0), coefficient_of_variation(0.0, 1.0)
    (0.25, None)
    """
    return sd / abs(mean) if abs(mean) > ZERO_MEAN * sd else None


def even_weights(two_valued: Flags, columns: Ints) -> Floats:
    """1 for each number, and less for the flags and category indicators beside them.

    Rows of two categories differ in two indicators, so each counts half. `columns` numbers the
    column that each feature came from.

    >>> even_weights(np.array([False, True, True, True, True]), np.array([0, 1, 2, 2, 2]))
    array([1.   , 0.15 , 0.075, 0.075, 0.075])
    """
    flag = 1.0 if two_valued.all() else TWO_VALUED_FACTOR
    indicator = np.bincount(columns)[columns] > 1
    return np.where(two_valued, np.where(indicator, flag / 2, flag), 1.0)


def distance_shares(weights: Floats, spreads: Floats, columns: Ints) -> Floats:
    """Each column's share of the mean distance between rows, from its features' spreads.

    >>> distance_shares(np.array([2.0, 1, 1]), np.array([3.0, 1, 1]), np.array([0, 1, 1]))
    array([0.75, 0.25])
    """
    parts = np.bincount(columns, weights * spreads).astype(np.float64)
    return parts / (parts.sum() or 1.0)
