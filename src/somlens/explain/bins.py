"""A column of the sample cut into bins, and each cluster's weight in each bin.

Traits, rules and contrasts are all read from these tables. A condition is "at most this cut" for
an ordered column, and "at this level" for an unordered one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.columns.kinds import Kind, Options, Ordinal
from somlens.columns.numbers import round_cuts
from somlens.columns.plan import Column, Plan
from somlens.explain.observations import StratifiedSample
from somlens.explain.phrases import Noun, nouns_for, without_symbol
from somlens.learn.agreement import crosstab
from somlens.rows.quantiles import quantiles
from somlens.wording import Condition, figure, figure_within, shortened

# With this many bins, a threshold lands within 2% of the rows of its best place.
BINS = 50
# To describe a level or a cluster of fewer rows would spell out particular rows.
FEWEST_ROWS = 3
# A median of no more distinct values than this is too coarse to tell clusters apart.
FEW_VALUES = 4
# A column says nothing of rows that fill it under this share as often as everyone does.
LEAST_FILLED = 0.25
# Axes end within this many interquartile ranges of the middle half, whatever a wild cell does.
FENCE = 6
# Of a wider table, only this many columns are binned: those on which some cluster stands out most.
MOST_COLUMNS = 400


class Percentiles(NamedTuple):
    """The points of a distribution that the findings use."""

    p2: float
    p25: float
    median: float
    p75: float
    p98: float
    least: float
    greatest: float

    @property
    def iqr(self) -> float:
        """The interquartile range: the width of the middle half."""
        return self.p75 - self.p25


_YES, _NO = {"yes", "y", "true", "t", "1"}, {"no", "n", "false", "f", "0"}
_SHARES = (0.02, 0.25, 0.5, 0.75, 0.98, 0, 1)


@dataclass(frozen=True, eq=False)
class Binned:
    """What ordered and unordered columns share.

    Each of `points` is the cut that ends a bin, or the level that names it. One more bin holds the
    highest numbers or the rare levels.
    """

    name: str
    points: Sequence[float] | Sequence[str]
    codes: Ints
    """Each row's bin, or -1 for a blank."""
    sample: StratifiedSample
    noun: Noun

    def meeting(self, mass: Floats) -> Floats:
        """The mass that meets each condition, from the mass in each bin along the last axis."""
        raise NotImplementedError

    def rows_meeting(self, at: int) -> Flags:
        """The rows that meet the condition at one of `points`."""
        raise NotImplementedError

    def condition(self, at: int, negated: bool = False) -> Condition:
        """The condition at one of `points`, or the one that all other rows but the blanks meet."""
        raise NotImplementedError

    def plain(self, condition: Condition) -> str:
        """What the rows that meet one of its conditions have, in plain words."""
        raise NotImplementedError

    @property
    def strengths(self) -> Floats:
        """For each cluster, the most that a level or a range is commoner there than elsewhere."""
        raise NotImplementedError

    @property
    def digits(self) -> Ints:
        """The significant digits that a reader must take in for each condition."""
        return np.zeros(len(self.points), int)

    @property
    def n_bins(self) -> int:
        return len(self.points) + 1

    @cached_property
    def mass(self) -> Floats:
        """The rows' summed weight, shape (clusters, bins). Blanks are left out."""
        shape = len(self.sample.sizes), self.n_bins
        return crosstab(self.sample.clusters, self.codes, shape, self.sample.weights)[:-1, :-1]

    @cached_property
    def n_filled(self) -> Ints:
        """The sample's cells in each cluster that are not blank."""
        return np.bincount(self.sample.clusters[self.codes >= 0], minlength=len(self.sample.sizes))

    @cached_property
    def is_filled(self) -> Flags:
        """For each cluster, then for all the others, whether the cells can speak for the rows."""
        filled, mass = self.mass.sum(axis=1), self.sample.mass
        least = LEAST_FILLED * filled.sum() / mass.sum()
        return np.array(
            [filled > least * mass, filled.sum() - filled > least * (mass.sum() - mass)]
        )

    @cached_property
    def is_told(self) -> Flags:
        """The clusters whose figures may be shown: they neither mislead nor spell out a row."""
        return np.asarray(self.is_filled[0] & (self.n_filled >= FEWEST_ROWS))

    @cached_property
    def inside(self) -> Floats:
        """The share of each cluster that meets each condition, shape (clusters, conditions)."""
        return self._shares(self.mass)

    @cached_property
    def overall(self) -> Floats:
        """The share of all rows that meets each condition."""
        return self._shares(self.mass.sum(axis=0))

    @cached_property
    def differences(self) -> Floats:
        """`inside`, less the same share among the other clusters' rows; 0 if cells are too few."""
        differences = self.inside - self._shares(self.mass.sum(axis=0) - self.mass)
        return np.asarray(np.nan_to_num(differences) * np.logical_and(*self.is_filled)[:, None])

    def _shares(self, mass: Floats) -> Floats:
        total = mass.sum(axis=-1, keepdims=True)
        return self.meeting(mass) / np.where(total > 0, total, np.nan)


