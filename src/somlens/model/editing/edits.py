"""Edits by hand: cut the map again, split clusters, and merge them. Names follow their clusters."""

import operator
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from somlens import parameters
from somlens.arrays import Ints
from somlens.errors import InputError
from somlens.files.batches import Batches
from somlens.learn.agreement import count_pairs, crosstab
from somlens.model import fitting
from somlens.model.editing.splitting import split_rule
from somlens.model.editing.strata import Strata
from somlens.model.fitting import Fit
from somlens.model.history import Edit, Migration
from somlens.model.model import Model
from somlens.model.numbering import numbered
from somlens.model.recipe import ClusterCount
from somlens.model.rule import Rule, look_up
from somlens.rows.interface import Block, Rows
from somlens.rows.local import ArrayRows
from somlens.wording import counted

# After a recut, a name goes to the cluster whose Jaccard index with the old one is above this.
_SAME_CLUSTER = 0.6


class Edits(NamedTuple):
    """What is asked for, in the order in which it is done. A split renumbers no cluster."""

    n_clusters: ClusterCount | None = None
    splits: Sequence[tuple[int, int]] = ()
    """Each a cluster, and how many to make of it."""
    merges: Sequence[Any] = ()
    """Each some clusters, by the numbers that they have before the first merge."""


def edited(batches: Batches, model: Model, edits: Edits, confidence: bool = False) -> Fit:
    """The edited model, counted on this table."""

    def run(rows: Rows, every_row: Rows) -> Fit:
        fit = Fit(model, None)
        if edits.n_clusters is not None:
            fit = _recut(model, rows, every_row, edits.n_clusters, confidence)
        for cluster, count in edits.splits:
            fit = _split(fit.model, every_row, cluster, count, confidence)
        if edits.merges:
            fit = _merged(fit.model, every_row, edits.merges, confidence)
        # A refit can leave a cluster without rows, and that one may stay so.
        if len(empty := np.flatnonzero(fit.model.sizes == 0)) > (model.sizes == 0).sum():
            raise InputError(
                f"No row of this table is in cluster {empty[0]} after the edit. Give the table "
                "that the model was fitted on, or merge that cluster with another."
            )
        migration = _migration(model, fit, every_row)
        return fit._replace(model=replace(fit.model, migration=migration))

    return fitting.on_rows(batches, model.plan, run)


def edited_alike(model: Model, other: Model, fitted: ArrayRows, rows: ArrayRows) -> Ints:
    """The clusters of `rows` under `other`, once it has the merges and splits that `model` has.

    `other` is an unedited fit of the rows `fitted`. Its clusters are matched by their `rows`.
    """
    rule, k, origins = other.rule, model.n_clusters, model.part_origins
    if model.origins is None:
        return rule.clusters(rows.values)

    def best_matches(first: Ints, second: Ints, shape: tuple[int, int]) -> Ints:
        return np.asarray(crosstab(first, second, shape, rows.weights)[:-1, :-1].argmax(axis=1))

    parts = model.rule.parts.nearest(rows.values)
    counts = np.bincount(np.unique(np.c_[origins, model.rule.part_clusters], axis=0)[:, 0])
    shape = len(counts), rule.n_clusters
    matches = best_matches(look_up(origins, parts), rule.clusters(rows.values), shape)
    for origin in np.flatnonzero(counts > 1):
        if split := split_rule(rule, other.recipe, fitted, matches[origin], int(counts[origin])):
            rule = split.rule
    clusters = rule.clusters(rows.values)
    if counts.sum() == k:
        return clusters
    own = look_up(model.rule.part_clusters, parts)
    return look_up(best_matches(clusters, own, (rule.n_clusters, k)), clusters)


def moves_of(pairs: Counter[tuple[int, int]]) -> Ints:
    """`Migration.moves` for these counts. A row that either model cannot place is left out."""
    moves = [(old, new, count) for (old, new), count in sorted(pairs.items()) if new >= 0]
    return np.array(moves, np.int64).reshape(-1, 3)


def _migration(old: Model, fit: Fit, rows: Rows) -> Migration:
    before, after, placement = old.rule, fit.model.rule, fit.placement

    def in_block(block: Block) -> Counter[tuple[int, int]]:
        now = placement[block.span].cluster if placement else after.clusters(block.values)
        return count_pairs(before.clusters(block.values), now)

    moves = moves_of(rows.reduce(in_block, operator.add, before.parts.effort))
    return Migration(moves, old.names, after.n_clusters)


