"""Filling a sample's blanks by chance, so that the filled rows are spread as the complete ones are.

A best guess would put all rows that lack a column on one sheet, which then looks like a cluster.
"""

import numpy as np

from somlens.arrays import Floats
from somlens.kernels.dense import product
from somlens.learn.kmeans.stages import rough_labels
from somlens.learn.mixture import posterior
from somlens.learn.sampling import ROWS_TO_SETTLE
from somlens.rows.local import ArrayRows
from somlens.rows.search import Space

# The mixture is fitted in this many rounds.
_ROUNDS = 10


def filled_by_draws(
    rows: ArrayRows, space: Space, rounding: Floats, rng: np.random.Generator
) -> Floats:
    """The rows' values, with each blank drawn from its distribution given the row's other cells.

    That comes from a mixture of many small Gaussians with one diagonal covariance, fitted by EM
    with the blanks left out of the likelihood. `rounding` is the least variance of each column.
    """
    known, summary = ~np.isnan(rows.values), rows.summary
    weights = np.ones(rows.n_rows) if rows.weights is None else rows.weights
    cells, seen = np.where(known, rows.values - summary.mean, 0), known.astype(np.float64)
    squares, totals = product(weights[None], cells**2)[0], product(weights[None], seen)[0]
    count = int(seen[:, summary.variance > 0].mean() * rows.n_rows / ROWS_TO_SETTLE) + 1
    labels = rough_labels(rows, space, count, rng)
    memberships: Floats = (labels == np.unique(labels)[:, None]).astype(np.float64)
    # Columns without blanks are seen alike, so one column of ones stands for them all.
    holed = ~known.all(axis=0)
    pattern = np.where(holed, holed.cumsum(), 0)
    both = np.c_[cells, np.ones(rows.n_rows), seen[:, holed]]
    weighted, by_column = both * weights[:, None], np.ascontiguousarray(both.T)
    for _ in range(_ROUNDS):
        sums, masses = np.split(product(memberships, weighted), [rows.n_columns], axis=1)
        counts = masses[:, pattern]
        # A mean that sees less than one cell is made up with the column's.
        means = sums / np.maximum(counts, 1)
        errors = squares - (means * (2 * sums - means * counts)).sum(axis=0)
        variances = np.maximum(errors, 0) / np.maximum(totals - len(means), 1)
        pulls = means / (variances + rounding + 1e-6 * summary.variance + np.finfo(float).tiny)
        offsets = -pulls * means / 2
        constants = np.log(masses[:, 0]) + offsets[:, ~holed].sum(axis=1)
        memberships = posterior(product(np.c_[pulls, constants, offsets[:, holed]], by_column))
    drawn = (memberships.cumsum(axis=0)[:-1] < rng.random(rows.n_rows)).sum(axis=0)
    return np.where(known, rows.values, rng.normal(summary.mean + means[drawn], np.sqrt(variances)))