@dataclass(frozen=True, eq=False)
class OrderedBins(Binned):
    """Numbers, cut at round values near evenly spaced ranks and in the gaps between clusters."""

    values: Floats
    by_cluster: tuple[Percentiles, ...]
    everyone: Percentiles
    kind: Kind

    @classmethod
    def of(
        cls, column: Column, noun: Noun, sample: StratifiedSample, values: Floats, points: Floats
    ) -> "OrderedBins":
        """The bins of `values`, whose percentiles in each cluster and in everyone are `points`."""
        *by_cluster, everyone = percentiles = list(map(Percentiles._make, points.tolist()))
        if (fence := FENCE * everyone.iqr) > 0:
            low, high = everyone.p25 - fence, everyone.p75 + fence
            everyone = everyone._replace(p2=max(everyone.p2, low), p98=min(everyone.p98, high))
        ends = np.array([(own.least, own.greatest) for own in percentiles[:BINS]])
        cuts = round_cuts(values, BINS, keep_apart=ends)
        codes = np.where(np.isnan(values), -1, np.searchsorted(cuts, values))
        return cls(
            column.name, cuts, codes, sample, noun, values, tuple(by_cluster), everyone, column.kind
        )

    @property
    def is_amount(self) -> bool:
        """Whether medians describe it. A flag or a count up to 3 is better told in per cent."""
        return self.n_bins > FEW_VALUES

    def text(self, value: float) -> str:
        """`value` with as many digits as the column's spread calls for."""
        return self.kind.text(value) or figure_within(value, self.everyone.iqr)

    def extent(self, is_high: bool, is_mild: bool = False) -> str:
        """The noun with a word for being high or low, as in "few visits" or "longer calls"."""
        if self.kind.comparatives == Kind.comparatives:
            return "fairly " * is_mild + self.noun.extent(is_high)
        return "somewhat " * is_mild + f"{self.kind.comparatives[not is_high]} {self.noun.words}"

    def meeting(self, mass: Floats) -> Floats:
        return np.cumsum(mass, axis=-1)[..., :-1]

    def rows_meeting(self, at: int) -> Flags:
        return (self.codes >= 0) & (self.codes <= at)

    def condition(self, at: int, negated: bool = False) -> Condition:
        # Where only one value meets it, "= 0" reads better than "≤ 0".
        least, greatest = self.everyone.least, self.everyone.greatest
        if not negated and (self.points[at] == least or (at == 0 and not self.is_amount)):
            return self._condition("=", least)
        if negated and at == len(self.points) - 1 and not self.is_amount:
            return self._condition("=", greatest)
        return self._condition(">" if negated else "≤", float(self.points[at]))

    def _condition(self, operator: Literal["≤", ">", "≥", "="], value: float) -> Condition:
        return Condition(self.name, operator, value, self.kind.text(value))

    def plain(self, condition: Condition) -> str:
        noun, value = self.noun.words, float(condition.value)
        if value == 0 == self.everyone.least:
            return noun if condition.operator == ">" else f"no {noun}"
        if (self.everyone.least, value, self.n_bins) == (0, 1, 2):
            return noun
        words = {"≤": "up to", ">": "over"}.get(condition.operator, "of")
        return f"{noun} {words} {condition.text or figure(value, 15)}"

    @property
    def strengths(self) -> Floats:
        """Kuiper's statistic, which finds a cluster in the middle as well as one at an end."""
        highest = self.differences.max(axis=1, initial=0)
        return np.asarray(highest - self.differences.min(axis=1, initial=0))

    @cached_property
    def digits(self) -> Ints:
        mantissas = [f"{cut:.14e}".partition("e")[0] for cut in self.points]
        return np.array([len(text.replace(".", "").strip("-0")) for text in mantissas])


class ScaleBins(OrderedBins):
    """The points of an ordered scale, which is told by its mean and its top two answers."""

    kind: Ordinal

    @property
    def top_two(self) -> Condition:
        return self._condition("≥", self.kind.points[-2:][0])

    @cached_property
    def means(self) -> Floats:
        """The mean point of each cluster, and last of everyone."""
        return self._averages(self.values)

    @cached_property
    def top_shares(self) -> Floats:
        """The share in the top two answers of each cluster, and last of everyone."""
        return self._averages(1.0 * (self.values >= float(self.top_two.value)))

    def plain(self, condition: Condition) -> str:
        ending = {"≥": " or higher", "≤": " or lower"}.get(condition.operator, "")
        return f"{self.noun.words} {'above ' * (condition.operator == '>')}{condition.text}{ending}"

    def _averages(self, values: Floats) -> Floats:
        amounts = np.where(self.codes >= 0, values * self.sample.weights, 0)
        sums = np.bincount(self.sample.clusters, amounts, len(self.mass))
        mass = np.append(self.mass.sum(axis=1), self.mass.sum())
        return np.asarray(np.append(sums, sums.sum()) / np.where(mass > 0, mass, np.nan))