def _recut(model: Model, rows: Rows, every_row: Rows, k: ClusterCount, confidence: bool) -> Fit:
    if not model.recipe.takes_k:
        raise InputError(
            f"The clusterer {model.recipe.clusterer} finds its own number of clusters. "
            "Merge or split them, or fit afresh with other parameters."
        )
    fit = fitting.recut(model, rows, every_row, k, confidence)
    names = list(fit.model.names)
    if any(model.names):
        migration = _migration(model, fit, every_row)
        then, now = migration.sizes(0), migration.sizes(1)
        for old, new, both in migration.moves:
            if both > _SAME_CLUSTER * (then[old] + now[new] - both):
                names[new] = model.names[old]
    edits = (*model.edits, Edit("recut", (), len(names)))
    return fit._replace(model=replace(fit.model, names=tuple(names), edits=edits))


def _split(model: Model, rows: Rows, cluster: int, count: int, confidence: bool) -> Fit:
    rule, k, cluster = model.rule, model.n_clusters, model.checked_cluster(cluster)
    if (count := parameters.count("n_clusters", count)) < 2:
        raise InputError(f"A split must make two or more clusters of cluster {cluster}.")
    recipe = replace(model.recipe, n_clusters=k + count - 1)
    strata = rows.reduce(
        lambda block: Strata.of(block, rule, block.values, cluster), Strata.merge, rule.parts.effort
    )
    if split := split_rule(rule, recipe, strata.rows, cluster, count):
        children = (cluster, *range(k, k + count - 1))
        model = replace(model, origins=model.part_origins[split.parents])
        edits = [Edit("split", children, k + count - 1)]
        fit = _counted(model, split.rule, rows, edits, confidence, children)
        if fit.model.sizes[list(children)].all():
            return fit._replace(model=replace(fit.model, names=model.names + ("",) * (count - 1)))
    what, fix = ("units", ", or fit a larger map") if rule.parts_are_units else ("rows", "")
    raise InputError(
        f"Cannot make {counted(count, 'cluster')} of cluster {cluster}: too few of its {what} "
        f"differ in this table. Ask for fewer, or split another cluster{fix}."
    )


def _merged(model: Model, rows: Rows, merges: Sequence[Any], confidence: bool) -> Fit:
    numbers, names, edits = np.arange(model.n_clusters), list(model.names), []
    for given in merges:
        listing = given if isinstance(given, Iterable) else ()
        if len(asked := {model.checked_cluster(cluster) for cluster in listing}) < 2:
            raise InputError(f"A merge takes two or more different clusters; got {given!r}.")
        first, *others = group = np.unique(numbers[list(asked)]).tolist()
        if others:
            names[first] = " + ".join(filter(None, (names[cluster] for cluster in group)))
            names = [name for cluster, name in enumerate(names) if cluster not in others]
            numbers[np.isin(numbers, others)] = first
            numbers = np.unique(numbers, return_inverse=True)[1]
            edits.append(Edit("merge", tuple(group), len(names)))
    model = replace(model, origins=model.part_origins, names=("",) * len(names))
    fit = _counted(model, model.rule.renumbered(numbers), rows, edits, confidence)
    return fit._replace(model=fit.model.named(names))


def _counted(
    model: Model,
    rule: Rule,
    rows: Rows,
    edits: list[Edit],
    confidence: bool,
    by_size: Sequence[int] = (),
) -> Fit:
    """The model with an edited rule. The clusters `by_size` trade numbers, the largest first."""
    # The figures that chose the rule's kind were those of the borders before the edit.
    rule = replace(rule, basis=rule.basis and replace(rule.basis, crossings={}))
    rule, centres, sizes, unit_clusters, placement = numbered(rule, rows, confidence, by_size)
    edited = replace(
        model,
        recipe=replace(model.recipe, n_clusters=rule.n_clusters),
        rule=rule,
        centres=centres,
        sizes=sizes,
        n_rows=rows.n_rows,
        unit_clusters=unit_clusters,
        alternatives=(),
        edits=(*model.edits, *edits),
    )
    return Fit(edited, placement)
