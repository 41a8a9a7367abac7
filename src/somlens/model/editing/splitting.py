"""Dividing one cluster of a rule, while the others keep their rows.

A cluster with enough parts shares them out. Otherwise a part is replaced by children. At their
rows' means these would take rows from the neighbours, so they are drawn back towards their parent.
"""

from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.learn.agreement import crosstab
from somlens.learn.mixture import Mixture, coordinates
from somlens.model.methods import Mapped
from somlens.model.recipe import Recipe
from somlens.model.rule import Rule
from somlens.rows.interface import Block
from somlens.rows.local import ArrayRows
from somlens.rows.passes import Tally
from somlens.rows.search import Search

# Children may take this share of the other clusters' rows, and all the rows that cross the
# cluster's outer border may come to the second share of its own.
_MOST_TAKEN, _MOST_CROSSING = 0.015, 0.15
# Children are tried at these shares of the way from their parent to their rows' means.
_REACHES = 0.8 ** np.arange(30)
# Identical rows have no spread, and would make the odds between children infinite.
_MOST_SHARPNESS = 1e6


class Split(NamedTuple):
    """A rule in which the first group has the cluster's number, and the others come last."""

    rule: Rule
    parents: Ints
    """For each part, the one that it was, or came from, before the split."""


def split_rule(rule: Rule, recipe: Recipe, rows: ArrayRows, cluster: int, n: int) -> Split | None:
    """`cluster` in `n` groups by the recipe's method; None if its rows or units are too few."""
    inside = np.flatnonzero(rule.clusters(rows.values) == cluster)
    if len(inside) < n:
        return None
    own = rows.take(inside)
    mapped = Mapped(own, rule.space, partial(recipe.rng, "k"), rule.som)
    # A clusterer that finds its own number has already declined to divide these rows.
    division = (recipe if recipe.takes_k else replace(recipe, clusterer="kmeans")).divide(mapped, n)
    if len(np.unique(division.clusters(own.values))) < n:
        return None
    if rule.parts_are_units:
        return _shared_out(rule, cluster, division.part_clusters)
    pieces = np.full(rows.n_rows, -1)
    pieces[inside] = division.parts.nearest(own.values)
    return carved(rule, rows, cluster, pieces, division.part_clusters)


def carved(rule: Rule, rows: ArrayRows, cluster: int, pieces: Ints, groups: Ints) -> Split:
    """`cluster` divided as some of its rows are: each is in a piece, and each piece in a group.

    The other rows have the piece -1.
    """
    parts, n_parts = rule.parts.nearest(rows.values), len(rule.part_clusters)
    mass = crosstab(parts, pieces, (n_parts, len(groups)), rows.weights)[:-1, :-1]
    mass[rule.part_clusters != cluster] = 0
    occupied = np.flatnonzero(mass.any(axis=1))
    votes = np.array([mass[:, groups == group].sum(axis=1) for group in range(groups.max() + 1)])
    if len(np.unique(votes.argmax(axis=0)[occupied])) == len(votes):
        return _shared_out(rule, cluster, votes.argmax(axis=0))
    # Each part keeps its main piece, and each piece gets a child in its main part.
    wanted, found = np.zeros(mass.shape, bool), np.flatnonzero(mass.any(axis=0))
    wanted[occupied, mass[occupied].argmax(axis=1)] = wanted[
        mass[:, found].argmax(axis=0), found
    ] = 1
    mothers, own_pieces = np.nonzero(wanted)
    children = np.full((n_parts + 1, len(groups) + 1), -1, np.int32)
    children[mothers, own_pieces] = np.arange(len(mothers))
    means = _means(rows, children[parts, pieces], mothers)
    others = np.flatnonzero(rule.part_clusters != cluster)
    parents = np.append(others, mothers)
    table = np.append(rule.part_clusters[others], _numbers(rule, cluster, groups[own_pieces]))

    weights = np.ones(rows.n_rows) if rows.weights is None else rows.weights
    was_inside = rule.clusters(rows.values) == cluster
    for reach in _REACHES:
        divided = replace(rule, parts=_bred(rule.parts, parents, means, reach), part_clusters=table)
        is_inside = divided.parts.nearest(rows.values) >= len(others)
        if (
            weights[is_inside & ~was_inside].sum() <= _MOST_TAKEN * weights[~was_inside].sum()
            and weights[is_inside != was_inside].sum() <= _MOST_CROSSING * weights[was_inside].sum()
        ):
            break
    if mixture := divided.mixture:
        for mother in np.flatnonzero(np.bincount(mothers) > 1):
            mixture = _sharpened(mixture, np.flatnonzero(parents == mother), rows.values, weights)
        divided = replace(divided, parts=mixture)
    return Split(divided, parents)


