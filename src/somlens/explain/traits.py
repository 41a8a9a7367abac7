"""The few traits that set a cluster apart from everyone else."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from somlens.arrays import Floats
from somlens.explain.bins import FEWEST_ROWS, Binned, OrderedBins, Percentiles
from somlens.wording import percent, shortened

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
# Rank correlations above these bar a second, a third and a fourth trait that says the same.
MOST_CORRELATIONS = (0.97, 0.85, 0.65)
# This many rows give a correlation to 0.02.
CORRELATION_ROWS = 2_000


@dataclass(frozen=True)
class Trait:
    """One way in which a cluster differs, in the column's own units of measure."""

    column: str
    kind: Literal["median", "range", "share"]
    subject: str
    """The column, or for a share the condition that the rows meet."""
    value: float
    """The cluster's median or share. A range is the middle half of its rows, around this median."""
    everyone: float
    value_text: str
    everyone_text: str
    quantiles: tuple[tuple[float, ...], ...] = ()
    """The 2, 25, 50, 75 and 98% points of the cluster, then of everyone. A share has none."""

    def __str__(self) -> str:
        if self.kind == "median":
            return f"{self.subject} {self.value_text} vs {self.everyone_text}"
        if self.kind == "range":
            return f"{self.subject} typically {self.value_text} (vs {self.everyone_text})"
        return f"{self.value_text} have {self.subject} (vs {self.everyone_text})"

    @property
    def axis(self) -> tuple[float, float]:
        """The ends of an axis that holds the cluster's middle half and nearly everyone."""
        own, everyone = self.quantiles
        return min(own[1], everyone[0]), max(own[3], everyone[4])


def traits_of(
    cluster: int, columns: Sequence[Binned], strength: Floats, count: int
) -> tuple[Trait, ...]:
    """Up to `count` traits, strongest first, preferring those that add something new."""
    if not columns:
        return ()
    sample = columns[0].sample
    least = _least_strength(len(sample.members[cluster]), len(sample.clusters), len(columns))
    best = [at for at in np.argsort(-strength, kind="stable")[:CANDIDATES] if strength[at] >= least]
    found = {at: trait for at in best if (trait := _trait(columns[at], cluster))}
    if not found:
        return ()
    traits = list(found.values())
    worth = strength[list(found)] * [RANGE_WORTH if t.kind == "range" else 1 for t in traits]
    chosen = _varied(worth, _correlations([columns[at] for at in found], cluster), count)
    return tuple(traits[at] for at in sorted(chosen, key=lambda at: -worth[at]))


def _least_strength(n_inside: int, n_rows: int, n_columns: int) -> float:
    """The strength that the luckiest of so many columns reaches by chance in 1 cluster in 100.

    It is never above a half, because half the rows differing is worth telling, however few.
    """
    variance = 1 / max(n_inside, 1) + 1 / max(n_rows - n_inside, 1)
    return float(np.clip(np.sqrt((4 + np.log(n_columns) / 2) * variance), WEAKEST, 0.5))


def _trait(column: Binned, cluster: int) -> Trait | None:
    """The plainest true statement whose two figures differ, if there is one."""
    differences = column.differences[cluster]
    at = int(np.abs(differences).argmax())
    is_tiny = column.sample.sizes[cluster] < FEWEST_ROWS
    if is_tiny and abs(differences[at]) < LEAST_TINY_DIFFERENCE:
        return None
    if not isinstance(column, OrderedBins):
        return _share(column, cluster, _telling_level(differences), negated=False)
    if not column.is_amount:
        return _share(column, cluster, at, negated=True)
    # The median of a tiny cluster would spell out a row.
    if not is_tiny and (trait := _median_or_range(column, cluster)):
        return trait
    is_mostly_one_value = column.everyone.median in (column.everyone.p25, column.everyone.p75)
    if is_mostly_one_value or abs(differences[at]) >= LEAST_TAIL_DIFFERENCE:
        return _share(column, cluster, at, negated=bool(differences[at] < 0))
    return None


def _median_or_range(column: OrderedBins, cluster: int) -> Trait | None:
    """The medians, or the middle halves for a cluster that lies in the middle or at both ends."""
    own, everyone = both = column.by_cluster[cluster], column.everyone
    kind: Literal["median", "range"] = "median"
    texts = [column.text(side.median) for side in both]
    if texts[0] == texts[1] or not _is_shifted(own, everyone):
        if not 0 < min(own.iqr, everyone.iqr) < NARROWER * max(own.iqr, everyone.iqr):
            return None
        kind = "range"
        texts = [f"{column.text(side.p25)} to {column.text(side.p75)}" for side in both]
    subject, points = shortened(column.name), (own[:5], everyone[:5])
    return Trait(
        column.name, kind, subject, own.median, everyone.median, texts[0], texts[1], points
    )


def _is_shifted(own: Percentiles, everyone: Percentiles) -> bool:
    """Whether a cluster lies to one side of everyone."""
    is_far = abs(own.median - everyone.median) >= LEAST_SHIFT * everyone.iqr
    if own.p25 <= everyone.median <= own.p75:
        # A wide cluster may lie at both ends, and its median then falls on one by chance.
        return is_far and NARROWER * own.iqr <= everyone.iqr
    # If the whole cluster is at 0, the medians "0 vs 1" would hide that. A share tells it.
    return is_far or own.iqr > 0


def _telling_level(differences: Floats) -> int:
    """The level whose presence, or else absence, says most about a cluster."""
    return int(np.maximum(differences, -ABSENCE_WORTH * differences).argmax())


def _share(column: Binned, cluster: int, at: int, negated: bool) -> Trait | None:
    shares = np.array([column.inside[cluster, at], column.overall[at]])
    value, everyone = (1 - shares if negated else shares).tolist()
    texts = percent(value), percent(everyone)
    if texts[0] == texts[1]:
        return None
    return Trait(column.name, "share", str(column.condition(at, negated)), value, everyone, *texts)


def _correlations(columns: Sequence[Binned], cluster: int) -> Floats:
    """Absolute correlations of the columns: of bins, which are nearly ranks, or of one level."""
    step = len(columns[0].codes) // CORRELATION_ROWS + 1
    centred = np.zeros((len(columns), len(columns[0].codes[::step])))
    for line, column in zip(centred, columns, strict=True):
        codes = column.codes[::step]
        scores = codes[codes >= 0]
        if not isinstance(column, OrderedBins):
            scores = scores == _telling_level(column.differences[cluster])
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
