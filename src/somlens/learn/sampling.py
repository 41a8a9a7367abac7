"""Bounded samples of rows."""

import operator

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.dense import product
from somlens.rows import passes
from somlens.rows.interface import Block, Rows
from somlens.rows.local import ArrayRows, is_resident
from somlens.rows.search import Search, Space

# This many rows give a rough picture of any table, and fewer would save no time.
LEAST_SAMPLE = 2048
# The first number of rows for each prototype is enough to place it roughly, and the second to
# know its mean.
ROWS_TO_PLACE, ROWS_TO_SETTLE = 8, 32
# This bounds the memory that a sample takes.
MOST_SAMPLE_CELLS = 32_000_000
# Normal rows never lie this many standard deviations from their mean.
_LONG_TAIL = 8
# A covering sample gives one place in this many to the farthest rows.
_FAR_SHARE = 16
# Sorting this many cells takes about as long as seeking clusters on a sample.
MOST_SORTED_CELLS = 2_000_000


def sample(
    rows: Rows, size: int, rng: np.random.Generator, tails: Space | None = None
) -> ArrayRows:
    """About `size` rows that stand for all, in their order; all of them if there are no more.

    The draws cover the rows from first to last, so sorted input does no harm. Heavy rows are
    drawn more often and, if the rows have long tails in the space `tails`, so are far ones. The
    sample is then weighted by what each row stands for.
    """
    if size >= rows.n_rows:
        return rows if is_resident(rows) else rows.take(np.arange(rows.n_rows))
    spread = _long_tailed_spread(rows, tails) if tails else None
    numbers, weights = _draw(rows, size, rng, spread)
    taken = rows.take(numbers)
    return ArrayRows(taken.values, weights, rows.n_jobs) if rows.weighted or spread else taken


def covering_sample(rows: Rows, size: int, search: Search, rng: np.random.Generator) -> ArrayRows:
    """A sample that also holds the rows farthest from the prototypes, so small clusters stay.

    Each row is weighted by what it stands for, which for a far row is only itself.
    """
    if size >= rows.n_rows:
        return sample(rows, size, rng)
    far = passes.farthest(rows, search, max(size // _FAR_SHARE, 1))
    numbers, weights = _draw(rows, size - len(far.numbers), rng)
    others = ~np.isin(numbers, far.numbers)
    values = np.concatenate([rows.take(numbers[others]).values, far.values])
    return ArrayRows(values, np.concatenate([weights[others], far.weights]), rows.n_jobs)


def in_order(rows: Rows, space: Space) -> Rows:
    """The rows in an order set by their values, so that samples of them ignore the table's order.

    A table too large to sort quickly stays as it is.
    """
    if rows.n_rows * rows.n_columns > MOST_SORTED_CELLS:
        return rows
    held = rows if is_resident(rows) else rows.take(np.arange(rows.n_rows))
    keys = sort_keys(held.values[:, space.weights(rows.n_columns) > 0])
    return held.take(keys.argsort() if held.weights is None else np.lexsort((held.weights, keys)))


def sort_keys(values: Floats) -> Floats:
    """A number for each row, which only equal rows share: its length along a fixed direction."""
    direction = np.random.default_rng(0).normal(size=(1, values.shape[1]))
    keys: Floats = product(direction, np.nan_to_num(values.T, nan=-np.e))[0]
    return keys


def as_counts(weights: Floats) -> Floats:
    """Weights scaled to sum to Kish's effective number of rows, whatever their scale.

    >>> as_counts(np.array([5.0, 5.0, 5.0])).tolist()
    [1.0, 1.0, 1.0]
    """
    shares = weights / weights.max()
    counts: Floats = shares * (shares.sum() / np.square(shares).sum())
    return counts


def _long_tailed_spread(rows: Rows, space: Space) -> Search | None:
    """A search whose cost is a row's squared z-score, or None if no row lies far out."""
    summary, weights = rows.summary, space.weights(rows.n_columns)
    variance = (summary.variance * weights).sum()
    reach = np.maximum(summary.high - summary.mean, summary.mean - summary.low).clip(0)
    if space.metric == "cosine" or not (reach**2 * weights).max() > _LONG_TAIL**2 * variance > 0:
        return None
    return Search(summary.mean[None], Space("euclidean", weights / variance))


def _draw(
    rows: Rows, size: int, rng: np.random.Generator, spread: Search | None = None
) -> tuple[Ints, Floats]:
    """Ascending row numbers, and the weight that each stands for.

    Equal rows get stratified sampling. Others get Poisson sampling with Horvitz-Thompson weights.
    """
    if not rows.weighted and not spread:
        edges = np.arange(size + 1) * rows.n_rows // size
        numbers = edges[:-1] + (rng.random(size) * np.diff(edges)).astype(np.int64)
        return numbers, np.full(size, rows.n_rows / size)
    n_rows, mass, seed = rows.n_rows, float(rows.summary.mass.max()), int(rng.integers(2**63))

    def in_block(block: Block) -> list[tuple[Ints, Floats]]:
        # The draws are shared between count, weight and spread, so none can starve the others.
        weights = np.ones(len(block.values)) if block.weights is None else block.weights
        shares = [(weights > 0) / n_rows, weights / mass]
        if spread:
            shares.append(
                passes.block_inertia(block, np.zeros(len(weights), np.int32), spread)[1] / mass
            )
        odds = np.fmin(np.add.reduce(shares) * (size / len(shares)), 1)
        hit = np.flatnonzero(np.random.default_rng([seed, block.start]).random(len(odds)) < odds)
        return [(block.start + hit, weights[hit] / odds[hit])]

    numbers, weights = map(
        np.concatenate, zip(*rows.reduce(in_block, operator.add, 3), strict=True)
    )
    return numbers, weights
