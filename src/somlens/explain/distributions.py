"""Each column's whole distribution in each cluster, and what parts any two clusters."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, groupby

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.explain.bins import Binned, OrderedBins, ScaleBins
from somlens.explain.observations import StratifiedSample
from somlens.learn.agreement import crosstab
from somlens.rows.search import Search, Space
from somlens.wording import shortened

# A histogram has up to this many bars, each a round width; that of a small table has fewer.
BARS = 32
# A column of no more values than this gets a line for each, in place of a histogram.
FEW_VALUES = 7
# So many columns are named as parting two clusters.
PARTING_COLUMNS = 6


@dataclass(frozen=True)
class Distribution:
    """One column in each cluster and, last, in everyone. Too few cells give None."""

    column: str
    shares: tuple[tuple[float, ...] | None, ...]
    """The share of the filled cells in each bar, or at each of the `levels`."""
    levels: tuple[str, ...] = ()
    """Empty for a histogram, whose outermost bars hold all that lies beyond them too."""
    ticks: tuple[tuple[float, str], ...] = ()
    """Places from 0 to 1 along a histogram, with their values."""
    quartiles: tuple[tuple[tuple[float, str], ...] | None, ...] = ()
    """The places and values of the three quartiles."""


@dataclass(frozen=True)
class Pair:
    """Two clusters side by side."""

    first: int
    second: int
    mixing: float | None
    """The share of their rows whose nearest row, of the two clusters', is in the other one."""
    overlaps: tuple[tuple[str, float], ...]
    """The columns that part them best, each with the share of the two distributions in common."""


def distributions_of(columns: Sequence[Binned], n_clusters: int) -> tuple[Distribution, ...]:
    """Each column's distribution in the first `n_clusters` clusters, and in everyone."""
    found = []
    for name, group in groupby(columns, lambda column: column.name):
        parts = [_distribution(column, n_clusters) for column in group]
        if len(parts) > 1:
            # A column of lists comes as one part for each option, of which the first level is it.
            lines = zip(*(part.shares for part in parts), strict=True)
            shares = tuple(tuple(own[0] for own in line if own) or None for line in lines)
            parts = [Distribution(name, shares, tuple(part.levels[0] for part in parts))]
        found += parts
    return tuple(found)


def _distribution(column: Binned, n_clusters: int) -> Distribution:
    if not isinstance(column, OrderedBins):
        levels = [*(shortened(str(level)) for level in column.points), "all rarer values"]
        return _by_level(column, n_clusters, column.mass, levels)
    values = column.values
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) > (BARS if isinstance(column, ScaleBins) else FEW_VALUES):
        return _histogram(column, n_clusters, is_whole=bool((distinct % 1 == 0).all()))
    mass = _mass(column, np.searchsorted(distinct, values), len(distinct))
    return _by_level(column, n_clusters, mass, list(map(column.text, distinct.tolist())))


def _by_level(column: Binned, n_clusters: int, mass: Floats, levels: list[str]) -> Distribution:
    held = np.flatnonzero(mass.any(axis=0))
    shares = _shares(column, mass[:, held], n_clusters)
    return Distribution(column.name, shares, tuple(levels[at] for at in held))


def _histogram(column: OrderedBins, n_clusters: int, is_whole: bool) -> Distribution:
    shown = [*column.by_cluster[:n_clusters], column.everyone]
    is_told = [*column.is_told[:n_clusters], True]
    # Everything is halved, which keeps the difference between -1e308 and 1e308 finite.
    told = np.array([own for own, known in zip(shown, is_told, strict=True) if known]) / 2
    low, high = min(told[-1, 0], told[:, 1].min()), max(told[-1, 4], told[:, 3].max())
    low, high = (low, high) if low < high else told[-1, 5:]
    most = min(BARS, 6 + 2 * math.isqrt(len(column.values)))
    step = max(_round_step((high - low) / most * 2) / 2, 0.5 if is_whole else 0)
    first = math.floor(low / step)
    n_bars = math.floor(high / step) + 1 - first
    # A whole number that has a bar to itself stands in the middle of it.
    inset = 0.5 if is_whole and step == 0.5 else 0

    def place(value: float) -> float:
        return round(min(max((value / 2 / step - first + inset) / n_bars, 0), 1), 3)

    with np.errstate(over="ignore"):
        bars = np.nan_to_num(column.values / 2 / step - first + 1e-9).clip(0, n_bars - 1)
    every = round(_round_step(n_bars / 6 * step * 2) / (step * 2)) or 1
    marked = [at * step * 2 for at in range(first, first + n_bars) if at % every == 0]
    return Distribution(
        column.name,
        _shares(column, _mass(column, bars.astype(np.intp), n_bars), n_clusters),
        ticks=tuple((place(at), column.text(at)) for at in marked if math.isfinite(at)),
        quartiles=tuple(
            tuple((place(at), column.text(at)) for at in own[1:4]) if known else None
            for own, known in zip(shown, is_told, strict=True)
        ),
    )


