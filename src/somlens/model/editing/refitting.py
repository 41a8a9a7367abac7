"""Fitting new rows from an old model, so that numbers, names and edits stay."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from somlens.columns.baseline import baseline_of
from somlens.errors import InputError
from somlens.files.batches import Batch, Batches
from somlens.learn.agreement import count_pairs
from somlens.model import fitting
from somlens.model.drift import RowCounts, count_batch, drift_of
from somlens.model.editing.adapting import adapted, means_by
from somlens.model.editing.carrying import (
    Carrier,
    brought_forward,
    held,
    held_whole,
    present,
    reminded,
)
from somlens.model.editing.edits import moves_of
from somlens.model.editing.emptying import emptied_in, put_back, with_stand_ins
from somlens.model.editing.strata import Strata
from somlens.model.fitting import Fit
from somlens.model.history import Change, Migration
from somlens.model.model import Model
from somlens.model.numbering import numbered, own_centres
from somlens.model.recipe import Recipe
from somlens.model.rule import Rule
from somlens.rows.interface import Block, Rows
from somlens.rows.local import ArrayRows
from somlens.rows.search import Space
from somlens.wording import listed

# A cluster has changed its character if its centre has moved by this many of a feature's standard
# deviations, and by the second number of standard errors.
_CHANGED, _BEYOND_CHANCE = 0.25, 4
# A cluster's variance borrows this many rows' worth of everyone's, since a few can agree by chance.
_BORROWED_ROWS = 10


class _Compared(NamedTuple):
    """The new rows by their old and new cluster, and in the old model's bins."""

    pairs: Counter[tuple[int, int]]
    counts: RowCounts

    def merge(self, other: "_Compared") -> "_Compared":
        return _Compared(self.pairs + other.pairs, self.counts.merge(other.counts))


def refit(batches: Batches, old: Model, recipe: Recipe, confidence: bool = False) -> Fit:
    """The fit of a table from the clusters of `old`. `recipe` may say more about columns."""
    recipe = replace(recipe, columns=present(recipe.columns, old.plan, batches.outline))
    plan, survey = fitting.plan_of(
        batches, replace(recipe, columns=reminded(recipe.columns, old.plan))
    )
    plan = held(plan, old.plan)
    old = replace(brought_forward(old, plan), recipe=recipe)

    def sample(batch: Batch) -> Strata:
        block = Block(*fitting.encode(plan, batch), batch.table.start)
        return Strata.of(block, old.rule, old.encode(batch))

    strata = batches.reduce(sample, Strata.merge, "Finding the old clusters")
    if len(emptied := emptied_in(old, strata)):
        plan = held_whole(plan, old.plan, survey)
        strata = batches.reduce(sample, Strata.merge, "Finding the old clusters")
        strata = with_stand_ins(strata, old, plan, emptied)

    def learn(rows: Rows, every_row: Rows) -> Fit:
        measured = plan.with_variances(rows.summary.variance)
        carrier = Carrier(old, measured)
        if not (weights := carrier.weights).any():
            raise InputError("No column that the model rests on varies in this table. Fit afresh.")
        measured, space = measured.with_weights(weights), Space(old.space.metric, weights)
        rule, origins = adapted(old, carrier, space, strata, rows, emptied)
        _check_parts(old, rule)
        rule = put_back(rule, old, carrier, strata, emptied)
        rule, centres, sizes, unit_clusters, placement = numbered(rule, every_row, confidence, ())
        if old.origins is None:
            centres = own_centres(rule, centres)
        model = Model(
            recipe, measured, rule, centres, sizes, every_row.n_rows, unit_clusters, old.names
        )
        edited = None if old.origins is None else origins
        return Fit(replace(model, edits=old.edits, origins=edited), placement)

    model, placement, _ = fitting.on_rows(batches, plan, learn)

    def count(batch: Batch) -> _Compared:
        before = old.unmapped.apply(batch)
        now = placement[batch.span].cluster if placement else model.clusters(batch)
        return _Compared(count_pairs(before.placement.cluster, now), count_batch(before))

    pairs, counts = batches.reduce(count, _Compared.merge, "Comparing with the old clusters")
    changes, drift = _changes(old, model, strata), drift_of(old, counts)
    migration = Migration(moves_of(pairs), old.names, old.n_clusters, True, changes, drift)
    return Fit(replace(model, baseline=baseline_of(plan, survey), migration=migration), placement)


def _check_parts(old: Model, rule: Rule) -> None:
    if lost := np.setdiff1d(np.arange(old.n_clusters), rule.part_clusters).tolist():
        named = (f"{c} ({old.names[c]})" if old.names[c] else c for c in lost)
        raise InputError(
            f"In this table, cluster {listed(named, last=' or ')} cannot be told from its "
            "neighbours. Merge it with another first, or fit afresh."
        )


def _changes(old: Model, new: Model, strata: Strata) -> tuple[Change, ...]:
    """For each cluster whose centre has moved far, the feature in which it has moved the most."""
    carrier, features = Carrier(old, new.plan), new.plan.features
    before = carrier.points(old.centres, otherwise=new.centres)
    moves, variances = np.abs(new.centres - before), np.array(new.plan.variances)
    clusters, sizes = new.rule.clusters(strata.values), np.maximum(new.sizes[:, None], 1)
    squares = ArrayRows((strata.values - new.centres[clusters]) ** 2, strata.weights)
    own = means_by(squares, clusters, new.n_clusters)
    own += (variances - own) * _BORROWED_ROWS / (sizes + _BORROWED_ROWS)
    errors = np.sqrt(own * (1 / np.maximum(old.sizes[:, None], 1) + 1 / sizes))
    moves *= (moves > _BEYOND_CHANCE * errors) & (new.feature_weights > 0)
    moves /= np.sqrt(np.where(variances > 0, variances, np.inf))
    then, now = new.plan.decode(before), new.plan.decode(new.centres)
    return tuple(
        Change(cluster, features[at].name, float(then[cluster, at]), float(now[cluster, at]))
        for cluster, at in enumerate(moves.argmax(axis=1))
        if moves[cluster, at] > _CHANGED and new.sizes[cluster]
    )
