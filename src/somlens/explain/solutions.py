"""The same rows cut into a few other numbers of clusters, and how rows flow between the cuts.

Each is what `recut` gives: the model's own weights and map, divided again.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from somlens.arrays import Ints
from somlens.explain.bins import bin_columns
from somlens.explain.observations import Observations, StratifiedSample
from somlens.explain.picture import Picture
from somlens.explain.profiles import Profile, profiles_of
from somlens.explain.trust import best_jaccard, in_kind
from somlens.learn.agreement import crosstab
from somlens.learn.choosing import KChoice
from somlens.model.methods import Mapped
from somlens.model.model import Model
from somlens.model.numbering import numbered
from somlens.model.rule import Rule
from somlens.rows.local import ArrayRows

# Beyond this many clusters, one more or fewer changes little, and each cut costs much.
MOST_CLUSTERS = 12


@dataclass(frozen=True)
class Solution:
    """One cut of the sample. Sizes are estimates unless the sample is the whole table."""

    profiles: tuple[Profile, ...]
    steadiness: tuple[float | None, ...]
    """Each cluster's Jaccard index with its best match in a refit."""
    picture: Picture
    """The model's picture in these clusters, without planes."""
    inflow: tuple[tuple[float, ...], ...]
    """The share of the rows in each cluster of the solution before, and in each of this one."""

    @property
    def k(self) -> int:
        return len(self.profiles)


class Recut(NamedTuple):
    """The rule for another number of clusters, and its `Solution.steadiness`."""

    rule: Rule
    steadiness: tuple[float | None, ...]


class Recutter:
    """Cuts the sample into other numbers of clusters, which is what takes the time."""

    def __init__(self, model: Model, observed: Observations) -> None:
        self._model, self._small, sample = model, observed.small_sample, observed.sample
        self._kept = {rule.n_clusters: rule for rule in model.alternatives}
        k, is_even = model.n_clusters, bool((sample.weights == 1).all())
        self._nearest = [*self._kept] or ([k - 1, k + 1] if k > 2 else [k + 1, k + 2])
        rows = ArrayRows(sample.features, None if is_even else sample.weights)
        sampling = partial(model.recipe.rng, "k")
        self._mapped = Mapped(rows, model.space, sampling, model.som, observed.sketch)
        self._resampled = _resampled(model, self._small)

    def neighbours(self) -> list[Recut]:
        """The cuts that the model keeps, or else those for the two nearest k."""
        return [cut for k in self._nearest for cut in self._cut(k)]

    def favoured(self, choice: KChoice | None) -> list[Recut]:
        """The cut for the k that the evidence favours, unless that is among the neighbours."""
        return list(self._cut(choice.k)) if choice and choice.k not in self._nearest else []

    def _cut(self, k: int) -> Iterator[Recut]:
        model, rows = self._model, self._mapped.rows
        if k == model.n_clusters or max(k, model.n_clusters) > MOST_CLUSTERS or k > rows.n_rows / 2:
            return
        rule = self._kept.get(k)
        if rule is None:
            rule = model.recipe.divide(self._mapped, k)
            rule = numbered(replace(rule, som=None), rows, False).rule
        if rule.n_clusters not in (1, model.n_clusters):
            yield Recut(rule, _steadiness(model, rule, self._small, self._resampled))


def solutions_of(
    model: Model, sample: StratifiedSample, own: Solution, marks: Ints, recuts: list[Recut]
) -> tuple[Solution, ...]:
    """The model's `own` solution among its neighbours, by rising k; none if it has no neighbour.

    `marks` has the mark in the picture of each row of the sample, or -1.
    """
    if not recuts:
        return ()
    cuts = {own.k: (own, sample.clusters)}
    for rule, steadiness in recuts:
        other = _regrouped(sample, rule)
        profiles = profiles_of(other, bin_columns(model.plan, other)[0], n_rules=0)
        picture = _picture(model, rule, own.picture, sample, other.clusters, marks)
        cuts[rule.n_clusters] = Solution(profiles, steadiness, picture, ()), other.clusters
    solutions, before, k_before = [], np.zeros_like(sample.clusters), 1
    for k, (solution, clusters) in sorted(cuts.items()):
        table = crosstab(before, clusters, (k_before, k), sample.weights)[:-1, :-1]
        inflow = tuple(map(tuple, (table / table.sum()).round(4).tolist()))
        solutions.append(replace(solution, inflow=inflow))
        before, k_before = clusters, k
    return tuple(solutions)


def _regrouped(sample: StratifiedSample, rule: Rule) -> StratifiedSample:
    clusters, k = rule.clusters(sample.features), rule.n_clusters
    sizes = np.rint(np.bincount(clusters, sample.n_rows_each, k)).astype(int)
    mass = np.bincount(clusters, sample.weights, k).astype(float)
    return replace(sample, sizes=sizes, mass=mass, clusters=clusters, sample_weights=sample.weights)


def _picture(
    model: Model, rule: Rule, own: Picture, sample: StratifiedSample, clusters: Ints, marks: Ints
) -> Picture:
    rows = crosstab(marks, clusters, (len(own.counts), rule.n_clusters), sample.n_rows_each)
    hits = Counter({(m, c): round(rows[m, c]) for m, c in np.argwhere(rows[:-1, :-1]).tolist()})
    leaders = rule.clusters(model.som.codebook) if model.som else own.clusters
    return replace(own, clusters=leaders).divided(hits)


def _resampled(model: Model, sample: StratifiedSample) -> Mapped:
    """Rows drawn with replacement, on the model's weights and map, for every k to divide."""
    rng, n_rows = np.random.default_rng(model.recipe.seed), len(sample.keys)
    draws = np.bincount(rng.integers(n_rows, size=n_rows), minlength=n_rows)
    weights = draws * sample.weights * n_rows / sample.weights.sum()
    rows = ArrayRows(sample.features[draws > 0], weights[draws > 0])
    return Mapped(rows, model.space, partial(model.recipe.rng, "k"), model.som)


def _steadiness(
    model: Model, rule: Rule, sample: StratifiedSample, resampled: Mapped
) -> tuple[float | None, ...]:
    """`Solution.steadiness`, from just one refit, since each costs as much as the cut itself."""
    k, recipe = rule.n_clusters, in_kind(model.recipe, rule)
    again = recipe.divide(resampled, min(k, resampled.rows.n_rows))
    both = rule.clusters(sample.features), again.clusters(sample.features)
    return tuple(best_jaccard(crosstab(*both, (k, k), sample.weights)).tolist())
