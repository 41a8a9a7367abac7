"""The last step of a fit: count each cluster's rows, and number the clusters by falling size."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.learn.agreement import crosstab
from somlens.model.rule import KeptPlacement, Rule
from somlens.rows.interface import Block, Rows
from somlens.rows.passes import Tally
from somlens.rows.search import Search


class Census(NamedTuple):
    """A rule, and how some rows divide under it. The fields are those of `Model`."""

    rule: Rule
    centres: Floats
    sizes: Ints
    unit_clusters: Ints | None
    placement: KeptPlacement


def numbered(
    rule: Rule,
    rows: Rows,
    confidence: bool,
    only: Sequence[int] | None = None,
    new_map: bool = False,
) -> Census:
    """The census of the rule's clusters that have rows, numbered from the largest.

    With `only`, just those rising clusters trade their numbers, and an empty cluster stays. The
    centres are then means, since the parts of a split are held back from theirs. A `new_map` gets
    its hits here, so that the rows are searched against it once.
    """
    placement = rule.place_to_keep(rows, confidence)
    tally, sizes, votes = _count(rule, rows, placement)
    if new_map and rule.som:
        rule = replace(rule, som=replace(rule.som, hits=votes.sum(axis=1)))
    if only is None and not tally.mass.all():
        return numbered(rule.keeping(np.flatnonzero(tally.mass)), rows, confidence)
    means = tally.means(otherwise=np.tile(rows.summary.mean, (len(sizes), 1)))
    for empty in np.flatnonzero(tally.mass == 0):
        means[empty] = rule.places[rule.part_clusters == empty].mean(axis=0)
    # Clusters of equal weight go by their means, which no seed or row order changes.
    order = np.lexsort((means.sum(axis=1), -tally.mass))
    if only is not None:
        ranked, order = order[np.isin(order, only)], np.arange(len(order))
        order[list(only)] = ranked
    numbers = np.argsort(order)
    rule = rule.renumbered(numbers)
    return Census(
        rule,
        own_centres(rule, means[order]) if only is None else means[order],
        sizes[order],
        _unit_clusters(rule, votes[:, order]),
        placement and placement.renumbered(numbers),
    )


class _Counts(NamedTuple):
    tally: Tally
    sizes: Ints
    votes: Floats
    """(units, clusters) weights of rows. Without a map it has no units."""

    def merge(self, other: "_Counts") -> "_Counts":
        return _Counts(self.tally + other.tally, self.sizes + other.sizes, self.votes + other.votes)


def _count(rule: Rule, rows: Rows, placement: KeptPlacement) -> _Counts:
    k, blanks = rule.n_clusters, rows.summary.has_blanks
    n_units = 0 if rule.som is None else rule.som.grid.n_units

    def in_block(block: Block) -> _Counts:
        here = placement[block.span] if placement else rule.place(block.values, confidence=False)
        sizes = np.bincount(here.cluster + 1, minlength=k + 1)[1:]
        votes: Floats = np.zeros((0, k))
        if n_units and here.unit is not None:
            votes = crosstab(here.unit, here.cluster, (n_units, k), block.weights)[:-1, :-1]
        return _Counts(Tally.of(block, here.cluster, k, blanks), sizes, votes)

    return rows.reduce(in_block, _Counts.merge, 1 if placement else rule.effort)


def own_centres(rule: Rule, means: Floats) -> Floats:
    """The clusters' means, or k-means' own centres, which may be medians or directions."""
    if (
        rule.som is None
        and isinstance(rule.parts, Search)
        and len(rule.part_clusters) == len(means)
    ):
        return rule.parts.prototypes[np.argsort(rule.part_clusters)]
    return means


def _unit_clusters(rule: Rule, votes: Floats) -> Ints | None:
    if rule.som is None:
        return None
    if rule.parts_are_units:
        return rule.part_clusters
    return np.where(votes.any(axis=1), votes.argmax(axis=1), rule.clusters(rule.som.codebook))
