"""Lloyd's iteration: give each row to its nearest centre, and move each centre to their middle."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.learn.kmeans.assignment import Assignment
from somlens.learn.kmeans.hamerly import assignment_of
from somlens.progress import track
from somlens.rows import passes
from somlens.rows.interface import Rows
from somlens.rows.search import Search, Space

_ROUNDING = 1e-18  # squared shift, relative to the variance, that is only rounding in the sums
_REPAIRS = 4  # that fill no more clusters than before, until the rows count as too few


@dataclass(frozen=True)
class KMeansFit:
    """Centres, a fresh assignment of the rows to them, and how well they fit."""

    search: Search
    find_labels: Callable[[], Ints]
    quality: passes.Fit
    n_iter: int

    @property
    def centres(self) -> Floats:
        """(clusters, columns)."""
        return self.search.prototypes

    @property
    def labels(self) -> Ints:
        """Each row's cluster. For rows that are not in an array, this takes a pass."""
        return self.find_labels()

    @property
    def mass(self) -> Floats:
        """The weight of each cluster's rows."""
        return self.quality.mass

    @property
    def inertia(self) -> float:
        """The weighted cost of all rows."""
        return self.quality.cost


def lloyd(rows: Rows, space: Space, centres: Floats, max_iter: int, tol: float) -> KMeansFit:
    """Iterate from `centres` until `converge` stops, and assign the rows to the result."""
    assignment = assignment_of(rows, space, centres)
    n_iter = converge(assignment, max_iter, tol)
    return KMeansFit(assignment.search, *assignment.finish(), n_iter)


def converge(assignment: Assignment, max_iter: int, tol: float) -> int:
    """Move the centres until they settle, and return the number of iterations.

    They have settled when their summed squared shift is at most `tol` times the mean variance of
    the columns, both weighted by the feature weights. Under cosine, both are of directions.
    """
    rows, space = assignment.rows, assignment.space
    weights = space.weights(rows.n_columns)
    variance = assignment.variance() / rows.n_columns

    def shift(moved: Floats) -> float:
        steps = moved - assignment.centres
        return float(np.einsum("ij,ij,j", steps, steps, weights))

    most_filled, repairs = 0, 0
    for n_iter in track(range(1, max_iter + 1), "Moving the centres"):
        moved, filled = assignment.middles()
        settled = shift(moved) <= tol * variance
        if (settled or n_iter == max_iter) and assignment.refresh():
            moved, filled = assignment.middles()
            settled = shift(moved) <= (tol + _ROUNDING) * variance
        if (n_filled := int(np.count_nonzero(filled))) < len(filled):
            repairs = 0 if n_filled > most_filled else repairs + 1
            most_filled = max(most_filled, n_filled)
            if repairs < _REPAIRS and _repair(rows, space, moved, filled):
                settled = False
        assignment.move_to(moved)
        if settled:
            break
    return n_iter


def _repair(rows: Rows, space: Space, centres: Floats, filled: Flags) -> bool:
    """Put the centres that have no rows on the worst-fitted rows. False if every row fits."""
    empty = np.flatnonzero(~filled)
    far = passes.farthest(
        rows, Search(centres[filled] if filled.any() else centres, space), 4 * len(empty)
    ).values
    far = np.where(np.isnan(far), rows.summary.mean, far)
    distinct = np.sort(np.unique(far, axis=0, return_index=True)[1])[: len(empty)]
    points = far[distinct]
    centres[empty[: len(points)]] = space.directions(points) if space.metric == "cosine" else points
    return len(points) > 0