def _round_step(least: float) -> float:
    """The first of 1, 2, 5, 10, 20 and so on, at any power of ten, that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(max(least, 1e-300)))
    return next(power * times for times in (1, 2, 5, 10) if power * times >= least)


def _mass(column: Binned, codes: Ints, n_codes: int) -> Floats:
    sample, codes = column.sample, np.where(column.codes < 0, -1, codes)
    return crosstab(sample.clusters, codes, (len(sample.sizes), n_codes), sample.weights)[:-1, :-1]


def _shares(column: Binned, mass: Floats, n_clusters: int) -> tuple[tuple[float, ...] | None, ...]:
    lines = zip(
        [*mass[:n_clusters], mass.sum(axis=0)], [*column.is_told[:n_clusters], True], strict=True
    )
    return tuple(
        tuple((own / own.sum()).round(5).tolist()) if told else None for own, told in lines
    )


def pairs_of(
    columns: Sequence[Binned], scores: Floats, sample: StratifiedSample, n_clusters: int
) -> tuple[Pair, ...]:
    """Every pair of the first `n_clusters`. `scores` are the principal components of `sample`."""
    mixing = _mixing(scores, sample, n_clusters)
    overlaps = np.reshape([_overlaps(c, n_clusters) for c in columns], (-1, n_clusters, n_clusters))
    pairs = []
    for first, second in combinations(range(n_clusters), 2):
        own, mixed = overlaps[:, first, second].round(3), float(mixing[first, second])
        least: dict[str, float] = {}
        for at in np.argsort(own, kind="stable")[: np.count_nonzero(own < 1)]:
            least.setdefault(columns[at].name, float(own[at]))
        parting = tuple(least.items())[:PARTING_COLUMNS]
        pairs.append(Pair(first, second, None if math.isnan(mixed) else round(mixed, 3), parting))
    return tuple(pairs)


def _overlaps(column: Binned, n_clusters: int) -> Floats:
    """For any two clusters, the share that their distributions have in common; NaN if unknown.

    For numbers it is one less Kuiper's statistic, which a fine binning does not drive towards 0.
    """
    shares = np.where(column.is_told[:, None], column.inside, np.nan)[:n_clusters]
    gaps = shares[:, None] - shares
    if isinstance(column, OrderedBins):
        return np.asarray(1 - gaps.max(axis=2, initial=0) + gaps.min(axis=2, initial=0)).clip(0)
    return np.asarray(1 - (np.abs(gaps).sum(axis=2) + np.abs(gaps.sum(axis=2))) / 2).clip(0)


def _mixing(scores: Floats, sample: StratifiedSample, n_clusters: int) -> Floats:
    """`Pair.mixing` for any two clusters, each counting equally. It holds for any shape."""
    groups = [scores[rows] for rows in sample.members[:n_clusters]]
    searches = [Search(group, Space()) if len(group) else None for group in groups]
    strays = np.full((n_clusters, n_clusters), np.nan)
    for cluster, own in enumerate(groups):
        if len(own) < 2:
            continue
        nearest = np.full((n_clusters, len(own)), np.inf)
        for other, search in enumerate(searches):
            if search:
                costs = search.all_costs(own)
                if other == cluster:
                    np.fill_diagonal(costs, np.inf)
                nearest[other] = costs.min(axis=1)
        strays[cluster] = (nearest < nearest[cluster] - 1e-12).mean(axis=1)
    return np.asarray((strays + strays.T) / 2)
