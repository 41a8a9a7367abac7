"""Every column by every cluster, as numbers: the table for the first slide.

A column has a line for its mean, or one for each level's share, or both. Each line has a row for
everyone and one for each cluster.
"""

from collections.abc import Collection, Iterator
from statistics import NormalDist

import numpy as np
import polars as pl

from somlens.arrays import Floats
from somlens.columns.kinds import Date, Number
from somlens.columns.plan import Column
from somlens.explain.observations import Observations
from somlens.explain.tabulation import Sums, has_mean, levels_of, quartiles_of
from somlens.model.model import Model

# An interval misses this often, and a column with no differences has one marked at most this often.
FALSE_ALARMS = 0.05
OTHER = "(other)"
_FIGURES = (
    "base", "share", "mean", "lower_quartile", "median", "upper_quartile", "index", "total",
    "share_of_total", "low", "high", "beyond_chance",
)  # fmt: skip

Figures = dict[str, Floats]
"""Some of `_FIGURES`, each of shape (lines, 1 + clusters), with everyone first."""


def summary_frame(
    model: Model, observed: Observations, only: Collection[str] | None = None
) -> pl.DataFrame:
    """The summary of the fitted and described columns, or `only` of some, in the table's order."""
    assert observed.tabulation is not None
    sample, (sums, quartiles), k = observed.checked_sample, observed.tabulation, model.n_clusters
    columns = [model.plan[name] for name in sums if only is None or name in only]
    numbers = {c.name: sample.values[c.name] for c in columns if has_mean(c.kind)}
    quartiles = quartiles or quartiles_of(numbers, sample.clusters, sample.weights, k)
    with np.errstate(all="ignore"):  # A figure of no rows is NaN, and becomes null.
        parts = [
            (column, *part)
            for column in columns
            for part in _lines(column, _with_everyone(sums[column.name]), quartiles)
        ]
    lines = pl.DataFrame(
        [(c.name, c.use == "describe", level) for c, levels, _ in parts for level in levels],
        {"column": str, "described": bool, "level": str},
        orient="row",
    )
    names = ["Everyone", *model.names]
    clusters = pl.DataFrame(
        {"cluster": pl.Series([None, *range(k)], dtype=pl.Int32), "name": names}
    )
    figures = np.full((len(_FIGURES), len(lines), k + 1), np.nan)
    starts = np.cumsum([0, *(len(levels) for _, levels, _ in parts)])
    for start, stop, (*_, found) in zip(starts, starts[1:], parts, strict=False):
        for name, own in found.items():
            figures[_FIGURES.index(name), start:stop] = own
    figures[np.isinf(figures)] = np.nan
    table = pl.DataFrame(dict(zip(_FIGURES, figures.reshape(len(figures), -1), strict=True)))
    words = {1: "higher", -1: "lower"}
    table = table.fill_nan(None).with_columns(
        pl.col("base").cast(pl.Int64),
        pl.col("beyond_chance").replace_strict(words, default=None, return_dtype=pl.String),
    )
    return lines.join(clusters, how="cross", maintain_order="left_right").hstack(table)


def _with_everyone(sums: Sums) -> Sums:
    return Sums(*(np.concatenate([own.sum(axis=-1, keepdims=True), own], axis=-1) for own in sums))


