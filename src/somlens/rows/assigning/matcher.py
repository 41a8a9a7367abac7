"""Following each row's best-matching unit over the epochs of a batch map."""

import numpy as np

from somlens.arrays import Ints
from somlens.rows.assigning.bundles import Bundles
from somlens.rows.interface import Rows
from somlens.rows.local import ArrayRows
from somlens.rows.passes import nearest
from somlens.rows.search import Search

# Bundles repay their making only over this many passes, and their compiling only on this much work.
_LEAST_PASSES, _LEAST_WORK = 6, 250_000_000
# On fewer columns than this, bundles pay only where the map leaves under this share of the variance
# unexplained, which is measured on this many rows.
_COLUMNS_FOR_16_BITS, _MOST_UNEXPLAINED, _PROBE_ROWS = 24, 0.125, 256


class Matcher:
    """Follows each row's unit over the epochs on all rows, for as long as bundles are quicker."""

    def __init__(self, rows: Rows, n_passes: int) -> None:
        self._rows, self._n_passes, self._pays = rows, n_passes, True
        self._bundles: Bundles | None = None
        self._n_searches = 0

    def units(self, search: Search) -> Ints | None:
        """Each row's unit, or None if a plain search is the quicker way to it."""
        if not self._pays or not Bundles.suit(self._rows, search):
            return None
        if self._bundles is None:
            n_passes, self._n_passes = self._n_passes, self._n_passes - 1
            work = self._rows.work(search.effort) * n_passes
            if n_passes < _LEAST_PASSES or work < _LEAST_WORK or not _promising(self._rows, search):
                return None
            self._units = nearest(self._rows, search)
            self._bundles = Bundles(self._rows, search, self._units)
            return self._units
        moved, winners = self._bundles.changes(search)
        self._units[moved], self._n_searches = winners, self._n_searches + 1
        # The first search finds the gaps, so it can skip nothing.
        if self._bundles.cost > 1 and self._n_searches > 1:
            self._bundles, self._pays = None, False
        return self._units


def _promising(rows: ArrayRows, search: Search) -> bool:
    """Whether the rows are wide enough to gain from 16 bits, or near enough to skip many units."""
    if rows.n_columns >= _COLUMNS_FOR_16_BITS or search.space.metric == "cosine":
        return True
    few = rows.values[:: rows.n_rows // _PROBE_ROWS + 1]
    variance = (rows.summary.variance * search.space.weights(rows.n_columns)).sum()
    return bool(np.median(search.costs(few, search.nearest(few))) < _MOST_UNEXPLAINED * variance)
