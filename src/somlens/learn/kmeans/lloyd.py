"""Lloyd's iteration: give each row to its nearest centre, and move each centre to its rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from somlens.arrays import ROUNDING, Flags, Floats, Ints
from somlens.learn.blanks import filled_by_prototype
from somlens.progress import track
from somlens.rows import passes
from somlens.rows.assigning.assigner import Assigner
from somlens.rows.interface import Rows
from somlens.rows.search import Search, Space

# Give up refilling empty clusters after this many tries without progress.
_MOST_TRIES = 4
# With fewer rows, iterations are too few and too quick for momentum to save time.
_MOMENTUM_ROWS = 8192
# This share needs about a third of the plain iterations. More than this overshoots.
_MOMENTUM = 0.7
# From this many clusters on, each has to do with few of the others. So they can be seeded region
# by region, and their gains even out, where those of fewer come in bursts.
MANY_CLUSTERS = 256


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


def lloyd(assigner: Assigner, max_iter: int, tol: float, plain: bool) -> KMeansFit:
    """The fit that Lloyd's iteration reaches from the assigner's centres.

    Unless it must be `plain`, it has momentum wherever the rows are many and the sums suffice.
    """
    rows = assigner.rows
    plain |= rows.n_rows < _MOMENTUM_ROWS or rows.summary.has_blanks
    momentum = None if plain or assigner.space.metric == "manhattan" else _Momentum(assigner, tol)
    n_iter = _converge(assigner, max_iter, tol, momentum)
    return KMeansFit(assigner.search, *assigner.finish(), n_iter)


class _Momentum:
    """Moves each centre past its mean, by a share of that mean's last step (Nesterov, 1983).

    A move that raises the inertia is taken back, so the inertia still falls at every iteration.
    """

    def __init__(self, assigner: Assigner, tol: float) -> None:
        self._assigner = assigner
        self._least_gain = tol * min(len(assigner.centres) / MANY_CLUSTERS, 1)
        self._means: Floats | None = None
        mass = assigner.rows.summary.mass.max()
        whole = mass if assigner.space.metric == "cosine" else mass * assigner.variance
        # The inertia is found from the sums, so its rounding follows the rows' whole spread.
        self._rounding = ROUNDING * float(whole)
        self._look()

    def has_stalled(self) -> bool:
        """Whether the next iteration would gain too little."""
        return self._gain < self._least_gain * (self._inertia - self._rounding)

    def move(self, means: Floats) -> None:
        """Move the centres past these means, or if that does not pay, to them."""
        assigner, before, last, self._means = self._assigner, self._inertia, self._means, means
        if last is not None:
            ahead = means - last
            ahead *= _MOMENTUM
            ahead += means
            cosine = assigner.space.metric == "cosine"
            assigner.move_to(assigner.space.directions(ahead) if cosine else ahead)
            self._look()
            if self._inertia < before - self._rounding:
                return
            self._means = None
        assigner.move_to(means)
        self._look()

    def _look(self) -> None:
        self.next = self._assigner.next_step()
        self._inertia, self._gain = self._assigner.inertia_and_gain(self.next)


def _converge(assigner: Assigner, max_iter: int, tol: float, momentum: _Momentum | None) -> int:
    """Return the number of iterations, after moving the centres until they settle.

    They have settled when their summed squared shift is at most `tol` times the mean variance of
    the columns, both weighted by the feature weights. Under cosine, both are of directions.
    """
    rows, space = assigner.rows, assigner.space
    variance = assigner.variance / rows.n_columns
    n_iter, most_filled, tries = 0, 0, 0
    for _ in track(range(max_iter), "Moving the centres"):
        n_iter += 1 if momentum else 1 + assigner.coast(max_iter - n_iter - 1, tol * variance)
        moved, filled, shift, *_ = momentum.next if momentum else assigner.next_step()
        stalled = momentum is not None and momentum.has_stalled()
        settled = stalled or shift <= tol * variance
        if (settled or n_iter == max_iter) and assigner.refresh():
            moved, filled, shift, *_ = assigner.next_step()
            settled = stalled or shift <= (tol + ROUNDING**2) * variance
        if (n_filled := int(np.count_nonzero(filled))) < len(filled):
            tries = 0 if n_filled > most_filled else tries + 1
            most_filled = max(most_filled, n_filled)
            if tries < _MOST_TRIES and _refill(rows, space, moved, filled):
                settled = False
        if settled:
            assigner.move_to(moved)
            break
        (momentum.move if momentum else assigner.move_to)(moved)
        if n_iter == max_iter:
            break
    return n_iter


def _refill(rows: Rows, space: Space, centres: Floats, filled: Flags) -> bool:
    """Move the empty centres onto the worst-fitted rows. Return False if every row fits."""
    empty = np.flatnonzero(~filled)
    search = Search(centres[filled] if filled.any() else centres, space)
    far = passes.farthest(rows, search, 4 * len(empty)).values
    far = filled_by_prototype(far, search.prototypes, search.nearest(far))
    distinct = np.sort(np.unique(far, axis=0, return_index=True)[1])[: len(empty)]
    points = far[distinct]
    centres[empty[: len(points)]] = space.directions(points) if space.metric == "cosine" else points
    return len(points) > 0
