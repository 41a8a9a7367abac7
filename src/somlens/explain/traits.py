"""The few traits that set a cluster apart from everyone else."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from somlens.arrays import Floats
from somlens.explain.bins import FEWEST_ROWS, Binned, OrderedBins, Percentiles, ScaleBins
from somlens.explain.phrases import without_symbol
from somlens.wording import listed, percent, shortened

# Traits are chosen among this many of a cluster's strongest columns.
CANDIDATES = 30
# A difference in share of under ten points is not worth a reader's time.
WEAKEST = 0.1
# Two medians say little unless they differ by this share of everyone's interquartile range.
LEAST_SHIFT = 0.2
# One middle half is plainly narrower than another when it is under this share of its width.
NARROWER = 0.6
# "40% have income > 50,000" is harder to read than a median, so it needs this large a difference.
LEAST_TAIL_DIFFERENCE = 0.3
# A cluster of one or two rows needs this large a difference, since almost any column shows some.
LEAST_TINY_DIFFERENCE = 0.9
# "In the middle" tells less than "high" or "low", and what a cluster is not less than what it is.
RANGE_WORTH = ABSENCE_WORTH = 0.7
# "A or B" names what a cluster is with up to this many levels.
MOST_LEVELS = 3
# A cluster is "much" higher or lower when a threshold parts this share more of its rows.
MUCH = 0.6
# Rank correlations above these bar a second, a third and a fourth trait that says the same.
MOST_CORRELATIONS = (0.97, 0.85, 0.65)
# This many rows give a correlation to 0.02.
CORRELATION_ROWS = 2_000


@dataclass(frozen=True)
class Trait:
    """One way in which a cluster differs, in the column's own units of measure."""

    column: str
    kind: Literal["median", "mean", "range", "share"]
    subject: str
    """The column, or for a share the condition that the rows meet."""
    value: float
    """The cluster's median, mean or share. A range is the middle half, around this median."""
    everyone: float
    value_text: str
    everyone_text: str
    direction: str
    """Such as "much higher", "lower" or "middling". A share is "more often" or "less often"."""
    plain: str
    """The subject in plain words."""
    phrase: str
    """The whole trait in two or three words, for a label."""
    quantiles: tuple[tuple[float, ...], ...] = ()
    """The 2, 25, 50, 75 and 98% points of the cluster, then of everyone. A share has none."""

    def __str__(self) -> str:
        if self.kind == "share":
            only = "only " if self.is_absence and self.value else ""
            return f"{only}{self.value_text} have {self.subject} (vs {self.everyone_text})"
        typically = "typically " if self.kind == "range" else ""
        figures = f"{typically}{self.value_text} vs {self.everyone_text}"
        return f"{self.subject} {self.direction} ({figures})"

    @property
    def is_absence(self) -> bool:
        """Whether it says what the cluster is not."""
        return self.direction == "less often"

    @property
    def axis(self) -> tuple[float, float]:
        """The ends of an axis that holds the cluster's middle half and nearly everyone."""
        own, everyone = self.quantiles
        return min(own[1], everyone[0]), max(own[3], everyone[4])


def traits_of(
    cluster: int, columns: Sequence[Binned], strength: Floats, count: int
) -> tuple[Trait, ...]:
    """Up to `count` traits, strongest first and absences last, preferring those that add most."""
    if not columns:
        return ()
    order = np.argsort(-strength, kind="stable")[:CANDIDATES]
    best = [
        at for at in order if strength[at] >= _least_strength(columns[at], cluster, len(columns))
    ]
    found = {at: trait for at in best if (trait := _trait(columns[at], cluster))}
    if not found:
        return ()
    traits = list(found.values())
    # A tight cluster has a range of its own in any column. "Higher" is worth what one cut parts.
    parted = [np.abs(columns[at].differences[cluster]).max() for at in found]
    worth = strength[list(found)] * [RANGE_WORTH if t.kind == "range" else 1 for t in traits]
    worth = np.where([t.kind == "median" for t in traits], np.minimum(worth, parted), worth)
    chosen = _varied(worth, _correlations([columns[at] for at in found], cluster), count)
    return tuple(
        traits[at] for at in sorted(chosen, key=lambda at: (traits[at].is_absence, -worth[at]))
    )


def _least_strength(column: Binned, cluster: int, n_columns: int) -> float:
    """The strength that the luckiest of so many columns reaches by chance in 1 cluster in 100.

    Half of a cluster's rows differing is worth telling, however few they are.
    """
    n_inside = max(column.n_filled[cluster], 1)
    variance = 1 / n_inside + 1 / max(column.n_filled.sum() - n_inside, 1)
    half = 0.5 * len(column.sample.members[cluster]) / n_inside
    return float(max(min(np.sqrt((4 + np.log(n_columns) / 2) * variance), half), WEAKEST))


