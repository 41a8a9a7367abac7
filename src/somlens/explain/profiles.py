"""Who is in each cluster: its size, its traits, and a rule of thumb that picks it out."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.explain.bins import Binned
from somlens.explain.observations import StratifiedSample
from somlens.explain.phrases import labels_from
from somlens.explain.traits import Trait, traits_of
from somlens.learn.agreement import crosstab
from somlens.wording import Condition

MOST_TRAITS, MOST_DESCRIBED_TRAITS, MOST_CONDITIONS = 4, 2, 3
# A rule draws on this many of its cluster's strongest columns. Weaker ones hardly ever enter.
CANDIDATES = 12
# A condition that adds less than this to a rule's F1 score is not worth reading.
LEAST_GAIN = 0.015
# A rounder threshold may give up this much of the F1 score for each digit that it saves.
DIGIT_COST = 0.002


@dataclass(frozen=True)
class RuleOfThumb:
    """Conditions that together pick out a cluster."""

    conditions: tuple[Condition, ...]
    precision: float
    """The share of the rows that meet the rule which are in the cluster."""
    coverage: float
    """The share of the cluster's rows that meet the rule."""

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions))


@dataclass(frozen=True)
class Profile:
    cluster: int
    label: str
    """A few words from its strongest traits, to know it by until it has a name."""
    size: int
    share: float
    """The cluster's share of the rows that have a cluster, or of their sample weights."""
    traits: tuple[Trait, ...]
    described: tuple[Trait, ...]
    """The traits of columns that were described but not fitted on."""
    rule: RuleOfThumb | None

    @property
    def without_traits(self) -> str:
        """What to say in place of traits, if there are none."""
        if self.rule:
            return f"Picked out by {self.rule}."
        return "Nothing stands out." if self.size else "No row falls here."


def profiles_of(
    sample: StratifiedSample,
    fitted: Sequence[Binned],
    described: Sequence[Binned] = (),
    n_rules: float = inf,
) -> tuple[Profile, ...]:
    """A profile of each cluster. The first `n_rules` get a rule, on the `fitted` columns."""
    k = len(sample.sizes)
    fitted_strengths, described_strengths = _strengths(fitted, k), _strengths(described, k)
    traits = [traits_of(c, fitted, fitted_strengths[c], MOST_TRAITS) for c in range(k)]
    labels = labels_from([[trait.phrase for trait in own] for own in traits])
    return tuple(
        Profile(
            cluster,
            labels[cluster],
            int(sample.sizes[cluster]),
            float(sample.mass[cluster] / sample.mass.sum()),
            traits[cluster],
            traits_of(cluster, described, described_strengths[cluster], MOST_DESCRIBED_TRAITS),
            _rule_of(cluster, fitted, fitted_strengths[cluster]) if cluster < n_rules else None,
        )
        for cluster in range(k)
    )


def _strengths(columns: Sequence[Binned], n_clusters: int) -> Floats:
    """Each column's strength for each cluster, shape (clusters, columns)."""
    # Rounding makes a tie go to the earlier column on every machine.
    return np.reshape([column.strengths for column in columns], (-1, n_clusters)).T.round(9)


class _Step(NamedTuple):
    """A condition of a growing rule, the rule's F1 score with it, and the rows that meet it."""

    f1: float
    condition: Condition
    met: Flags


def _rule_of(cluster: int, columns: Sequence[Binned], strength: Floats) -> RuleOfThumb | None:
    """The rule of highest F1 that a greedy search finds; None if none beats taking every row."""
    best = [columns[at] for at in np.argsort(-strength, kind="stable")[:CANDIDATES] if strength[at]]
    if not best:
        return None
    weights, inside = best[0].sample.weights, best[0].sample.clusters == cluster
    size = weights[inside].sum()
    steps: list[_Step] = []
    f1 = 2 * size / (size + weights.sum())
    while len(steps) < MOST_CONDITIONS and f1 < 1 - LEAST_GAIN:
        trial = [*steps, _best_step(best, inside, steps)]
        # Choose each earlier condition again: it can loosen, now that another shares its job.
        for _ in steps:
            trial = [*trial[1:], _best_step(best, inside, trial[1:])]
        if trial[-1].f1 < f1 + LEAST_GAIN:
            break
        f1, steps = trial[-1].f1, [*trial[1:], trial[0]]
    if not steps:
        return None

    def score(kept: list[_Step]) -> tuple[float, float, float]:
        """The F1 score, the precision and the coverage."""
        met = np.logical_and.reduce([step.met for step in kept])
        right, chosen = weights[met & inside].sum(), weights[met].sum()
        return 2 * right / (chosen + size), float(right / chosen), float(right / size)

    # A condition that was chosen again can leave an earlier one with nothing to add.
    for at in reversed(range(len(steps))):
        others = steps[:at] + steps[at + 1 :]
        if others and score(others)[0] > f1 - LEAST_GAIN:
            steps = others
    order = [column.name for column in best]
    conditions = sorted((s.condition for s in steps), key=lambda c: (order.index(c.column), str(c)))
    return RuleOfThumb(tuple(conditions), *score(steps)[1:])


def _best_step(columns: Sequence[Binned], inside: Flags, others: list[_Step]) -> _Step:
    """The best condition to join to `others`."""
    weights = columns[0].sample.weights
    size = weights[inside].sum()
    rows = np.flatnonzero(np.logical_and.reduce([weights > 0, *(step.met for step in others)]))
    sides, weights = inside[rows].astype(np.intp), weights[rows]
    scores = [_f1_scores(column, column.codes[rows], sides, weights, size) for column in columns]
    # Rounding makes the stronger of two equal columns win, and not the one with the luckier sum.
    winner = int(np.argmax([round(f1.max(), 9) for f1 in scores]))
    column, f1 = columns[winner], scores[winner]
    worth = f1 - DIGIT_COST * column.digits
    negated, at = map(int, np.unravel_index(worth.round(9).argmax(), f1.shape))
    met = column.rows_meeting(at)
    if negated:
        met = ~met & (column.codes >= 0)
    return _Step(f1[negated, at], column.condition(at, bool(negated)), met)


def _f1_scores(column: Binned, codes: Ints, sides: Ints, weights: Floats, size: float) -> Floats:
    """The F1 score of each condition and then of its opposite, shape (2, conditions).

    `sides` is 1 for a row in the cluster and 0 for any other. `size` is the cluster's whole weight.
    """
    mass = crosstab(sides, codes, (2, column.n_bins), weights)[:-1, :-1]
    meeting = column.meeting(mass)
    wrong, right = np.stack([meeting, mass.sum(axis=1, keepdims=True) - meeting], axis=1)
    return np.asarray(2 * right / (right + wrong + size))
