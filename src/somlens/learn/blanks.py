"""The two ways in which blanks are filled, for the few steps that need complete rows."""

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.rows.interface import Summary


def filled_by_mean(values: Floats, summary: Summary) -> Floats:
    """`values` as a new float64 array, with each blank at its column's mean."""
    filled = np.array(values, np.float64)
    if summary.has_blanks:
        np.copyto(filled, summary.mean, where=np.isnan(filled))
    return filled


def filled_by_prototype(values: Floats, prototypes: Floats, labels: Ints) -> Floats:
    """`values` as a new array, with each blank taken from the row's prototype in `labels`.

    The mean of all rows would drag a row towards a border. A row labelled -1 keeps its blanks.

    >>> filled_by_prototype(np.array([[1, np.nan], [np.nan, np.nan]]), np.eye(2), np.array([1, -1]))
    array([[ 1.,  1.],
           [nan, nan]])
    """
    return np.where(np.isnan(values) & (labels >= 0)[:, None], prototypes[labels], values)
