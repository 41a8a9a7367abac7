"""How much each feature counts in the distance."""

import numpy as np

from somlens.arrays import Flags, Floats, Ints

# A balanced flag has about five times the variance of a typical column scaled to 0..1, and
# splits any table in two. At this factor it counts a little less than such a column.
TWO_VALUED_FACTOR = 0.15
# Centring a float32 column leaves a mean this close to zero, relative to its spread.
ZERO_MEAN = 1e-7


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
