"""Clusters that a new table leaves without rows, and how a refit holds them in their place.

Made-up rows stand in for theirs, so that every method is refitted by its usual steps.
"""

from dataclasses import replace

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.columns.plan import Plan
from somlens.errors import InputError
from somlens.files.batches import Batch
from somlens.files.records import table_to_score
from somlens.learn.mixture import coordinates
from somlens.model.editing.carrying import Carrier
from somlens.model.editing.strata import Strata
from somlens.model.model import Model
from somlens.model.rule import Rule
from somlens.model.stand_ins import records_around
from somlens.rows.interface import Block
from somlens.rows.search import Search

# A cluster has emptied if it has under this many rows, and at most the second share of those due.
_FEWEST_ROWS, _LEAST_DUE = 10, 0.1
# Then this many made-up rows stand in for its own.
_STAND_INS = 400
# A cluster that was already empty is due this share of the rows.
_EMPTY_SHARE = 0.01
# A Gaussian that gives way loses each row by at least this much in its log density.
_CLEARANCE = 1e-3


def emptied_in(old: Model, strata: Strata) -> Ints:
    """The clusters with too few rows to follow. A few strays would drag one into its neighbour."""
    if not strata.mass.any():
        raise InputError("No row of this table has a value in the model's columns. Fit afresh.")
    is_few = np.bincount(strata.clusters, minlength=old.n_clusters) < _FEWEST_ROWS
    return np.flatnonzero(is_few & (strata.mass <= _LEAST_DUE * _due(old, strata)))


def _due(old: Model, strata: Strata) -> Floats:
    """The weight that each cluster would have in the new table, at its old share."""
    shares = np.where(old.sizes > 0, old.sizes / old.sizes.sum(), _EMPTY_SHARE)
    return np.asarray(shares * strata.mass.sum())


def with_stand_ins(strata: Strata, old: Model, plan: Plan, emptied: Ints) -> Strata:
    """The sample, with rows like those that the `emptied` clusters had."""
    rng, table, mass = old.recipe.rng("clusters"), old.rule.part_clusters, strata.mass.copy()
    hits = old.som.hits if old.som and old.rule.parts_are_units else np.zeros(len(table))
    odds = [(hits + 1e-9) * (table == cluster) for cluster in emptied]
    parts = [rng.choice(len(table), _STAND_INS, p=own / own.sum()) for own in odds]
    batch = Batch(table_to_score(records_around(old, np.concatenate(parts), rng)))
    seen = old.encode(batch)
    weights = strata.weights.mean() * (old.rule.clusters(seen) == emptied.repeat(_STAND_INS))
    made = Strata.of(Block(plan.encode(batch.table).values, weights, 0), old.rule, seen)
    mass[emptied] = _due(old, strata)[emptied]
    return strata.merge(made)._replace(mass=mass)


def put_back(rule: Rule, old: Model, carrier: Carrier, strata: Strata, emptied: Ints) -> Rule:
    """The refitted rule, in which the `emptied` clusters have gained nothing by their stand-ins.

    A lone part goes back to where it was, and Gaussians give way to the other clusters' rows.
    """
    if rule.parts_are_units or not len(emptied):
        return rule
    parts, table, before = rule.parts, rule.part_clusters, old.rule.part_clusters
    lone = [c for c in emptied if (table == c).sum() == (before == c).sum() == 1]
    now, then = ([own.tolist().index(c) for c in lone] for own in (table, before))
    places = rule.places.copy()
    places[now] = carrier.points(old.rule.places[then], otherwise=places[now])
    if isinstance(parts, Search):
        return replace(rule, parts=Search(places, rule.space))
    means = parts.means.copy()
    means[now] = coordinates(places, parts.origin, parts.axes).T[now]
    parts, is_theirs = replace(parts, means=means), np.isin(table, emptied)
    scores = parts.log_densities(strata.values[~np.isin(strata.clusters, emptied)])
    leads = (scores - scores[~is_theirs].max(axis=0)).max(axis=1) + _CLEARANCE
    log_shares = parts.log_shares - is_theirs * leads.clip(0)
    return replace(rule, parts=replace(parts, log_shares=log_shares))
