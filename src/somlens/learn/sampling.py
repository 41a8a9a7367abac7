"""Bounded samples of rows."""

import operator

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.rows import passes
from somlens.rows.interface import Block, Rows
from somlens.rows.memory import ArrayRows
from somlens.rows.search import Search

_FAR_SHARE = 16  # a covering sample gives one place in this many to the farthest rows


def sample(rows: Rows, size: int, rng: np.random.Generator) -> ArrayRows:
    """About `size` rows that stand for all, in their order; all of them if there are no more.

    The draws are spread evenly from the first row to the last, so sorted input does no harm.
    Weighted rows are drawn in proportion to their weight, and keep the total weight.
    """
    if size >= rows.n_rows:
        resident = isinstance(rows, ArrayRows) and rows.resident
        return rows if resident else rows.take(np.arange(rows.n_rows))  # type: ignore[return-value]
    numbers, weights = _draw(rows, size, rng)
    taken = rows.take(numbers)
    return ArrayRows(taken.values, weights, rows.n_jobs) if rows.weighted else taken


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


def _draw(rows: Rows, size: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Ascending row numbers, one from each of `size` equal stretches, and what each stands for."""
    if not rows.weighted:
        edges = np.arange(size + 1) * rows.n_rows // size
        numbers = edges[:-1] + (rng.random(size) * np.diff(edges)).astype(np.int64)
        return numbers, np.full(size, rows.n_rows / size)
    stretch, seed = float(rows.summary.mass.max()) / size, int(rng.integers(2**63))

    def in_block(block: Block) -> list[tuple[Ints, Ints]]:
        ends = block.kernel_weights.cumsum() / stretch
        jitter = np.random.default_rng([seed, block.start]).random(int(ends[-1]) + 1)
        marks = np.arange(len(jitter)) + jitter
        hit, times = np.unique(
            ends.searchsorted(marks[marks < ends[-1]], "right"), return_counts=True
        )
        return [(block.start + hit, times)]

    numbers, times = map(np.concatenate, zip(*rows.reduce(in_block, operator.add), strict=True))
    return numbers, times * stretch
