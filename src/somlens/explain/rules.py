"""A short rule for each cluster, and how often it is right."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.explain.bins import Binned
from somlens.explain.sample import weigh
from somlens.wording import Condition

MOST_CONDITIONS = 3
LEAST_GAIN = 0.015  # of F1: a condition that adds less is not worth reading
DIGIT_COST = 0.002  # of F1: what a rounder threshold may give up, for each digit that it saves
CANDIDATES = 12  # a cluster's strongest columns; weaker ones hardly ever enter a short rule


@dataclass(frozen=True)
class Rule:
    """Conditions that together pick out a cluster."""

    conditions: tuple[Condition, ...]
    precision: float
    """The share of the rows that meet the rule which are in the cluster."""
    coverage: float
    """The share of the cluster's rows that meet the rule."""

    def __str__(self) -> str:
        return " and ".join(map(str, self.conditions))


class _Step(NamedTuple):
    f1: float
    condition: Condition
    met: Flags


def rule_of(cluster: int, columns: Sequence[Binned], strength: Floats) -> Rule | None:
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
        for _ in steps:  # the earlier conditions can loosen, now that another does part of the job
            trial = [*trial[1:], _best_step(best, inside, trial[1:])]
        if trial[-1].f1 < f1 + LEAST_GAIN:
            break
        f1, steps = trial[-1].f1, [*trial[1:], trial[0]]
    if not steps:
        return None
    met = np.logical_and.reduce([step.met for step in steps])
    right = weights[met & inside].sum()
    order = [column.name for column in best]
    conditions = sorted(
        {step.condition for step in steps}, key=lambda c: (order.index(c.column), str(c))
    )
    return Rule(tuple(conditions), float(right / weights[met].sum()), float(right / size))


def _best_step(columns: Sequence[Binned], inside: Flags, others: list[_Step]) -> _Step:
    """The best condition to join to `others`."""
    weights = columns[0].sample.weights
    size = weights[inside].sum()
    rows = np.flatnonzero(np.logical_and.reduce([weights > 0, *(step.met for step in others)]))
    inside, weights = inside[rows], weights[rows]
    scores = [_f1_scores(column, column.codes[rows], inside, weights, size) for column in columns]
    # Rounded, so that among equals the stronger column wins and not the luckier sum.
    winner = int(np.argmax([round(f1.max(), 9) for f1 in scores]))
    column, f1 = columns[winner], scores[winner]
    worth = f1 - DIGIT_COST * column.digits
    negated, at = map(int, np.unravel_index(worth.round(9).argmax(), f1.shape))
    met = column.codes == at if column.marks is None else column.codes <= at
    if negated:
        met = ~met & (column.codes <= len(column.points))
    return _Step(f1[negated, at], column.condition(at, bool(negated)), met)


def _f1_scores(column: Binned, codes: Ints, inside: Flags, weights: Floats, size: float) -> Floats:
    """Shape (2, conditions): the F1 of each condition, then of its opposite."""
    width = len(column.points) + 2
    mass = weigh(inside * width + codes, weights, 2 * width).reshape(2, width)[:, :-1]
    meeting = column.meeting(mass)
    wrong, right = np.stack([meeting, mass.sum(axis=1, keepdims=True) - meeting], axis=1)
    return np.asarray(2 * right / (right + wrong + size))