class UnorderedBins(Binned):
    """Levels, with a bin for each of the commonest."""

    @classmethod
    def of(cls, column: Column, noun: Noun, sample: StratifiedSample) -> "UnorderedBins":
        name, levels, values = column.name, column.kind.levels, sample.values[column.name]
        counts = np.bincount(values[values >= 0], minlength=len(levels))
        common = np.argsort(-counts, kind="stable")[:BINS]
        common = common[counts[common] >= FEWEST_ROWS]
        # Of yes and no, a reader expects to hear of yes.
        common = common[
            np.argsort([levels[at].lower() not in _YES for at in common], kind="stable")
        ]
        # Two more places serve the codes -2, an unseen level, and -1, a blank.
        bins = np.full(len(levels) + 2, len(common))
        bins[common], bins[-1] = np.arange(len(common)), -1
        return cls(name, [levels[at] for at in common], bins[values], sample, noun)

    def meeting(self, mass: Floats) -> Floats:
        return mass[..., :-1]

    def rows_meeting(self, at: int) -> Flags:
        return np.asarray(self.codes == at)

    def condition(self, at: int, negated: bool = False) -> Condition:
        return Condition(self.name, "≠" if negated else "=", self.points[at])

    def plain(self, condition: Condition) -> str:
        noun, level = self.noun.words, str(condition.value)
        if {str(own).lower() for own in self.points} <= _YES | _NO:
            return noun if level.lower() in _YES else f"“{level}” to {noun}"
        return f"{noun} {shortened(without_symbol(level))}"

    @property
    def strengths(self) -> Floats:
        return np.asarray(np.abs(self.differences).max(axis=1, initial=0))


def bin_columns(plan: Plan, sample: StratifiedSample) -> tuple[list[Binned], list[Binned]]:
    """The bins of the fitted columns, and of the described ones, that the sample holds."""
    fitted, described = (
        [column for column in columns if column.name in sample.values][:MOST_COLUMNS]
        for columns in (_most_telling(plan, sample), plan.described)
    )
    nouns = nouns_for(column.name for column in fitted + described)
    numbers = _numbers(
        [c.name for c in fitted + described if isinstance(c.kind, Ordinal) or not c.kind.levels],
        sample,
    )

    def binned(column: Column) -> list[Binned]:
        name, kind, noun = column.name, column.kind, nouns[column.name]
        if isinstance(kind, Options):
            # A column of lists is one two-way column for each option: listed, or not.
            return [
                UnorderedBins(name, [option], 1 - kind.lists(sample.values[name], at), sample, noun)
                for at, option in enumerate(kind.levels)
            ]
        if name in numbers:
            bins = ScaleBins if isinstance(kind, Ordinal) else OrderedBins
            return [bins.of(column, noun, sample, *numbers[name])]
        return [UnorderedBins.of(column, noun, sample)]

    return [*chain(*map(binned, fitted))], [*chain(*map(binned, described))]


def _numbers(names: list[str], sample: StratifiedSample) -> dict[str, tuple[Floats, Floats]]:
    """Each column's finite values, and its percentiles in each cluster and last in everyone."""
    stack = np.reshape([sample.values[name] for name in names], (len(names), len(sample.clusters)))
    stack = np.where(np.isfinite(stack), stack, np.nan)
    found = []
    for rows in *sample.members, np.arange(stack.shape[1]):
        weights = sample.weights[rows]
        is_even = (weights == weights[:1]).all()  # Without weights, sorting is much quicker.
        found.append(quantiles(stack[:, rows], None if is_even else weights, _SHARES))
    return dict(zip(names, zip(stack, np.stack(found, axis=1), strict=True), strict=True))


def _most_telling(plan: Plan, sample: StratifiedSample) -> Sequence[Column]:
    """The fitted columns. Of very many, the clusters pick in turn those where they lie farthest."""
    if len(plan.fitted) <= MOST_COLUMNS:
        return plan.fitted
    known, filled = ~np.isnan(sample.features), np.nan_to_num(sample.features)
    mean = filled.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
    spread = np.sqrt(np.maximum(plan.variances, 1e-12))
    turns = np.full(len(plan.fitted), np.inf)
    for rows in filter(len, sample.members):
        shifts = np.abs(filled[rows].sum(axis=0) - mean * known[rows].sum(axis=0)) / spread
        np.minimum.at(turns, plan.feature_columns, np.argsort(np.argsort(-shifts, kind="stable")))
    return [plan.fitted[at] for at in np.sort(np.argsort(turns, kind="stable")[:MOST_COLUMNS])]
