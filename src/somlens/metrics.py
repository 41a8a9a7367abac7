"""Scores for a clustering: against known classes, and by the distances between its rows.

Labels may be numbers or text. A label of -1, None or NaN puts a row in no cluster.
"""

import math
import sys
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from somlens.arrays import Floats, Ints
from somlens.errors import InputError
from somlens.learn.agreement import Confusion, confusion, number_groups
from somlens.learn.cohesion import SAMPLE_SIZE, Linkage, between_distance, within_distance

__all__ = [
    "accuracy",
    "adjusted_rand_index",
    "between_cluster_distance",
    "confusion_table",
    "within_cluster_distance",
]

# Values up to this size, and down to its inverse, can be squared and summed as they are.
_SAFE = 1e100


def confusion_table(truth: ArrayLike, labels: ArrayLike) -> Confusion:
    """Rows counted by class and cluster, leaving out those whose class is blank.

    >>> table = confusion_table(["cat", "cat", "dog"], [1, 0, 0])
    >>> table.classes, table.clusters, table.counts.tolist()
    (('cat', 'dog'), (0, 1), [[1, 1], [1, 0]])
    """
    classes = _one_per_row(truth, "truth")
    return confusion(classes, _one_per_row(labels, "labels", len(classes)))


def accuracy(truth: ArrayLike, labels: ArrayLike) -> float:
    """Share of rows that are right under the best one-to-one matching of clusters to classes.

    Rows whose class is blank are left out. Rows in no cluster, or in one that is left
    unmatched, are wrong.

    >>> accuracy(["cat", "cat", "dog", "dog"], [1, 1, 0, 1])
    0.75
    """
    return confusion_table(truth, labels).accuracy


def adjusted_rand_index(truth: ArrayLike, labels: ArrayLike) -> float:
    """Agreement on which pairs of rows belong together: 1 if complete, about 0 by chance.

    >>> adjusted_rand_index(["cat", "cat", "dog", "dog"], [1, 1, 0, 0])
    1.0
    """
    return confusion_table(truth, labels).ari


def within_cluster_distance(
    X: ArrayLike, labels: ArrayLike, *, sample_size: int = SAMPLE_SIZE, random_state: int = 0
) -> float:
    """Mean Euclidean distance between two rows of a cluster, averaged over the clusters.

    `X` has shape (rows, columns) and is measured as it is, without scaling. Two rows with
    blanks (NaN) are compared on the columns they share, scaled up to all columns. A cluster of
    one row has no pair and is left out. Above `sample_size` rows, the result is an estimate
    from that many, drawn equally from the clusters with the seed `random_state`.

    >>> within_cluster_distance([[0], [1], [10], [13]], [0, 0, 1, 1])
    2.0
    """
    values, clusters, factor = _clustered(X, labels, sample_size)
    rng = np.random.default_rng(random_state)
    return within_distance(values, clusters, sample_size, rng) / factor


def between_cluster_distance(
    X: ArrayLike,
    labels: ArrayLike,
    linkage: Linkage = "average",
    *,
    sample_size: int = SAMPLE_SIZE,
    random_state: int = 0,
) -> float:
    """Distance between two clusters, averaged over all pairs of clusters.

    `linkage` says what the distance between two clusters is:

    - "average": the mean distance from a row of one to a row of the other;
    - "within-groups": the mean distance between two rows of their union;
    - "centroid": the distance between their means;
    - "ward": how much merging them would add to the sum of squares.

    The first two treat blanks and large inputs as `within_cluster_distance` does. The others
    use every row.

    >>> between_cluster_distance([[0], [1], [10], [13]], [0, 0, 1, 1], "centroid")
    11.0
    """
    if linkage not in get_args(Linkage):
        raise InputError(f"`linkage=` must be one of {get_args(Linkage)}, not {linkage!r}.")
    values, clusters, factor = _clustered(X, labels, sample_size)
    if clusters.max() < 1:
        raise InputError("A distance between clusters needs two of them, and labels has one.")
    rng = np.random.default_rng(random_state)
    distance = between_distance(values, clusters, linkage, sample_size, rng) / factor
    return distance / factor if linkage == "ward" else distance


def _one_per_row(values: ArrayLike, name: str, n_rows: int | None = None) -> NDArray[Any]:
    # As objects, a list keeps its NaN and its -1 instead of turning them into text.
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if np.ma.is_masked(values):
        array = np.where(np.ma.getmaskarray(np.asanyarray(values)), np.array(None), array)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{name} must hold one value for each row, but has shape {array.shape}.")
    if n_rows not in (None, len(array)):
        raise InputError(f"{name} has {len(array):,} values for {n_rows:,} rows. Give one a row.")
    return array


def _clustered(X: ArrayLike, labels: ArrayLike, sample_size: int) -> tuple[Floats, Ints, float]:
    """The checked rows times a factor, their clusters numbered from 0, and that factor."""
    if sample_size < 2:
        raise InputError(f"`sample_size=` must be 2 or more, not {sample_size}.")
    values, factor = _numbers(X)
    names, clusters = number_groups(_one_per_row(labels, "labels", len(values)), no_group=-1)
    if not names:
        raise InputError("No row is in a cluster, so there is nothing to measure.")
    return values, clusters, factor


def _numbers(X: ArrayLike) -> tuple[Floats, float]:
    """`X` times a power of two that keeps its squares in range, and that factor: usually 1."""
    if hasattr(X, "toarray"):
        raise InputError("Sparse data is not supported. Make a sample of it dense with toarray().")
    try:
        values: Floats = np.asanyarray(X)
        if values.dtype != np.float32:
            values = values.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be a table of numbers, with NaN for blanks: {error}") from None
    values = np.asarray(np.ma.filled(values, np.nan))
    if values.ndim != 2 or not values.size:
        raise InputError(f"X must have rows and columns, but has shape {values.shape}.")
    low, high = (float(end.reduce(values, None, initial=0)) for end in (np.fmin, np.fmax))
    largest = max(-low, high)
    if math.isinf(largest):
        row, column = np.argwhere(np.isinf(values))[0]
        raise InputError(f"X holds infinity in row {row}, column {column}. Use NaN for a blank.")
    if not largest or 1 / _SAFE < largest < _SAFE:
        return values, 1.0
    factor = math.ldexp(1, -math.frexp(max(largest, sys.float_info.min))[1])
    return values * factor, factor
