"""Which columns depend on each other, and which go so far as to determine each other."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from somlens.arrays import Flags, Floats, Ints

# This is the chance that an independent column passes for dependent.
_FALSE_ALARMS = 0.01
# A column is determined by another that leaves no more than this share of it unexplained.
_UNEXPLAINED = 0.04
# Only this many of a column's strongest ties are examined for that.
_MOST_REPEATS = 32
# Scores of this length, rounded, have products that float32 sums exactly, on any threads.
_LENGTH = 4000


class Dependence(NamedTuple):
    evidence: Floats
    """Each column's strongest tie to any but its repeats, where over 1 is beyond chance."""
    repeats: list[set[int]]
    """For each column, those that it determines or is determined by."""
    recodes: Flags
    """Which columns are exactly determined by a category, and so have no shape of their own."""


def dependence(
    values: Floats, counts: Floats, columns: Ints, most_partners: int, rng: np.random.Generator
) -> Dependence:
    """The dependence in rows of random order, each of which is worth its entry in `counts`.

    `columns` numbers the column of each feature; one with several is a category. Each column is
    tested against others with `most_partners` features in all, the narrowest first.
    """
    features = np.split(values.T.astype(np.float64), np.flatnonzero(np.diff(columns)) + 1)
    widths = np.bincount(columns)
    partners = np.lexsort((rng.random(len(widths)), widths))
    partners = partners[widths[partners].cumsum() <= most_partners]
    ties = _ties([_scores(column, counts) for column in features], counts, partners)
    cells = np.array([_cells(column) for column in features])
    ranks = np.array([_ranks(column) for column in cells])
    repeats: list[set[int]] = [set() for _ in features]
    recodes = np.zeros(len(features), bool)
    for column in np.flatnonzero((ties >= 1).any(axis=1)).tolist():
        strongest = np.argsort(-ties[column], kind="stable")[:_MOST_REPEATS]
        others = partners[strongest[ties[column, strongest] >= 1]]
        found = _share_values(cells[column], cells[others], widths[column] > 1)
        if widths[column] > 1:
            recodes[others[found]] = True
        else:
            close = (widths[others] == 1) & _in_line(cells[column], cells[others])
            found[close] |= _in_line(ranks[column], ranks[others[close]])
        for other in others[found].tolist():
            repeats[column].add(other)
            repeats[other].add(column)
    for column, own in enumerate(repeats):
        if own:
            ties[column, np.isin(partners, list(own))] = 0
    evidence = ties.max(axis=1)
    evidence[partners] = np.maximum(evidence[partners], ties.max(axis=0))
    return Dependence(evidence, repeats, recodes)


def _scores(features: Floats, counts: Floats) -> Floats:
    """A column as uncorrelated (scores, rows) of mean 0 and variance 1, with its blanks at 0.

    A number gives its rank and how far that is from the middle, so a curve is a tie as a line is.
    A category gives its indicators, scaled as in Pearson's chi-squared test.
    """
    known = ~np.isnan(features[0])
    shares = counts * known / counts.sum()

    def centred(scores: Floats) -> Floats:
        mean = (scores * shares).sum(axis=-1, keepdims=True) / (shares.sum() or 1)
        result: Floats = (scores - mean) * known
        return result

    def scaled(scores: Floats, squares: Floats) -> Floats:
        size = np.sqrt((squares * shares).sum(axis=-1, keepdims=True))
        result: Floats = scores / np.where(size > 1e-9, size, np.inf)
        return result

    if len(features) > 1:
        indicators = np.where(known, features, 0)
        return scaled(centred(indicators), indicators)
    rank = centred(np.where(known, _ranks(features[0]), 0))
    rank = scaled(rank, rank**2)
    spread = centred(abs(rank))
    spread -= rank * (spread * rank * shares).sum()
    return np.array([rank, scaled(spread, spread**2)])


def _ties(scores: list[Floats], counts: Floats, partners: Ints) -> Floats:
    """(columns, partners) evidence of dependence, with Bonferroni's correction.

    Between independent columns, the rows times the sum of the scores' squared correlations is
    near chi-squared. Rare values widen it, so it is matched to one of the right variance.
    """
    n_rows, shares = counts.sum(), counts / counts.sum()
    lengths = np.array([(own**2).sum(axis=0) for own in scores])
    freedom = (lengths * shares).sum(axis=1).clip(1e-9)
    kurtosis = ((lengths**2 * shares).sum(axis=1) / freedom - freedom - 2).clip(0)
    whole = [np.rint(own * (np.sqrt(shares) * _LENGTH)).astype(np.float32) for own in scores]
    starts = np.cumsum([0, *map(len, whole)])
    squares = (np.concatenate(whole) @ np.concatenate([whole[at] for at in partners]).T) ** 2
    squares = np.add.reduceat(squares, starts[:-1], axis=0)
    squares = np.add.reduceat(squares, np.append(0, np.diff(starts)[partners].cumsum()[:-1]), 1)
    expected = np.outer(freedom, freedom[partners])
    ratios = (squares * (n_rows / _LENGTH**4) / expected).clip(1)
    matched = expected / (1 + np.outer(kurtosis, kurtosis[partners]) / (2 * n_rows))
    ties: Floats = np.sqrt(matched * (ratios - 1 - np.log(ratios)))
    ties[partners, np.arange(len(partners))] = 0
    return ties / -NormalDist().inv_cdf(_FALSE_ALARMS / len(partners))


def _cells(features: Floats) -> Floats:
    """A number as it is, and a category as codes. A level with no indicator is blank."""
    if len(features) == 1:
        return np.array(features[0])
    return np.where(features.max(axis=0) > 0, features.argmax(axis=0), np.nan)


def _ranks(column: Floats) -> Floats:
    """Ranks, with ties at their middle. Blanks stay blank."""
    _, level, counts = np.unique(column, return_inverse=True, return_counts=True)
    return np.where(np.isnan(column), np.nan, (counts.cumsum() - counts / 2)[level])


def _share_values(column: Floats, others: Floats, is_category: bool) -> Flags:
    """In which of (others, rows) two rows agree whenever they agree in `column`."""
    order = np.argsort(column, kind="stable")
    tied = np.flatnonzero(np.diff(column[order]) == 0)
    n_values = np.count_nonzero(~np.isnan(column)) - len(tied)
    # Rows that share one of many values are most likely copies, which agree in everything.
    if not is_category and n_values**2 > 4 * len(column):
        return np.zeros(len(others), bool)
    steps = others[:, order[tied]] - others[:, order[tied + 1]]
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