def _trait(column: Binned, cluster: int) -> Trait | None:
    """The plainest true statement whose two figures differ, if there is one."""
    differences = column.differences[cluster]
    at = int(np.abs(differences).argmax())
    is_tiny = column.n_filled[cluster] < FEWEST_ROWS
    if is_tiny and abs(differences[at]) < LEAST_TINY_DIFFERENCE:
        return None
    if not isinstance(column, OrderedBins):
        return _levels(column, cluster)
    if isinstance(column, ScaleBins) and not is_tiny and (trait := _mean(column, cluster)):
        return trait
    if isinstance(column, ScaleBins) or not column.is_amount:
        # "Nearly all have none" says what a cluster is. A slight lack reads better as "only 4%".
        trait = _threshold(column, cluster, at, bool(differences[at] < LEAST_TAIL_DIFFERENCE))
        if trait and _ends(column, cluster).min() >= WEAKEST:
            is_middling = differences.argmin() < differences.argmax()
            return replace(trait, phrase=_spread_phrase(column, bool(is_middling)))
        return trait
    # The median of a tiny cluster would spell out a row.
    if not is_tiny and (trait := _median_or_range(column, cluster)):
        return trait
    is_mostly_one_value = column.everyone.median in (column.everyone.p25, column.everyone.p75)
    if is_mostly_one_value or abs(differences[at]) >= LEAST_TAIL_DIFFERENCE:
        return _threshold(column, cluster, at, negated=bool(differences[at] < 0))
    return None


def _median_or_range(column: OrderedBins, cluster: int) -> Trait | None:
    """The medians, or the middle halves for a cluster that lies in the middle or at both ends."""
    own, everyone = both = column.by_cluster[cluster], column.everyone
    kind: Literal["median", "range"] = "median"
    texts = [column.text(side.median) for side in both]
    is_high = own.median > everyone.median
    sizes = zip(column.by_cluster, column.n_filled, strict=True)
    medians = [other.median for other, size in sizes if size >= FEWEST_ROWS]
    farthest = max(medians) if is_high else min(medians)
    is_mild = abs(own.median - everyone.median) < abs(farthest - own.median)
    direction, phrase = _direction(column, cluster, is_high), column.extent(is_high, is_mild)
    if texts[0] == texts[1] or not _is_shifted(own, everyone):
        # If the cluster differs about as much at both ends, no one threshold could tell it.
        ends = _ends(column, cluster)
        narrower = 1 if ends.min() >= max(NARROWER * ends.max(), WEAKEST) else NARROWER
        if not 0 < min(own.iqr, everyone.iqr) < narrower * max(own.iqr, everyone.iqr):
            return None
        if own.iqr < everyone.iqr and ends.min() < WEAKEST / 2:
            return None  # It is not in the middle if the other rows lie to one side only.
        kind = "range"
        texts = [f"{column.text(side.p25)} to {column.text(side.p75)}" for side in both]
        direction = "middling" if own.iqr < everyone.iqr else "at both ends"
        phrase = _spread_phrase(column, own.iqr < everyone.iqr)
    figures = own.median, everyone.median, texts[0], texts[1]
    words, points = (direction, column.noun.words, phrase), (own[:5], everyone[:5])
    return Trait(column.name, kind, shortened(column.name), *figures, *words, points)


def _ends(column: OrderedBins, cluster: int) -> Floats:
    """The most by which a cluster has fewer rows under some cut, and the most by which more."""
    differences = column.differences[cluster]
    return np.array([-differences.min(), differences.max()]).clip(0)


def _spread_phrase(column: OrderedBins, is_middling: bool) -> str:
    return f"{'middling' if is_middling else 'extreme'} {column.noun.words}"


def _mean(column: ScaleBins, cluster: int) -> Trait | None:
    """The means on an ordered scale and the shares in its top two answers, if the means differ."""
    own, everyone = column.means[[cluster, -1]].tolist()
    if abs(own - everyone) < LEAST_SHIFT * max(column.everyone.iqr, 1):
        return None
    shares = list(map(percent, column.top_shares[[cluster, -1]]))
    texts = f"mean {own:.1f}, top two {shares[0]}", f"{everyone:.1f}, {shares[1]}"
    is_high = own > everyone
    words = _direction(column, cluster, is_high), column.noun.words, column.extent(is_high)
    points = column.by_cluster[cluster][:5], column.everyone[:5]
    return Trait(column.name, "mean", shortened(column.name), own, everyone, *texts, *words, points)


