"""Moving an old model's map and parts to new rows.

Where clusters touch, many answers are about as good, and a full fit wanders among them. So the old
parts are moved step by step, and only for as long as a step moves many rows.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.learn.agreement import crosstab
from somlens.learn.density import Graph, Hierarchy
from somlens.learn.em import Fitted, Fitter
from somlens.learn.kmeans.stages import KMeansSettings, fit_kmeans
from somlens.learn.mixture import Mixture
from somlens.learn.projection import projection_of
from somlens.learn.som.batch import smooth, tally_and_error
from somlens.learn.som.map import Map
from somlens.model.editing.carrying import Carrier
from somlens.model.editing.splitting import carved
from somlens.model.editing.strata import Strata
from somlens.model.model import Model
from somlens.model.rule import Rule, look_up
from somlens.rows import passes
from somlens.rows.interface import Block, Rows
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search, Space

T = TypeVar("T")

# Steps end once one moves less than this share of the rows, or after the second number.
_SETTLED, _MOST_STEPS = 0.02, 30
# A row leaves its region of a map once another's mean is this many times nearer than it was.
_MUCH_NEARER = 2.0
# A unit moves with the rows within about this many units, so the map bends but keeps its detail.
# It does so the second number of times.
_STIFFNESS, _BENDS = 2.0, 3
# New cuts along density have up to this many more pieces than clusters, in case of new groups.
_SPARE_PIECES = 8


def adapted(
    old: Model, carrier: Carrier, space: Space, strata: Strata, rows: Rows, emptied: Ints
) -> tuple[Rule, Ints]:
    """The old rule's successor on `rows`, of which `strata` is a sample, and its parts' origins.

    Only the sample has rows of the `emptied` clusters.
    """
    followed = strata.rows if len(emptied) else rows
    if old.som is None or old.unit_clusters is None:
        return _moved_parts(old, carrier, space, strata, followed)
    sample = strata.rows
    start = carrier.points(old.som.codebook, means_by(sample, strata.units, old.som.grid.n_units))
    if old.rule.parts_are_units:
        return _moved_units(old, start, space, strata, rows, emptied)
    rule, origins = _moved_parts(old, carrier, space, strata, followed)
    labels = rule.clusters(sample.values)
    som = _moved_map(old.som, start, old.unit_clusters, labels, space, sample, rows)
    return replace(rule, som=som), origins


def _settled(step: Callable[[T], tuple[T, Ints]], state: T, labels: Ints, rows: ArrayRows) -> T:
    """The state after one step, and after more while each moves many of the rows' `labels`."""
    n_labels = len(np.unique(labels))
    for number in range(_MOST_STEPS):
        after, moved = step(state)
        is_whole = len(np.unique(moved[moved >= 0])) == n_labels
        if number and not is_whole:
            break
        if not is_whole or np.average(moved != labels, weights=rows.weights) < _SETTLED:
            return after
        state, labels = after, moved
    return state


def means_by(rows: ArrayRows, labels: Ints, count: int) -> Floats:
    """The mean of the rows of each label, or of all where it has none."""
    block, summary = Block(rows.values, rows.weights, 0), rows.summary
    tally = passes.Tally.of(block, labels.astype(np.int32), count, summary.has_blanks)
    return tally.means(otherwise=np.tile(summary.mean, (count, 1)))


