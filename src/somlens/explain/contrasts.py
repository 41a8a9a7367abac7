"""Every column beside every cluster, the best separating column first."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from somlens.arrays import Floats
from somlens.explain.bins import FEWEST_ROWS, Binned
from somlens.wording import percent, shortened

LEVELS_SHOWN = 3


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
    lines = [line for column in columns if column.points for line in _lines(column)]
    return tuple(sorted(lines, key=lambda line: -line.separation))


def _lines(column: Binned) -> list[Contrast]:
    total = column.mass.sum(axis=0)
    if column.marks is None:
        _, between, variance = _split(column.mass, np.eye(len(total))[:, :-1])
        shown = np.argsort(-between.round(12), kind="stable")
        shown = shown[: 1 if np.count_nonzero(total) == 2 else LEVELS_SHOWN]
        separation = between.sum() / max(variance.sum(), 1e-12)
        return [_share_line(column, int(at), separation) for at in shown]
    ranks = (np.cumsum(total) - total / 2) / total.sum()
    leanings, between, variance = _split(column.mass, ranks[:, None])
    separation = between[0] / max(variance[0], 1e-12)
    medians = column.marks[:, 2]
    if column.is_amount and np.nanmin(medians) < np.nanmax(medians):
        texts = ["" if np.isnan(median) else column.text(median) for median in medians.tolist()]
        return [_line(column, shortened(column.name), separation, medians, texts, leanings[:, 0])]
    return [_share_line(column, int(np.abs(column.overall - 0.5).argmin()), separation)]


def _split(mass: Floats, scores: Floats) -> tuple[Floats, Floats, Floats]:
    """For each way of scoring the bins: the leanings, and the variance between and in all."""
    total = mass.sum(axis=0) / mass.sum()
    centred = scores - total @ scores
    variance = total @ centred**2
    sizes = mass.sum(axis=1)
    means = mass @ centred / np.where(sizes > 0, sizes, 1)[:, None]
    return means / np.sqrt(np.maximum(variance, 1e-12)), sizes @ means**2 / sizes.sum(), variance


def _share_line(column: Binned, at: int, separation: float) -> Contrast:
    condition, shares = column.condition(at), np.append(column.inside[:, at], column.overall[at])
    if column.marks is not None:
        condition, shares = column.condition(at, negated=True), 1 - shares
    leanings = (shares[:-1] - shares[-1]) / np.sqrt(max(shares[-1] * (1 - shares[-1]), 1e-12))
    return _line(column, str(condition), separation, shares, map(percent, shares), leanings)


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
