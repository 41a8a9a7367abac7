"""The few traits that set a cluster apart from everyone else."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from somlens.arrays import Flags, Floats
from somlens.explain.bins import FEWEST_ROWS, Binned
from somlens.wording import percent, shortened

CANDIDATES = 30  # the strongest columns, among which varied traits are looked for
WEAKEST = 0.1  # a difference of under ten points is not worth a reader's time
TELLING = 0.2  # of everyone's middle half: closer medians say little
NARROWER = 0.6  # the ratio of two middle halves at which one is plainly the narrower
LOPSIDED = 0.3  # a share of an amount is hard to read, so it needs a difference of 30 points
RANGE_WORTH = 0.7  # "in the middle" tells a reader less than "high" or "low"
RARE = 0.9  # of the other rows must differ, for a trait of one or two rows
ALIKE = (0.97, 0.85, 0.65)  # rank correlations that bar a second, third and fourth such trait


@dataclass(frozen=True)
class Trait:
    """One way in which a cluster differs, in the column's own units."""

    column: str
    kind: Literal["median", "range", "share"]
    subject: str
    """The column; for a share, the condition that the rows meet."""
    value: float
    """A median or a share. A range is the middle half of the rows, and this its median."""
    everyone: float
    value_text: str
    everyone_text: str
    quantiles: tuple[tuple[float, ...], ...] = ()
    """Unless a share: the 2, 25, 50, 75 and 98% points of the cluster, then of everyone."""

    def __str__(self) -> str:
        if self.kind == "median":
            return f"{self.subject} {self.value_text} vs {self.everyone_text}"
        if self.kind == "range":
            return f"{self.subject} typically {self.value_text} (vs {self.everyone_text})"
        return f"{self.value_text} have {self.subject} (vs {self.everyone_text})"


def strengths(column: Binned) -> Floats:
    """For each cluster, the most that a level or a range is commoner there than elsewhere."""
    gaps = column.gaps
    if column.marks is None:
        return np.asarray(np.abs(gaps).max(axis=1, initial=0))
    return np.asarray(gaps.max(axis=1, initial=0) - gaps.min(axis=1, initial=0))


def traits_of(
    cluster: int, columns: Sequence[Binned], strength: Floats, count: int
) -> tuple[Trait, ...]:
    """Up to `count` traits, strongest first, preferring those that add something new."""
    if not columns:
        return ()
    sample = columns[0].sample
    floor = _floor(len(sample.members[cluster]), len(sample.clusters), len(columns))
    best = [at for at in np.argsort(-strength, kind="stable")[:CANDIDATES] if strength[at] >= floor]
    found = {at: trait for at in best if (trait := _trait(columns[at], cluster))}
    if not found:
        return ()
    traits = list(found.values())
    worth = strength[list(found)] * [RANGE_WORTH if t.kind == "range" else 1 for t in traits]
    chosen = _varied(worth, _likeness([columns[at] for at in found], cluster), count)
    return tuple(traits[at] for at in sorted(chosen, key=lambda at: -worth[at]))


def _floor(n_inside: int, n_rows: int, n_columns: int) -> float:
    """The strength that the luckiest of so many columns reaches in about 1 cluster in 100.

    A strength is Kuiper's statistic. Half the rows differing is worth telling, however few.
    """
    spread = 1 / max(n_inside, 1) + 1 / max(n_rows - n_inside, 1)
    return float(np.clip(np.sqrt((4 + np.log(n_columns) / 2) * spread), WEAKEST, 0.5))