def _moved_map(
    old: Map, start: Floats, shown: Ints, labels: Ints, space: Space, sample: ArrayRows, rows: Rows
) -> Map:
    """The map from the codebook `start`, whose units have the labels `shown`.

    The units of each label move as one to the sample's rows of that label. Then each moves by the
    mean step from the units around it to their rows, which takes in what is new in the table.
    """
    count, summary = max(shown.max(), labels.max()) + 1, sample.summary
    then = means_by(ArrayRows(start, old.hits), shown, count)
    is_seen = np.isin(shown, labels) & (np.bincount(shown, old.hits)[shown] > 0)
    codebook = start + (means_by(sample, labels, count) - then)[shown] * is_seen[:, None]
    for _ in range(_BENDS):
        tally = passes.tally(sample, Search(codebook, space))
        totals = np.hstack([tally.sums - tally.denominators * codebook, tally.denominators])
        steps, mass = np.hsplit(smooth(totals, old.grid, "gaussian", _STIFFNESS), [rows.n_columns])
        codebook += np.divide(steps, mass, np.zeros_like(steps), where=mass > 1e-290)
    is_known = summary.mass > 0
    low, high = np.fmin(rows.summary.low, summary.low), np.fmax(rows.summary.high, summary.high)
    codebook[:, is_known] = codebook.clip(low, high)[:, is_known]
    tally, error = tally_and_error(rows, Search(codebook, space), rows.summary.has_blanks)
    return Map(old.grid, codebook, tally.mass.copy(), np.array([error]))


def _moved_units(
    old: Model, start: Floats, space: Space, strata: Strata, rows: Rows, emptied: Ints
) -> tuple[Rule, Ints]:
    """The rule whose parts are the moved map's units, and their origins.

    The borders between the map's regions need not be those of k-means. So a unit's rows stay in
    their region unless the mean of another has come much nearer to them.
    """
    assert old.som is not None
    pairs = np.c_[old.part_origins, old.rule.part_clusters]
    (regions, shown), sample = np.unique(pairs, axis=0, return_inverse=True), strata.rows
    count, first = len(regions), look_up(shown, strata.parts)
    occupied, one_row, units = np.unique(strata.parts, return_index=True, return_inverse=True)
    points = means_by(sample, units, len(occupied))

    def misfit(centres: Floats, labels: Ints) -> tuple[Ints, Floats]:
        """By row: the centre nearest to its unit's mean, and how much farther its own is."""
        search = Search(centres, space)
        nearest = search.nearest(points)
        own, least = (
            space.distances(search.costs(points, to)) for to in (labels[one_row], nearest)
        )
        return nearest[units], (own / np.maximum(least, 1e-9))[units]

    def step(labels: Ints) -> tuple[Ints, Ints]:
        present, own = np.unique(labels, return_inverse=True)
        nearest, ratios = misfit(means_by(sample, own, len(present)), own)
        labels = np.where(ratios > _MUCH_NEARER * usual, present[nearest], labels)
        return labels, labels

    usual = misfit(means_by(ArrayRows(start, old.som.hits), shown, count), first)[1].clip(1)
    labels = _settled(step, first, first, sample)
    som = _moved_map(old.som, start, shown, labels, space, sample, rows)
    search = Search(som.codebook, space)
    shape = len(shown), count
    votes = crosstab(search.nearest(sample.values), labels, shape, sample.weights)[:-1, :-1]
    # An emptied cluster gives up the units that hold others' rows, but never its last.
    for own in np.flatnonzero(np.isin(regions[:, 1], emptied)):
        is_shared = np.delete(votes, own, axis=1).any(axis=1)
        if votes[~is_shared, own].any():
            votes[is_shared, own] = 0
    origins, table = regions[np.where(votes.any(axis=1), votes.argmax(axis=1), shown)].T
    return Rule(space, som, search, table), origins


