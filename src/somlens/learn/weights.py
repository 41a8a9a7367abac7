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


def bounded_cv(mean: float, sd: float, low: float) -> float:
    """The coefficient of variation, at most 1, after lifting a negative minimum `low` to zero.

    >>> bounded_cv(0.0, 1.0, -2.0), bounded_cv(1.0, 3.0, 0.0)
    (0.5, 1.0)
    """
    height = mean - min(low, 0.0)
    return sd / height if sd < height else 1.0


def damp_two_valued(weights: Floats, two_valued: Flags, columns: Ints) -> Floats:
    """Weigh flags and category indicators against the continuous features beside them.

    Their own CV only says which value was called 1, so they take a fraction of the continuous
    features' mean weight. Rows of two categories differ in two indicators, so each counts half.
    `columns` numbers the column that each feature came from.

    >>> two_valued = np.array([False, False, True, True, True, True])
    >>> damp_two_valued(np.array([0.1, 0.3, 1, 1, 1, 1]), two_valued, np.array([0, 1, 2, 3, 3, 3]))
    array([0.1  , 0.3  , 0.03 , 0.015, 0.015, 0.015])
    """
    flag = 1.0 if two_valued.all() else TWO_VALUED_FACTOR * weights[~two_valued].mean()
    indicator = np.bincount(columns)[columns] > 1
    return np.where(two_valued, np.where(indicator, flag / 2, flag), weights)


def distance_shares(weights: Floats, spreads: Floats, columns: Ints) -> Floats:
    """Each column's share of the mean distance between rows, from its features' spreads.

    >>> distance_shares(np.array([2.0, 1, 1]), np.array([3.0, 1, 1]), np.array([0, 1, 1]))
    array([0.75, 0.25])
    """
    parts = np.bincount(columns, weights * spreads).astype(np.float64)
    return parts / (parts.sum() or 1.0)
