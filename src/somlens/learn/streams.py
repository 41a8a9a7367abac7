"""K-means and a map that go on learning from batches of rows, and remember them as a `Coreset`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from somlens.arrays import Floats
from somlens.learn.blanks import filled_by_mean
from somlens.learn.coreset import Coreset, RunningSums, whole
from somlens.learn.kmeans.stages import KMeansSettings, improve_kmeans
from somlens.learn.pca import in_span
from somlens.learn.som.batch import smooth
from somlens.learn.som.map import Map
from somlens.learn.som.settings import SOMSettings
from somlens.learn.som.training import fit_som
from somlens.learn.sparse_stream import SparseStream, is_wide
from somlens.rows import passes
from somlens.rows.assigning.assigner import as_directions
from somlens.rows.interface import Rows
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search, Space


class Stream(NamedTuple):
    """K-means in the course of a stream."""

    coreset: Coreset
    centres: Floats
    lengths: Floats
    """Under cosine, how long the mean of each cluster's directions is; otherwise 1."""


def start_kmeans(
    rows: Rows, space: Space, settings: KMeansSettings, rng: np.random.Generator
) -> tuple[SparseStream, int] | None:
    """K-means after a first batch, and its iterations; None if the batch needs a full fit."""
    if not (isinstance(rows, ArrayRows) and is_wide(rows)):
        return None
    return SparseStream.started(_as_measured(rows, space), space, settings, rng)


def continue_kmeans(
    stream: Stream | SparseStream, rows: ArrayRows, space: Space
) -> Stream | SparseStream:
    """K-means after one more batch. Clusters keep their numbers, unless merged and split anew."""
    if is_wide(rows := _as_measured(rows, space)):
        opened = stream if isinstance(stream, SparseStream) else _opened(stream, space)
        if opened and opened.take(rows):
            return opened
    coreset, centres, _ = stream = closed(stream, space)
    search = Search(centres, space, copy=False)
    if not np.count_nonzero((batch := _sums(rows, search)).mass):
        return stream
    nudged = coreset.nudged(batch, rows.n_rows, _means(stream, space), search)
    # A cluster without rows is refilled as soon as there is a row that no centre stands on.
    is_full = np.count_nonzero(coreset.held) == coreset.held.size or coreset.held.any(axis=1).all()
    if nudged is None or (not is_full and passes.inertia(rows, search).total):
        nudged = _refit_kmeans(coreset, rows, search)
    return _of_means(*nudged, space)


def closed(stream: Stream | SparseStream, space: Space) -> Stream:
    """The stream with its centres at hand."""
    return stream if isinstance(stream, Stream) else _of_means(*stream.closed(), space)


def continue_map(
    coreset: Coreset, som: Map, rows: ArrayRows, space: Space, settings: SOMSettings
) -> tuple[Coreset, Map]:
    """The coreset and the map after one more batch."""
    grid, search = som.grid, Search(som.codebook, space, copy=False)
    if not np.count_nonzero((batch := _sums(rows, search)).mass):
        return coreset, som
    last = grid, settings.neighborhood, settings.sigmas(grid, np.ones(1))[0]
    nudged = coreset.nudged(
        batch, rows.n_rows, som.codebook, search, lambda own: smooth(own, *last)
    )
    if nudged is not None:
        return nudged[0], replace(som, codebook=nudged[1], hits=som.hits + batch.mass)
    points, start = coreset.with_points_of(rows, search), som.codebook.reshape(*grid.shape, -1)
    # Starting from the codebook keeps the map's bearings, but one of a few rows cannot unfold.
    folded = isinstance(settings.init, str) and np.count_nonzero(som.hits) < grid.n_units**0.5
    settings = replace(settings, shape=grid.shape, init=settings.init if folded else start)
    som = fit_som(points, space, settings, coreset.generator(), grid.n_units)
    return coreset.refitted(points, rows, Search(som.codebook, space))[0], som


def _opened(stream: Stream, space: Space) -> SparseStream | None:
    return SparseStream.opened(stream.coreset, _means(stream, space), space)


def _as_measured(rows: ArrayRows, space: Space) -> ArrayRows:
    """The rows, or under cosine their directions."""
    if space.metric != "cosine":
        return rows
    passes.refuse_infinity(whole(rows))
    return ArrayRows(*as_directions(whole(rows), space)[:2], rows.n_jobs)


def _means(stream: Stream, space: Space) -> Floats:
    return stream.centres * stream.lengths[:, None] if space.metric == "cosine" else stream.centres


def _of_means(coreset: Coreset, means: Floats, space: Space) -> Stream:
    if space.metric == "cosine":
        return Stream(coreset, space.directions(means), _lengths(means, space))
    return Stream(coreset, means, np.ones(len(means)))


def _sums(rows: ArrayRows, search: Search) -> RunningSums:
    return RunningSums.of(whole(rows), passes.nearest(rows, search), len(search.prototypes))


def _refit_kmeans(coreset: Coreset, rows: ArrayRows, search: Search) -> tuple[Coreset, Floats]:
    """The coreset and the clusters' means, after a fit on the coreset and the batch."""
    space, points = search.space, coreset.with_points_of(rows, search)
    found: Floats
    if points.n_rows <= len(search.prototypes):
        from scipy.optimize import linear_sum_assignment

        found, own = search.prototypes.copy(), filled_by_mean(points.values, points.summary)
        found[linear_sum_assignment(search.all_costs(own))[1]] = own
    else:
        found = _improved(points, search, coreset.generator())
    coreset, (sums, denominators, _) = coreset.refitted(points, rows, Search(found, space))
    return coreset, np.divide(sums, denominators, out=found.copy(), where=denominators > 0)


def _improved(points: ArrayRows, search: Search, rng: np.random.Generator) -> Floats:
    """The centres after a rough fit on weighted points."""
    space, centres, weights = search.space, search.prototypes, points.weights
    if space.metric == "cosine":
        assert weights is not None
        # A mean of directions pulls in proportion to its length.
        weights = _lengths(np.nan_to_num(points.values), space) * weights
    if points.summary.has_blanks or points.n_columns <= points.n_rows + len(centres):
        return improve_kmeans(
            ArrayRows(points.values, weights, points.n_jobs), space, centres, rng
        ).centres
    own, start = np.split(in_span(np.vstack([points.values, centres]), space), [points.n_rows])
    labels = improve_kmeans(ArrayRows(own, weights), Space(space.metric), start, rng).labels
    return passes.tally_by(points, labels, len(centres), False).means(centres)


def _lengths(points: Floats, space: Space) -> Floats:
    squares: Floats = np.einsum("ij,ij,j->i", points, points, space.weights(points.shape[1]))
    return np.sqrt(squares)