def _trait(column: Binned, cluster: int) -> Trait | None:
    """The plainest true statement whose two figures differ, if there is one."""
    gaps = column.gaps[cluster]
    is_tiny = column.sample.sizes[cluster] < FEWEST_ROWS  # its median would spell out a row
    if is_tiny and np.abs(gaps).max() < RARE:
        return None
    if column.marks is None:
        return _share(column, cluster, _telling_level(gaps), negated=False)
    at = int(np.abs(gaps).argmax())
    if not column.is_amount:
        return _share(column, cluster, at, negated=True)
    if not is_tiny and (trait := _amount(column, cluster)):
        return trait
    _, low, median, high = column.marks[-1, :4]
    if median in (low, high) or abs(gaps[at]) >= LOPSIDED:  # mostly zero, say, or a long tail
        return _share(column, cluster, at, negated=bool(gaps[at] < 0))
    return None


def _amount(column: Binned, cluster: int) -> Trait | None:
    """Medians. A cluster in the middle, or at both ends, has everyone's: it is told by a range."""
    assert column.marks is not None
    own, everyone = map(tuple, column.marks[[cluster, -1], :5].tolist())
    widths = own[3] - own[1], everyone[3] - everyone[1]
    kind: Literal["median", "range"] = "median"
    texts = [column.text(marks[2]) for marks in (own, everyone)]
    if texts[0] == texts[1] or not _is_shifted(own, everyone):
        if not 0 < min(widths) < NARROWER * max(widths):
            return None
        kind = "range"
        texts = [f"{column.text(marks[1])} to {column.text(marks[3])}" for marks in (own, everyone)]
    name, quantiles = shortened(column.name), (own, everyone)
    return Trait(column.name, kind, name, own[2], everyone[2], texts[0], texts[1], quantiles)


def _is_shifted(own: Sequence[float], everyone: Sequence[float]) -> bool:
    """Whether a cluster lies to one side, given the 2, 25, 50 and 75% points."""
    (low, median, high), usual, width = own[1:4], everyone[2], everyone[3] - everyone[1]
    is_far = abs(median - usual) >= TELLING * width
    if low <= usual <= high:
        return is_far and NARROWER * (high - low) <= width  # a wide one may lie at both ends
    return is_far or low < high  # "0 vs 1" would hide that a whole cluster is at 0


def _telling_level(gaps: Floats) -> int:
    """What a cluster is says more than what it is not, so an absent level counts for less."""
    return int(np.maximum(gaps, -0.7 * gaps).argmax())


def _share(column: Binned, cluster: int, at: int, negated: bool) -> Trait | None:
    shares = np.array([column.inside[cluster, at], column.overall[at]])
    value, everyone = (1 - shares if negated else shares).tolist()
    texts = percent(value), percent(everyone)
    if texts[0] == texts[1]:
        return None
    return Trait(column.name, "share", str(column.condition(at, negated)), value, everyone, *texts)


def _likeness(columns: Sequence[Binned], cluster: int) -> Floats:
    """Absolute correlations of the columns' bin numbers, which are nearly their ranks."""
    step = len(columns[0].codes) // 2000 + 1  # 2,000 rows give a correlation to 0.02
    ranks = np.zeros((len(columns), len(columns[0].codes[::step])))
    for line, column in zip(ranks, columns, strict=True):
        codes = column.codes[::step]
        known: Flags = codes <= len(column.points)
        scores = (
            codes if column.marks is not None else codes == _telling_level(column.gaps[cluster])
        )
        line[known] = scores[known] - scores[known].sum() / max(known.sum(), 1)
    ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-12)
    return np.asarray(np.abs(ranks @ ranks.T))


def _varied(strength: Floats, likeness: Floats, count: int) -> list[int]:
    """Choose greedily by strength, marked down by up to half for repeating a chosen trait."""
    chosen: list[int] = []
    for _ in range(count):
        repeats = likeness[:, chosen]
        closest = repeats.max(axis=1, initial=0)
        worth = strength * (1 - closest**2 / 2)
        for allowed, alike in enumerate(ALIKE):
            worth[(repeats > alike).sum(axis=1) > allowed] = 0
        worth[chosen] = 0
        if not worth.any():
            break
        chosen.append(int(worth.argmax()))
    return chosen
