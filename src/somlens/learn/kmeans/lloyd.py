"""Lloyd's iteration: give each row to its nearest centre, and move each centre to its rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.learn.blanks import filled_by_mean
from somlens.learn.kmeans.assignment import Assigner
from somlens.learn.kmeans.hamerly import assigner_for
from somlens.progress import track
from somlens.rows import passes
from somlens.rows.interface import Rows
from somlens.rows.search import Search, Space

# A squared shift below this share of the variance is only rounding in the sums.
_ROUNDING = 1e-18
# Give up refilling empty clusters after this many tries without progress.
_MOST_TRIES = 4


@dataclass(frozen=True)
class KMeansFit:
    """Centres, a fresh assignment of the rows to them, and how well they fit."""

    search: Search
    find_labels: Callable[[], Ints]
    costs: passes.Inertia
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
        return self.costs.mass

    @property
    def inertia(self) -> float:
        """The weighted cost of all rows."""
        return self.costs.total


def lloyd(rows: Rows, space: Space, centres: Floats, max_iter: int, tol: float) -> KMeansFit:
    """The fit that Lloyd's iteration reaches from `centres`."""
    assigner = assigner_for(rows, space, centres)
    n_iter = _converge(assigner, max_iter, tol)
    return KMeansFit(assigner.search, *assigner.finish(), n_iter)


def _converge(assigner: Assigner, max_iter: int, tol: float) -> int:
    """Return the number of iterations, after moving the centres until they settle.

    They have settled when their summed squared shift is at most `tol` times the mean variance of
    the columns, both weighted by the feature weights. Under cosine, both are of directions.
    """
    rows, space = assigner.rows, assigner.space
    weights = space.weights(rows.n_columns)
    variance = assigner.variance() / rows.n_columns

    def shift(moved: Floats) -> float:
        steps = moved - assigner.centres
        return float(np.einsum("ij,ij,j", steps, steps, weights))

    most_filled, tries = 0, 0
    for n_iter in track(range(1, max_iter + 1), "Moving the centres"):
        moved, filled = assigner.next_centres()
        settled = shift(moved) <= tol * variance
        if (settled or n_iter == max_iter) and assigner.refresh():
            moved, filled = assigner.next_centres()
            settled = shift(moved) <= (tol + _ROUNDING) * variance
        if (n_filled := int(np.count_nonzero(filled))) < len(filled):
            tries = 0 if n_filled > most_filled else tries + 1
            most_filled = max(most_filled, n_filled)
            if tries < _MOST_TRIES and _refill(rows, space, moved, filled):
                settled = False
        assigner.move_to(moved)
        if settled:
            break
    return n_iter


def _refill(rows: Rows, space: Space, centres: Floats, filled: Flags) -> bool:
    """Move the empty centres onto the worst-fitted rows. Return False if every row fits."""
    empty = np.flatnonzero(~filled)
    far = passes.farthest(
        rows, Search(centres[filled] if filled.any() else centres, space), 4 * len(empty)
    ).values
    far = filled_by_mean(far, rows.summary)
    distinct = np.sort(np.unique(far, axis=0, return_index=True)[1])[: len(empty)]
    points = far[distinct]
    centres[empty[: len(points)]] = space.directions(points) if space.metric == "cosine" else points
    return len(points) > 0
