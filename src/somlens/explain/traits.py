"""The few traits that set a cluster apart from everyone else."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from somlens.arrays import Flags, Floats
from somlens.explain.bins import FEWEST_ROWS, Binned
from somlens.explain.wording import between, percent, shortened

CANDIDATES = 30  # the strongest columns, among which varied traits are looked for
WEAKEST = 0.1  # a difference of under ten points is not worth a reader's time
TELLING = 0.2  # of the interquartile range: closer medians hide what a share would show
CHANCE = 1.63  # over the root of the row count: the Kolmogorov distance that 1 in 100 reaches
ALIKE = (0.97, 0.85, 0.65)  # rank correlations that bar a second, third and fourth such trait


@dataclass(frozen=True)
class Trait:
    """One way in which a cluster differs, in the column's own units."""

    column: str
    kind: Literal["median", "share"]
    subject: str
    """The column for a median; for a share, the condition that the rows meet."""
    value: float
    everyone: float
    value_text: str
    everyone_text: str
    quantiles: tuple[tuple[float, ...], ...] = ()
    """With a median: the 2, 25, 50, 75 and 98% points of the cluster, then of everyone."""

    def __str__(self) -> str:
        if self.kind == "median":
            return f"{self.subject} {self.value_text} vs {self.everyone_text}"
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
    n_rows = len(columns[0].sample.members[cluster]) if columns else 0
    if n_rows < FEWEST_ROWS:
        return ()
    floor = max(min(CHANCE / np.sqrt(n_rows), 0.5), WEAKEST)
    best = [at for at in np.argsort(-strength, kind="stable")[:CANDIDATES] if strength[at] >= floor]
    found = [(at, trait) for at in best if (trait := _trait(columns[at], cluster))]
    if not found:
        return ()
    kept = [at for at, _ in found]
    likeness = _likeness([columns[at] for at in kept], cluster)
    return tuple(found[at][1] for at in sorted(_varied(strength[kept], likeness, count)))


def _trait(column: Binned, cluster: int) -> Trait | None:
    """The plainest true statement whose two figures differ, if there is one."""
    gaps = column.gaps[cluster]
    inside, overall = column.inside[cluster], column.overall
    if column.marks is None:
        at = _telling_level(gaps)
        return _share(column, str(column.condition(at)), inside[at], overall[at])
    if min(gaps.max(), -gaps.min()) > 0.4 * np.abs(gaps).max():
        # A cluster in the middle, or at both ends, has everyone's median and yet is distinct.
        low, high = sorted((int(gaps.argmin()), int(gaps.argmax())))
        subject = between(column.name, float(column.points[low]), float(column.points[high]))
        return _share(column, subject, inside[high] - inside[low], overall[high] - overall[low])
    texts = column.median_text(cluster), column.median_text(-1)
    own, everyone = map(tuple, column.marks[[cluster, -1], :5].tolist())
    apart = abs(own[2] - everyone[2]) >= TELLING * (everyone[3] - everyone[1])
    if column.is_amount and apart and texts[0] != texts[1]:
        name = shortened(column.name)
        return Trait(column.name, "median", name, own[2], everyone[2], *texts, (own, everyone))
    at = int(np.abs(gaps).argmax())
    return _share(column, str(column.condition(at, negated=True)), 1 - inside[at], 1 - overall[at])


def _telling_level(gaps: Floats) -> int:
    """What a cluster is says more than what it is not, so an absent level counts for less."""
    return int(np.maximum(gaps, -0.7 * gaps).argmax())


def _share(column: Binned, subject: str, value: float, everyone: float) -> Trait | None:
    texts = percent(value), percent(everyone)
    if texts[0] == texts[1]:
        return None
    return Trait(column.name, "share", subject, float(value), float(everyone), *texts)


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
