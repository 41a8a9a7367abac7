"""Every column beside every cluster, the best separating column first."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from somlens.arrays import Floats
from somlens.explain.bins import Binned, OrderedBins, ScaleBins
from somlens.wording import Condition, percent, shortened

# A category has a line for each level, up to this many.
MOST_LEVELS = 8


@dataclass(frozen=True)
class Contrast:
    """A column's median, or the share of rows meeting a condition on it, in each cluster.

    The tuples have an entry for each cluster and a last one for everyone. A cluster with too
    few cells in the column has None.
    """

    column: str
    subject: str
    separation: float
    """The share of the column's variation, by rank or by level, that lies between clusters."""
    values: tuple[float | None, ...]
    texts: tuple[str | None, ...]
    leanings: tuple[float | None, ...]
    """How far the median's rank, or the share, lies above everyone's, in standard deviations."""
    plain: str
    """The subject in plain words."""
    is_share: bool
    is_mean: bool = False
    """Whether the values are an ordered scale's means, and not medians."""


def contrasts_of(columns: Iterable[Binned]) -> tuple[Contrast, ...]:
    """A line for each ordered column, and for the most telling levels of each other one."""
    lines = []
    for column in columns:
        if column.points and isinstance(column, ScaleBins):
            lines += _by_answer(column)
        elif column.points:
            lines += [_by_rank(column)] if isinstance(column, OrderedBins) else _by_level(column)
    return tuple(sorted(lines, key=lambda line: -line.separation))


def _by_rank(column: OrderedBins) -> Contrast:
    """The medians, or if they tell nothing the shares above the cut that best halves the rows."""
    total = column.mass.sum(axis=0)
    ranks = (np.cumsum(total) - total / 2) / total.sum()
    between, variance = _anova(column.mass, ranks[:, None])
    separation = between[0] / max(variance[0], 1e-12)
    medians = np.array([own.median for own in (*column.by_cluster, column.everyone)])
    if column.is_amount and np.nanmin(medians) < np.nanmax(medians):
        texts = ["" if np.isnan(median) else column.text(median) for median in medians.tolist()]
        places = ranks[np.searchsorted(column.points, np.nan_to_num(medians))]
        leanings = (places[:-1] - places[-1]) / np.sqrt(max(variance[0], 1e-12))
        return _line(column, None, separation, medians, texts, leanings)
    at = int(np.abs(column.overall - 0.5).argmin())
    return _share_line(column, at, separation, negated=True)


def _by_answer(column: ScaleBins) -> list[Contrast]:
    """The means on an ordered scale, and the shares in its top two answers."""
    separation, means = _by_rank(column).separation, column.means
    leanings = (means[:-1] - means[-1]) / np.nanstd(column.values)
    mean = _line(column, None, separation, means, [f"{own:.1f}" for own in means], leanings)
    top = _shares_line(column, column.top_two, separation, column.top_shares)
    return [replace(mean, is_mean=True), top]


def _by_level(column: Binned) -> list[Contrast]:
    """The shares of the levels that differ most. Of two levels, one tells all."""
    between, variance = _anova(column.mass, np.eye(column.n_bins)[:, :-1])
    separation = between.sum() / max(variance.sum(), 1e-12)
    count = 1 if np.count_nonzero(column.mass.sum(axis=0)) == 2 else MOST_LEVELS
    shown = np.argsort(-between.round(12), kind="stable")[:count].tolist()
    return [_share_line(column, at, separation, negated=False) for at in shown]


def _anova(mass: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """The variance between clusters, and the whole variance.

    Each column of `scores` gives a number to every bin, and is analysed by itself.
    """
    total = mass.sum(axis=0) / mass.sum()
    centred = scores - total @ scores
    variance = total @ centred**2
    sizes = mass.sum(axis=1)
    means = mass @ centred / np.where(sizes > 0, sizes, 1)[:, None]
    return sizes @ means**2 / sizes.sum(), variance


def _share_line(column: Binned, at: int, separation: float, negated: bool) -> Contrast:
    shares = np.append(column.inside[:, at], column.overall[at])
    condition = column.condition(at, negated)
    return _shares_line(column, condition, separation, 1 - shares if negated else shares)


def _shares_line(
    column: Binned, condition: Condition, separation: float, shares: Floats
) -> Contrast:
    leanings = (shares[:-1] - shares[-1]) / np.sqrt(max(shares[-1] * (1 - shares[-1]), 1e-12))
    return _line(column, condition, separation, shares, list(map(percent, shares)), leanings)


def _line(
    column: Binned,
    condition: Condition | None,
    separation: float,
    values: Floats,
    texts: list[str],
    leanings: Floats,
) -> Contrast:
    shown = ~np.isnan(values) & np.append(column.is_told, True)
    # Figures that read the same must look the same, and those that read as everyone's lean nowhere.
    by_text = dict(zip(texts, [*leanings.tolist(), 0.0], strict=True))
    cells = zip(shown, values.tolist(), texts, map(by_text.get, texts), strict=True)
    kept = [cell if show else (None, None, None) for show, *cell in cells]
    figures, words, leans = zip(*kept, strict=True)
    subject = str(condition) if condition else shortened(column.name)
    plain = column.plain(condition) if condition else column.noun.words
    return Contrast(
        column.name, subject, float(separation), figures, words, leans, plain, bool(condition)
    )
