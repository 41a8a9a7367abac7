"""Every column beside every cluster, the best separating column first."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from somlens.arrays import Floats
from somlens.explain.bins import FEWEST_ROWS, Binned, OrderedBins
from somlens.wording import percent, shortened

MOST_LEVELS = 3


@dataclass(frozen=True)
class Contrast:
    """A column's median, or the share of rows meeting a condition on it, in each cluster.

    The tuples have an entry for each cluster and a last one for everyone. A cluster with only
    blanks, or with under three rows, has None.
    """

    column: str
    subject: str
    separation: float
    """The share of the column's variation, by rank or by level, that lies between clusters."""
    values: tuple[float | None, ...]
    texts: tuple[str | None, ...]
    leanings: tuple[float | None, ...]
    """How far the mean rank, or the share, lies above everyone's, in standard deviations."""


def contrasts_of(columns: Iterable[Binned]) -> tuple[Contrast, ...]:
    """A line for each ordered column, and for the most telling levels of each other one."""
    lines = []
    for column in columns:
        if column.points:
            lines += [_by_rank(column)] if isinstance(column, OrderedBins) else _by_level(column)
    return tuple(sorted(lines, key=lambda line: -line.separation))


def _by_rank(column: OrderedBins) -> Contrast:
    """The medians, or if they tell nothing the shares above the cut that best halves the rows."""
    total = column.mass.sum(axis=0)
    ranks = (np.cumsum(total) - total / 2) / total.sum()
    leanings, between, variance = _anova(column.mass, ranks[:, None])
    separation = between[0] / max(variance[0], 1e-12)
    medians = np.array([own.median for own in (*column.by_cluster, column.everyone)])
    if column.is_amount and np.nanmin(medians) < np.nanmax(medians):
        texts = ["" if np.isnan(median) else column.text(median) for median in medians.tolist()]
        return _line(column, shortened(column.name), separation, medians, texts, leanings[:, 0])
    at = int(np.abs(column.overall - 0.5).argmin())
    return _share_line(column, at, separation, negated=True)


def _by_level(column: Binned) -> list[Contrast]:
    """The shares of the levels that differ most. Of two levels, one tells all."""
    _, between, variance = _anova(column.mass, np.eye(column.n_bins)[:, :-1])
    separation = between.sum() / max(variance.sum(), 1e-12)
    count = 1 if np.count_nonzero(column.mass.sum(axis=0)) == 2 else MOST_LEVELS
    shown = np.argsort(-between.round(12), kind="stable")[:count].tolist()
    return [_share_line(column, at, separation, negated=False) for at in shown]


def _anova(mass: Floats, scores: Floats) -> tuple[Floats, Floats, Floats]:
    """The clusters' standardised means, the variance between clusters, and the whole variance.

    Each column of `scores` gives a number to every bin, and is analysed by itself.
    """
    total = mass.sum(axis=0) / mass.sum()
    centred = scores - total @ scores
    variance = total @ centred**2
    sizes = mass.sum(axis=1)
    means = mass @ centred / np.where(sizes > 0, sizes, 1)[:, None]
    return means / np.sqrt(np.maximum(variance, 1e-12)), sizes @ means**2 / sizes.sum(), variance


def _share_line(column: Binned, at: int, separation: float, negated: bool) -> Contrast:
    shares = np.append(column.inside[:, at], column.overall[at])
    shares = 1 - shares if negated else shares
    leanings = (shares[:-1] - shares[-1]) / np.sqrt(max(shares[-1] * (1 - shares[-1]), 1e-12))
    subject = str(column.condition(at, negated))
    return _line(column, subject, separation, shares, map(percent, shares), leanings)


def _line(
    column: Binned,
    subject: str,
    separation: float,
    values: Floats,
    texts: Iterable[str],
    leanings: Floats,
) -> Contrast:
    shown = ~np.isnan(values) & np.append(column.sample.sizes >= FEWEST_ROWS, True)
    cells = zip(shown, values.tolist(), texts, [*leanings.tolist(), 0.0], strict=True)
    kept = [cell if show else (None, None, None) for show, *cell in cells]
    return Contrast(column.name, subject, float(separation), *zip(*kept, strict=True))
