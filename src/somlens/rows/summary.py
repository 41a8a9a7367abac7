"""Each column's weighted mean, variance and range, block by block."""

from dataclasses import dataclass

import numpy as np

from somlens.arrays import Floats
from somlens.kernels.sums import MOMENTS, add_moments, padded
from somlens.rows.block import Block


@dataclass(frozen=True)
class Summary:
    """Statistics of the observed cells of each column. Rows of weight 0 count for nothing."""

    mass: Floats
    mean: Floats
    variance: Floats
    low: Floats
    high: Floats
    has_blanks: bool

    @property
    def has_infinity(self) -> bool:
        """Whether a cell is infinite."""
        return bool(self.high.max() == np.inf or self.low.min() == -np.inf)


def summarise(block: Block) -> Summary:
    """The summary of one block. A column with no observed cell has mean and variance 0."""
    values, n_columns = block.values, block.values.shape[1]
    moments = np.zeros((MOMENTS, padded(n_columns)))
    moments[-2], moments[-1] = np.inf, -np.inf
    has_blanks = add_moments(values, block.kernel_weights, moments)
    mass, mean, variance, low, high = moments[1:, :n_columns]
    return Summary(mass, mean, variance, low, high, has_blanks)


def merge_summaries(a: Summary, b: Summary) -> Summary:
    """The summary of two blocks together."""
    mass = a.mass + b.mass
    share = b.mass / np.where(mass > 0, mass, 1)
    with np.errstate(over="ignore", invalid="ignore"):  # callers judge extremes by the range
        step = b.mean - a.mean
        mean = a.mean + step * share
        variance = (a.variance + step * share * step) * (1 - share) + b.variance * share
    low, high = np.minimum(a.low, b.low), np.maximum(a.high, b.high)
    return Summary(mass, mean, variance, low, high, a.has_blanks or b.has_blanks)