def _moved_parts(
    old: Model, carrier: Carrier, space: Space, strata: Strata, rows: Rows
) -> tuple[Rule, Ints]:
    """The rule and its parts' origins: the unedited clusters are refitted, and edited again."""
    sample, origins = strata.rows, np.unique(old.part_origins[strata.parts], return_inverse=True)[1]
    if isinstance(parts := old.rule.parts, Search):
        means = means_by(sample, strata.parts, len(parts.prototypes))
        centres = ArrayRows(carrier.points(parts.prototypes, means)[strata.parts], sample.weights)
        rule = _moved_centres(means_by(centres, origins, origins.max() + 1), space, sample, rows)
    else:
        rule = _moved_gaussians(old.rule, space, sample, origins, old.recipe.rng("k"))
    part_origins = rule.part_clusters
    # Each origin goes to the cluster that most of its rows were in, and is split for any others.
    now = rule.clusters(sample.values)
    shape = rule.n_clusters, old.n_clusters
    mass = crosstab(np.where(now == origins, origins, -1), strata.clusters, shape, sample.weights)
    numbers = crosstab(origins, strata.clusters, shape, sample.weights)[:-1, :-1].argmax(axis=1)
    for origin in np.flatnonzero(np.count_nonzero(mass[:-1, :-1], axis=1) > 1).tolist():
        own = np.flatnonzero((now == origin) & (origins == origin))
        pieces = np.full(sample.n_rows, -1)
        old_parts, pieces[own] = np.unique(strata.parts[own], return_inverse=True)
        clusters, groups = np.unique(old.rule.part_clusters[old_parts], return_inverse=True)
        rule, parents = carved(rule, sample, origin, pieces, groups)
        numbers[origin], part_origins = clusters[0], part_origins[parents]
        numbers = np.append(numbers, clusters[1:])
    return rule.renumbered(numbers), part_origins


def _moved_centres(start: Floats, space: Space, sample: ArrayRows, rows: Rows) -> Rule:
    """The centres after Lloyd's steps on all rows."""

    def step(centres: Floats) -> tuple[Floats, Ints]:
        settings = KMeansSettings(len(centres), centres, max_iter=1)
        search = fit_kmeans(rows, space, settings, np.random.default_rng(0)).search
        return search.prototypes, search.nearest(sample.values)

    centres = _settled(step, start, Search(start, space).nearest(sample.values), sample)
    return Rule(space, None, Search(centres, space), np.arange(len(centres)))


def _moved_gaussians(
    old: Rule, space: Space, sample: ArrayRows, labels: Ints, rng: np.random.Generator
) -> Rule:
    """Gaussians of the same kind as the old ones, from the sample's `labels`."""
    projection = projection_of(sample, space, rng)
    fitter, kind = Fitter(projection), old.basis.kind if old.basis else "mixture"

    fit = fitter.round if kind == "kmeans" else partial(fitter.refined, most_rounds=1)

    def step(last: Fitted | None) -> tuple[Fitted, Ints]:
        fitted = fit(labels if last is None else last.labels)
        return fitted, fitted.labels

    if kind == "density":
        fitted: Fitted | None = fitter.following(_along_gaps(Graph.of(projection, rng), labels))
    else:
        fitted = _settled(step, None, labels, sample)
    assert fitted is not None
    mixture = Mixture(
        space.weights(sample.n_columns), projection.origin, projection.axes, *fitted.gaussians
    )
    return Rule(
        space, None, mixture, fitted.clusters, old.basis and replace(old.basis, crossings={})
    )


def _along_gaps(graph: Graph, labels: Ints) -> Ints:
    """The labels, moved to the graph's gaps where the links that this saves outweigh the rows."""
    k, cuts = int(labels.max()) + 1, [labels]
    for hierarchy in Hierarchy.of(graph), Hierarchy.of(graph.finer()):
        for count in range(k, min(k + _SPARE_PIECES, len(hierarchy.cuts)) + 1):
            pieces = hierarchy.labels(count)
            shared = crosstab(pieces, labels, (count, k), graph.shares)[:-1, :-1]
            owners = shared.argmax(axis=1)
            # Each cluster gets a piece of its own, the largest overlap first.
            for _ in range(k):
                piece, cluster = np.unravel_index(shared.argmax(), shared.shape)
                owners[piece], shared[piece], shared[:, cluster] = cluster, -1, -1
            cuts.append(owners[pieces])
    return min(
        cuts,
        key=lambda cut: (
            graph.cut(cut).crossing / graph.resolution + graph.shares[cut != labels].sum()
        ),
    )
