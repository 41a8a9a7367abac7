"""How one column's values are spread within each cluster: what profiles and rules are read from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.columns.cuts import round_cuts
from somlens.explain.sample import Sample, quantiles, weigh
from somlens.wording import Condition, figure_within

BINS = 50  # a threshold lands within 2% of the rows of its best place, at a round number
FEWEST_ROWS = 3  # of a level or a cluster: to describe fewer would spell out particular rows
FEW_VALUES = 4  # a median of no more values than this is too coarse to tell clusters apart
MARKS = (0.02, 0.25, 0.5, 0.75, 0.98, 0, 1)


@dataclass(frozen=True, eq=False)
class Binned:
    """A column of the sample, cut into bins. Each of `points` ends or names one bin.

    The bin after theirs holds the highest numbers or the rare levels, and the next the blanks.
    """

    name: str
    points: Sequence[float] | Sequence[str]
    codes: Ints
    sample: Sample
    marks: Floats | None
    """For numbers, the quantiles at `MARKS`: a line for each cluster, then one for everyone."""

    @cached_property
    def mass(self) -> Floats:
        """Shape (clusters, bins), without the blanks."""
        width = len(self.points) + 2
        cells = self.sample.clusters * width + self.codes
        counts = weigh(cells, self.sample.weights, len(self.sample.sizes) * width)
        return counts.reshape(-1, width)[:, :-1]

    def meeting(self, mass: Floats) -> Floats:
        """From the mass in each bin (the last axis), the mass that meets each condition."""
        return (mass if self.marks is None else np.cumsum(mass, axis=-1))[..., :-1]

    def shares(self, mass: Floats) -> Floats:
        """The share that meets each condition; NaN where there are only blanks."""
        total = mass.sum(axis=-1, keepdims=True)
        return self.meeting(mass) / np.where(total > 0, total, np.nan)

    @cached_property
    def inside(self) -> Floats:
        """Shape (clusters, conditions)."""
        return self.shares(self.mass)

    @cached_property
    def overall(self) -> Floats:
        return self.shares(self.mass.sum(axis=0))

    @cached_property
    def gaps(self) -> Floats:
        """How much more often each cluster meets each condition than the other clusters do."""
        return np.nan_to_num(self.inside - self.shares(self.mass.sum(axis=0) - self.mass))

    @cached_property
    def digits(self) -> Ints:
        """The significant digits of each cut; 0 for a level."""
        texts = ["" if isinstance(p, str) else f"{abs(p):.14e}"[:16] for p in self.points]
        return np.array([len(text.replace(".", "").rstrip("0")) for text in texts])

    @property
    def is_amount(self) -> bool:
        """Whether medians describe it. A flag or a count up to 3 is better told in per cent."""
        return self.marks is not None and len(self.points) >= FEW_VALUES

    def condition(self, at: int, negated: bool = False) -> Condition:
        """The condition at one of `points`, or the one that all other rows but the blanks meet."""
        if self.marks is None:
            return Condition(self.name, "≠" if negated else "=", self.points[at])
        least, greatest = self.marks[-1, -2:].tolist()  # "= 0" reads better than "≤ 0"
        if not negated and (self.points[at] == least or not (self.is_amount or at)):
            return Condition(self.name, "=", least)
        if negated and not self.is_amount and at == len(self.points) - 1:
            return Condition(self.name, "=", greatest)
        return Condition(self.name, ">" if negated else "≤", self.points[at])

    def text(self, value: float) -> str:
        """A number with as many digits as the column's spread calls for."""
        assert self.marks is not None
        low, high = self.marks[-1, [1, 3]].tolist()
        return figure_within(value, high - low)


def bin_numbers(name: str, sample: Sample) -> Binned:
    """Cut at round numbers near evenly spaced ranks, and in the gaps between clusters."""
    values = np.where(np.isfinite(sample.values[name]), sample.values[name], np.nan)
    groups = [*sample.members, np.arange(len(values))]
    marks = np.array([quantiles(values[g], sample.weights[g], MARKS) for g in groups])
    cuts = round_cuts(values, BINS, keep_apart=marks[:BINS, -2:])
    codes = np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values))
    return Binned(name, cuts, codes, sample, marks)


def bin_levels(name: str, levels: tuple[str, ...], sample: Sample) -> Binned:
    """Give a bin to each of the commonest levels."""
    values = sample.values[name]
    counts = np.bincount(values[values >= 0], minlength=len(levels))
    common = np.argsort(-counts, kind="stable")[:BINS]
    common = common[counts[common] >= FEWEST_ROWS]
    bins = np.full(len(levels) + 2, len(common))  # the codes -2 (unseen) and -1 index its end
    bins[common], bins[-1] = np.arange(len(common)), len(common) + 1
    return Binned(name, [levels[at] for at in common], bins[values], sample, None)
