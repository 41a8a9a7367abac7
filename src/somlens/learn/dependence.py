"""Which columns depend on each other, and which go so far as to determine each other."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from somlens.arrays import CACHED_CELLS, Flags, Floats, Ints
from somlens.rows.quantiles import by_columns, runs_of
from somlens.rows.threads import one_blas_thread, run_all

# Of the columns that pass for dependent, about this share are independent.
_FALSE_ALARMS = 0.01
# A column is determined by another that leaves no more than this share of it unexplained.
_UNEXPLAINED = 0.04
# Only this many of a column's strongest ties are examined for that.
_MOST_REPEATS = 32
# Scores of this length, rounded, have products that float32 sums exactly, on any threads.
_LENGTH = 4000


class Dependence(NamedTuple):
    evidence: Floats
    """Each column's strongest tie to any but its repeats, where over 1 is beyond chance.

    One well within chance may be given as 0.
    """
    repeats: list[set[int]]
    """For each column, those that it determines or is determined by."""
    recodes: Flags
    """Which columns are exactly determined by a category, and so have no shape of their own."""


def dependence(
    values: Floats,
    counts: Floats,
    columns: Ints,
    most_partners: int,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> Dependence:
    """The dependence in rows of random order, each of which is worth its entry in `counts`.

    `columns` numbers the column of each feature; one with several is a category. Each column is
    tested against others with `most_partners` scores in all, the narrowest first.
    """
    features, widths = np.array(values.T, order="C"), np.bincount(columns)
    is_category, firsts = widths > 1, widths.cumsum() - widths
    cells = features[firsts]
    for at in np.flatnonzero(is_category):
        # A level with no indicator is left blank.
        own = features[firsts[at] : firsts[at] + widths[at]]
        cells[at] = np.where(own.max(axis=0) > 0, own.argmax(axis=0), np.nan)
    features[firsts[~is_category]] = by_columns(_ranks, cells.T)[~is_category]
    scores, sizes = _scores(features, is_category[columns], counts / counts.sum()), widths.clip(2)
    del features  # On a wide table, it would add much to the peak of memory.
    partners = np.lexsort((rng.random(len(widths)), widths))
    partners = partners[sizes[partners].cumsum() <= most_partners]
    known = (~np.isnan(cells)).mean(axis=1, dtype=np.float32)
    tied, in_step, ties = _ties(scores, sizes, counts, partners, known, n_jobs)
    del scores

    n_values = 1 + (np.diff(np.sort(cells[tied]), axis=1) > 0).sum(axis=1)
    # Rows that share one of a number's many values are most likely copies, which always agree.
    has_levels = is_category[tied] | (n_values**2 <= 4 * len(values))
    candidates = (ties >= 1) & (in_step | has_levels[:, None])
    repeats: list[set[int]] = [set() for _ in widths]
    recodes = np.zeros(len(widths), bool)
    for at in np.flatnonzero(candidates.any(axis=1)):
        column, places = int(tied[at]), np.flatnonzero(candidates[at])
        places = places[np.argsort(-ties[at, places], kind="stable")[:_MOST_REPEATS]]
        others, found = partners[places], np.zeros(len(places), bool)
        if has_levels[at]:
            found = _agree(cells[column], cells[others])
            recodes[others[found]] |= is_category[column]
        close = in_step[at, places] & ~is_category[column] & ~is_category[others]
        if close.any():
            lines = cells[np.append(column, others[close])].astype(np.float64)
            found[close] |= np.all([_in_line(v[0], v[1:]) for v in (lines, _ranks(lines))], 0)
        for other in others[found].tolist():
            repeats[column].add(other)
            repeats[other].add(column)
    for own_ties, column in zip(ties, tied.tolist(), strict=True):
        if repeats[column]:
            own_ties[np.isin(partners, list(repeats[column]))] = 0
    evidence = np.zeros(len(widths), np.float32)
    evidence[tied] = ties.max(axis=1)
    evidence[partners] = np.maximum(evidence[partners], ties.max(axis=0, initial=0))
    return Dependence(evidence, repeats, recodes)


def _scores(features: Floats, is_indicator: Flags, shares: Floats) -> Floats:
    """Each column in turn as uncorrelated (scores, rows) of mean 0 and variance 1. Blanks are 0.

    A number gives its rank and how far that is from the middle, so a curve is a tie as a line is.
    A category gives its indicators, scaled as in Pearson's chi-squared test.
    """

    def mean(rows: Floats) -> Floats:
        return np.asarray(np.einsum("ij,j->i", rows, shares)[:, None])

    def centred(rows: Floats, known: Flags) -> Floats:
        return np.asarray((rows - mean(rows) / mean(1.0 * known).clip(1e-300)) * known)

    def scaled(rows: Floats, squares: Floats) -> Floats:
        return np.asarray(rows / np.sqrt(np.where(squares > 1e-18, squares, np.inf)))

    def of_stack(stack: Floats, is_indicator: Flags) -> Floats:
        known = ~np.isnan(stack)
        filled = np.where(known, stack, 0).astype(np.float64)
        scores = centred(filled, known)
        scores = scaled(scores, np.where(is_indicator[:, None], mean(filled), mean(scores**2)))
        ranks = scores[~is_indicator]
        spreads = centred(abs(ranks), known[~is_indicator])
        spreads -= ranks * mean(spreads * ranks)
        spreads = scaled(spreads, mean(spreads**2))
        return np.insert(scores, np.flatnonzero(~is_indicator), spreads, 0).astype(np.float32)

    step = CACHED_CELLS // features.shape[1] + 1
    cuts = range(step, len(features), step)
    return np.concatenate([*map(of_stack, np.split(features, cuts), np.split(is_indicator, cuts))])


def _ties(
    scores: Floats, sizes: Ints, counts: Floats, partners: Ints, known: Floats, n_jobs: int | None
) -> tuple[Ints, Flags, Floats]:
    """The columns that may be tied, and for those by the partners two tables.

    The first says whether they correlate enough to lie on a line, and the second has the evidence.
    `scores` are overwritten.

    Between independent columns, the sum of the scores' squared correlations times the rows is near
    chi-squared. Rare values widen it, so it is matched to one of the right variance. The evidence
    has Bonferroni's correction for the partners, and a step of Benjamini and Hochberg's for the
    columns. `known` is each column's share of filled cells, since blanks weaken a correlation.
    """
    n_rows, shares, starts = float(counts.sum()), counts / counts.sum(), sizes.cumsum() - sizes
    lengths = _summed(scores**2, sizes)
    freedom = np.einsum("ij,j->i", lengths, shares).clip(1e-9)
    kurtosis = (np.einsum("ij,j->i", lengths**2, shares) / freedom - freedom - 2).clip(0)
    del lengths
    scores *= (np.sqrt(shares) * _LENGTH).astype(np.float32)
    whole = np.rint(scores, out=scores)
    theirs = np.concatenate([whole[starts[at] : starts[at] + sizes[at]] for at in partners])
    freedom, kurtosis = freedom.astype(np.float32), kurtosis.astype(np.float32)
    lowest_bar, step = _bar(len(partners)), CACHED_CELLS // len(partners) + 1

    def of_columns(first: int) -> tuple[Ints, Flags, Floats]:
        own = np.arange(first, min(first + step, len(sizes)))
        products = theirs @ whole[starts[first] :][: sizes[own].sum()].T
        products *= products / _LENGTH**4
        squares = _summed(_summed(products, sizes[partners]).T.copy(), sizes[own])
        squares[own[:, None] == partners] = 0
        # The evidence is at most the root of the excess over chance, which rules most columns out.
        excess = squares.max(axis=1) * n_rows - freedom[own] * freedom[partners].min()
        own, squares = own[excess > lowest_bar**2], squares[excess > lowest_bar**2]
        in_step = squares >= np.outer(known[own], known[partners] * (1 - _UNEXPLAINED))
        expected = np.outer(freedom[own], freedom[partners])
        ratios = (squares * n_rows / expected).clip(1)
        matched = expected / (1 + np.outer(kurtosis[own], kurtosis[partners] / (2 * n_rows)))
        ties = np.sqrt(matched * (ratios - 1 - np.log(ratios)).clip(0))
        passes = ties.max(axis=1) > lowest_bar
        return own[passes], in_step[passes], ties[passes]

    with one_blas_thread():
        found = run_all(of_columns, range(0, len(sizes), step), n_jobs)
    tied, in_step, ties = map(np.concatenate, zip(*found, strict=True))
    ties /= _bar(len(partners) * len(sizes) / max(len(tied), 1))
    return tied, in_step, ties


def _summed(rows: Floats, sizes: Ints) -> Floats:
    """The sum of each run of two or more rows. `np.add.reduceat` takes ten times as long."""
    starts = sizes.cumsum() - sizes
    sums: Floats = rows[starts] + rows[starts + 1]
    for at in np.flatnonzero(sizes > 2):
        sums[at] = rows[starts[at] : starts[at] + sizes[at]].sum(axis=0)
    return sums


def _bar(n_tests: float) -> float:
    return -NormalDist().inv_cdf(_FALSE_ALARMS / n_tests)


def _ranks(columns: Floats) -> Floats:
    """The ranks in each of (columns, rows), with ties at their middle. Blanks stay blank."""
    order, ranks = columns.argsort(), np.empty_like(columns)
    firsts, lasts = runs_of(np.take_along_axis(columns, order, 1))
    np.put_along_axis(ranks, order, (firsts + lasts + 1) / 2, 1)
    return np.where(np.isnan(columns), np.nan, ranks)


def _agree(column: Floats, others: Floats) -> Flags:
    """In which of (others, rows) two rows agree whenever they agree in `column`."""
    order = np.argsort(column, kind="stable")
    steps = np.diff(others.take(order, axis=1)).compress(np.diff(column[order]) == 0, axis=1)
    at_random = others[:, 1:] - others[:, :-1]
    differing = (abs(at_random) > 0).sum(axis=1) / (~np.isnan(at_random)).sum(axis=1).clip(1)
    expected = differing * (~np.isnan(steps)).sum(axis=1)
    # A stray cell differs from both its neighbours. One is added, as a few pairs prove little.
    shared: Flags = (abs(steps) > 0).sum(axis=1) / 2 + 1 <= _UNEXPLAINED * expected
    return shared


def _in_line(column: Floats, others: Floats) -> Flags:
    """Which of (others, rows) lie on a straight line with `column`, where both are known."""
    known = ~np.isnan(column + others)
    pair = np.where(known, np.broadcast_arrays(column, others), 0)
    x, y = (pair - pair.sum(axis=2, keepdims=True) / known.sum(axis=1)[:, None].clip(1)) * known
    explained = (x * y).sum(axis=1) ** 2
    in_line: Flags = explained > (1 - _UNEXPLAINED) * (x * x).sum(axis=1) * (y * y).sum(axis=1)
    return in_line