def _direction(column: OrderedBins, cluster: int, is_high: bool) -> str:
    much = "much " if np.abs(column.differences[cluster]).max() >= MUCH else ""
    return much + column.kind.comparatives[not is_high]


def _is_shifted(own: Percentiles, everyone: Percentiles) -> bool:
    """Whether a cluster lies to one side of everyone."""
    is_far = abs(own.median - everyone.median) >= LEAST_SHIFT * everyone.iqr
    if own.p25 <= everyone.median <= own.p75:
        # A wide cluster may lie at both ends, and its median then falls on one by chance.
        return is_far and NARROWER * own.iqr <= everyone.iqr
    # If the whole cluster is at 0, the medians "0 vs 1" would hide that. A share tells it.
    return is_far or own.iqr > 0


def _telling_levels(differences: Floats) -> list[int]:
    """The few levels that a cluster is; or if no few say enough, the one that it most lacks."""
    order = np.argsort(-differences, kind="stable")[:MOST_LEVELS]
    enough = np.cumsum(differences[order]) >= -ABSENCE_WORTH * differences.min()
    return order[: enough.argmax() + 1].tolist() if enough.any() else [int(differences.argmin())]


def _levels(column: Binned, cluster: int) -> Trait | None:
    """The share of a cluster at its telling levels."""
    chosen = _telling_levels(column.differences[cluster])
    shares = column.inside[cluster, chosen].sum(), column.overall[chosen].sum()
    levels = [str(column.points[at]) for at in chosen]
    subject = f"{shortened(column.name)} = {listed(map(shortened, levels), last=' or ')}"
    others = (shortened(without_symbol(level)) for level in levels[1:])
    plain = listed([column.plain(column.condition(chosen[0])), *others], last=" or ")
    lead = "seldom " if shares[0] < shares[1] else "often " if shares[0] < 0.5 else ""
    return _share(column, subject, shares, plain, lead + plain)


def _threshold(column: OrderedBins, cluster: int, at: int, negated: bool) -> Trait | None:
    """The share of a cluster up to a cut or, if `negated`, above it."""
    below = np.array([column.inside[cluster, at], column.overall[at]])
    condition, noun, is_high = column.condition(at, negated), column.noun, below[0] < below[1]
    plain, phrase = column.plain(condition), column.extent(is_high)
    if column.everyone.least == 0 == column.condition(at).value:
        if is_high:
            lead = "often " if below[0] >= 0.5 else "" if noun.is_state else "with "
            phrase = lead + noun.words
        else:
            phrase = f"{'no' if below[0] > 0.9 else 'seldom'} {noun.words}"
    return _share(column, str(condition), 1 - below if negated else below, plain, phrase)


def _share(column: Binned, subject: str, shares: Any, plain: str, phrase: str) -> Trait | None:
    value, everyone = map(float, shares)
    texts = percent(value), percent(everyone)
    if texts[0] == texts[1]:
        return None
    direction = "more often" if value > everyone else "less often"
    return Trait(column.name, "share", subject, value, everyone, *texts, direction, plain, phrase)


def _correlations(columns: Sequence[Binned], cluster: int) -> Floats:
    """Absolute correlations of the columns: of bins, which are nearly ranks, or of one level."""
    step = len(columns[0].codes) // CORRELATION_ROWS + 1
    centred = np.zeros((len(columns), len(columns[0].codes[::step])))
    for line, column in zip(centred, columns, strict=True):
        codes = column.codes[::step]
        scores = codes[codes >= 0]
        if not isinstance(column, OrderedBins):
            scores = np.isin(scores, _telling_levels(column.differences[cluster])).astype(int)
        line[codes >= 0] = scores - scores.sum() / max(len(scores), 1)
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-12)
    return np.asarray(np.abs(centred @ centred.T))


def _varied(strength: Floats, correlations: Floats, count: int) -> list[int]:
    """A greedy choice by strength, which is marked down by up to half for repeating a trait."""
    chosen: list[int] = []
    for _ in range(count):
        repeats = correlations[:, chosen]
        worth = strength * (1 - repeats.max(axis=1, initial=0) ** 2 / 2)
        for allowed, most in enumerate(MOST_CORRELATIONS):
            worth[(repeats > most).sum(axis=1) > allowed] = 0
        worth[chosen] = 0
        if not worth.any():
            break
        chosen.append(int(worth.argmax()))
    return chosen
