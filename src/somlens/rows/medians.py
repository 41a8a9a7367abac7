"""Each cluster's per-column median: its middle under the Manhattan metric."""

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.dense import gather_columns
from somlens.rows.memory import ArrayRows
from somlens.rows.threads import run_all

_THREADED_CELLS = 200_000  # below this, threads cost more than they gain


def select_medians(rows: ArrayRows, labels: Ints, centres: Floats) -> Floats:
    """The medians of rows in memory. A centre keeps its value where nothing was observed."""
    if rows.weights is not None:
        labels = np.where(rows.weights > 0, labels, -1)
    # NumPy sorts 16-bit keys by radix, in linear time.
    keys = labels.astype(np.int16) if len(centres) < 2**15 else labels
    order = np.argsort(keys, kind="stable")
    edges = np.bincount(labels + 1, minlength=len(centres) + 1).cumsum()
    plain = rows.weights is None and not rows.summary.has_blanks

    def medians_of(cluster: int) -> Floats:
        members = order[edges[cluster] : edges[cluster + 1]]
        if not len(members):
            return centres[cluster]  # type: ignore[no-any-return]
        columns = np.empty((rows.n_columns, len(members)), rows.values.dtype)
        gather_columns(rows.values, members, columns)
        if plain:
            return _plain_medians(columns)
        found = _weighted_medians(columns, None if rows.weights is None else rows.weights[members])
        return np.where(np.isnan(found), centres[cluster], found)

    n_jobs = rows.n_jobs if rows.values.size > _THREADED_CELLS else 1
    return np.array(run_all(medians_of, range(len(centres)), n_jobs), np.float64)


def _plain_medians(columns: Floats) -> Floats:
    half = columns.shape[1] // 2
    columns.partition(half, axis=1)
    upper = columns[:, half].astype(np.float64)
    return upper if columns.shape[1] % 2 else (columns[:, :half].max(axis=1) + upper) / 2


def _weighted_medians(columns: Floats, weights: Floats | None) -> Floats:
    """As if each row were repeated by its weight: at exactly half, the midpoint of two values."""
    each = np.arange(len(columns))
    if weights is None:
        columns.sort(axis=1)
        observed = (columns == columns).sum(axis=1)
        lower, upper = columns[each, (observed - 1) // 2], columns[each, observed // 2]
    else:
        order = columns.argsort(axis=1)
        columns = np.take_along_axis(columns, order, axis=1)
        below = np.where(columns == columns, weights[order], 0).cumsum(axis=1)
        half = below[:, -1:] / 2
        lower = columns[each, (below >= half).argmax(axis=1)]
        upper = columns[each, (below > half).argmax(axis=1)]
    medians: Floats = (lower.astype(np.float64) + upper) / 2
    return medians