def _lines(
    column: Column, sums: Sums, quartiles: dict[str, Floats]
) -> Iterator[tuple[list[str | None], Figures]]:
    """The levels that name some of a column's lines, and their figures."""
    kind, is_described = column.kind, column.use == "describe"
    levels: list[str | None] = [*levels_of(kind)]
    n_lines = has_mean(kind) + len(levels)
    # Bonferroni's correction is for all the tests of one column.
    limit = -NormalDist().inv_cdf(FALSE_ALARMS / (2 * n_lines * (len(sums.base) - 1)))
    if has_mean(kind) and isinstance(kind, Number):
        mean = sums.total / sums.mass
        found = dict(zip(_FIGURES[3:6], quartiles[column.name], strict=True))
        found |= {"base": sums.base, "mean": mean}
        # A ratio of means, or a part of a total, says nothing where values can cancel.
        if kind.scale.least >= 0 and (sums.total >= 0).all():
            found["index"] = 100 * mean / mean[0]
            if kind.is_amount and not isinstance(kind, Date):
                found |= {"total": sums.total, "share_of_total": sums.total / sums.total[0]}
        yield [None], found | (_on_means(sums, kind.scale.low, limit) if is_described else {})
    if levels:
        has_others = bool(sums.levels[-1, 0])
        mass = sums.levels if has_others else sums.levels[:-1]
        share = mass / sums.mass
        found = {"base": sums.base, "share": share, "index": 100 * share / share[:, :1]}
        found |= {"total": mass, "share_of_total": mass / mass[:, :1]}
        tested = _on_shares(sums, mass, limit) if is_described else {}
        yield levels + [OTHER] * has_others, found | tested


def _on_means(sums: Sums, origin: float, limit: float) -> Figures:
    """Student's intervals, and a t-test of each cluster against all other rows."""
    n, n_others = _effective_rows(sums)
    mean, others = sums.total / sums.mass, _others(sums.total) / _others(sums.mass)
    variance = np.maximum(sums.squares / sums.mass - (mean - origin) ** 2, 0) * n / (n - 1)
    margin = _student(-NormalDist().inv_cdf(FALSE_ALARMS / 2), n - 1) * np.sqrt(variance / n)
    # A few rows can agree by chance, so a cluster is granted at least everyone's variance.
    error = np.sqrt(np.fmax(variance, variance[0]) / n + variance[0] / n_others)
    is_beyond = np.abs(mean - others) > _student(limit, np.fmin(n, n_others) - 1) * error
    beyond = np.sign(mean - others) * (is_beyond & (variance[0] > 0))
    return {"low": mean - margin, "high": mean + margin, "beyond_chance": beyond}


def _on_shares(sums: Sums, mass: Floats, limit: float) -> Figures:
    """Wilson's intervals, and a G-test of each cluster against all other rows."""
    (n, n_others), z = _effective_rows(sums), -NormalDist().inv_cdf(FALSE_ALARMS / 2)
    share, others = mass / sums.mass, _others(mass) / _others(sums.mass)
    middle = (share * n + z**2 / 2) / (n + z**2)
    margin = z * np.sqrt(np.maximum(n * share * (1 - share), 0) + z**2 / 4) / (n + z**2)
    pooled = (n * share + n_others * others) / (n + n_others)

    def divergence(p: Floats) -> Floats:
        terms = p * np.log(p / pooled), (1 - p) * np.log((1 - p) / (1 - pooled))
        return np.asarray(np.nan_to_num(terms, posinf=0, neginf=0).sum(axis=0))

    is_beyond = 2 * (n * divergence(share) + n_others * divergence(others)) > limit**2
    low, high = (middle - margin).clip(0), (middle + margin).clip(max=1)
    return {"low": low, "high": high, "beyond_chance": np.sign(share - others) * is_beyond}


def _others(sums: Floats) -> Floats:
    return sums[..., :1] - sums


def _effective_rows(sums: Sums) -> tuple[Floats, Floats]:
    """Kish's effective number of rows in each cluster, and outside it."""
    squares = sums.squared_weights
    return sums.mass**2 / squares, _others(sums.mass) ** 2 / _others(squares)


def _student(z: float, freedom: Floats) -> Floats:
    """The quantile of Student's t that matches the normal `z`, by Fisher's expansion.

    It spares loading SciPy. Under two degrees of freedom it is too low, and NaN is given.

    >>> _student(1.96, np.array([4.0, 30.0])).round(2).tolist()
    [2.77, 2.04]
    """
    terms = (
        z**3 + z,
        (5 * z**5 + 16 * z**3 + 3 * z) / 6,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 6,
    )
    t = z + sum(term / (4 * freedom) ** power for power, term in enumerate(terms, 1))
    return np.where(freedom > 1.999, t, np.nan)