def _sharpened(mixture: Mixture, family: Ints, values: Floats, weights: Floats) -> Mixture:
    """The mixture in which the odds between the Gaussians of `family` are those of their rows.

    One's lead over another is about normal on each side, so Fisher's discriminant gives the factor.
    """
    scores, parts = mixture.scores(values), mixture.nearest(values)
    between = within = 0.0
    for own, other in permutations(np.intersect1d(family, parts), 2):
        leads, mass = (scores[own] - scores[other])[parts == own], weights[parts == own]
        between += (mean := np.average(leads, weights=mass))
        within += np.average((leads - mean) ** 2, weights=mass) / 2
    factors = np.zeros((1, mixture.n_parts))
    factors[0, family] = max(between / max(within, between / _MOST_SHARPNESS, 1e-300), 1)
    earlier = [] if mixture.sharpness is None else [mixture.sharpness]
    return replace(mixture, sharpness=np.vstack([*earlier, factors]))


def _shared_out(rule: Rule, cluster: int, groups: Ints) -> Split:
    """The cluster's parts in their `groups`, of which there is one for every part of the rule."""
    table = np.where(
        rule.part_clusters == cluster, _numbers(rule, cluster, groups), rule.part_clusters
    )
    return Split(replace(rule, part_clusters=table), np.arange(len(table)))


def _numbers(rule: Rule, cluster: int, groups: Ints) -> Ints:
    return np.where(groups == 0, cluster, rule.n_clusters - 1 + groups)


def _means(rows: ArrayRows, children: Ints, mothers: Ints) -> Floats:
    """Each child's mean row. Where it has only blanks, it has its whole family's mean."""
    block, blanks = Block(rows.values, rows.weights, 0), rows.summary.has_blanks
    families = np.append(mothers, -1).astype(np.int32)[children]
    everyone = np.tile(rows.summary.mean, (mothers.max() + 1, 1))
    shared = Tally.of(block, families, len(everyone), blanks).means(everyone)[mothers]
    return Tally.of(block, children, len(mothers), blanks).means(shared)


def _bred(parts: Search | Mixture, parents: Ints, means: Floats, reach: float) -> Search | Mixture:
    """Copies of the `parents`, with the last ones moved `reach` of the way to `means`."""
    last = slice(len(parents) - len(means), None)
    if isinstance(parts, Search):
        points, space = parts.prototypes[parents], parts.space
        goals = space.directions(means) if space.metric == "cosine" else means
        points[last] += reach * (goals - points[last])
        return Search(points, space)
    copies = parts.subset(parents)
    centres, log_shares = copies.means.copy(), copies.log_shares.copy()
    steps = coordinates(means, parts.origin, parts.axes).T - centres[last]
    centres[last] += reach * steps
    # This blends the log densities of parent and child, so the border between children stays put.
    lengths = np.einsum("ki,kij,kj->k", steps, copies.precisions[last], steps)
    log_shares[last] -= reach * (1 - reach) * lengths / 2
    return replace(copies, means=centres, log_shares=log_shares)
