"""K-means on a stream of wide sparse batches, in time that follows their stored cells.

A pass over the centres would take longer than the batch itself. So each cluster is kept as the sum
of its rows, which changes only in the columns that a batch has.

A row joins the cluster whose inertia it raises least (Hartigan, 1975). By distance alone, a young
cluster would get no more rows, since its centre still holds the rare columns of the few it has.
"""

from dataclasses import dataclass

import numpy as np

from somlens.arrays import ROUNDING, Floats
from somlens.kernels import hartigan
from somlens.kernels.csr_search import fill_tile
from somlens.kernels.exact import SAFE_SQUARE
from somlens.kernels.lanes import aligned_empty, padded
from somlens.learn.coreset import Coreset, RunningSums, excess_of
from somlens.learn.kmeans.stages import KMeansSettings
from somlens.rows.local import ArrayRows
from somlens.rows.search import Space
from somlens.rows.sparse import Sparse


def is_wide(rows: ArrayRows) -> bool:
    """Whether the rows are sparse, and fewer than their columns."""
    return isinstance(rows.values, Sparse) and rows.n_rows < rows.n_columns


@dataclass
class SparseStream:
    """Clusters that grow in place. Of the rows that they take, `coreset` has only the number."""

    coreset: Coreset
    means: Floats
    """Of the rows that the coreset holds."""
    clusters: hartigan.Clusters
    space: Space

    @classmethod
    @np.errstate(over="ignore")  # `take` refuses to go on from sums that float64 cannot hold.
    def opened(cls, coreset: Coreset, means: Floats, space: Space) -> "SparseStream | None":
        """The stream that goes on from these means; None with blanks, empty clusters or strain."""
        if coreset.strain or coreset.held.shape[1] > 1 or not coreset.held.all():
            return None
        weights = space.weights(means.shape[1])
        clusters = _no_rows(len(means), len(weights), space)
        clusters.mass[:] = mass = coreset.held[:, 0]
        clusters.squares[:] = np.einsum("ij,ij,j->i", means, means, weights) * mass * mass
        fill_tile(means, clusters.mass, np.ones(len(weights)), clusters.sums)
        return cls(coreset, means, clusters, space)

    @classmethod
    @np.errstate(all="ignore")  # Sums that float64 cannot hold are found out at the end.
    def started(
        cls, rows: ArrayRows, space: Space, settings: KMeansSettings, rng: np.random.Generator
    ) -> "tuple[SparseStream, int] | None":
        """The stream after a first batch, and its iterations; None unless the clusters are faint.

        Distinct clusters need a full fit, which also merges and splits them.
        """
        batch, count = _batch(rows, space), settings.n_clusters
        order = rng.permutation(np.flatnonzero(batch.weights))
        if len(order) <= count:
            return None
        clusters = _no_rows(count, rows.n_columns, space)
        state = np.empty(padded(count)), np.full(rows.n_rows, -1), np.zeros(count, int)
        size, inertias = (batch.weights * batch.lengths**2).sum(), [np.inf]
        for _ in range(settings.max_iter):
            hartigan.sweep(batch, order, clusters, *state)
            inertias.append(size - (clusters.squares / clusters.mass).sum())
            if not inertias[-1] < (1 - settings.tol) * inertias[-2]:
                break
        # Each centre has used up one row's worth of the noise.
        noise = float(inertias[-1] / batch.weights.sum() / (1 - count / len(order)))
        none = RunningSums(np.zeros((count, rows.n_columns)), np.zeros((count, 1)), np.zeros(count))
        coreset = Coreset(none.points(), none, none.denominators, noise, 0.0, rows.n_rows)
        stream = cls(coreset, none.sums, clusters, space)
        is_sound = stream._resolves(batch, batch.weights[order].min())
        return (stream, len(inertias) - 1) if is_sound and stream._is_faint() else None

    def take(self, rows: ArrayRows) -> bool:
        """Whether the batch has joined the clusters. If it may call for a new fit, it has not."""
        batch, clusters, coreset = _batch(rows, self.space), self.clusters, self.coreset
        squares, held = clusters.squares.copy(), clusters.mass.copy()
        if not self._resolves(batch, held.min()):
            return False
        if coreset.is_outgrown_by(rows.n_rows) and not self._is_faint():
            return False
        labels, products = np.empty(rows.n_rows, int), np.empty(rows.n_rows)
        hartigan.choose(batch, clusters, np.empty(padded(len(held))), labels, products)
        mass = np.bincount(labels, batch.weights, len(held)).astype(float)
        overlaps = np.bincount(labels, batch.weights * products, len(held))
        try:
            hartigan.join(batch, labels, 1.0, clusters)
            # A pull is Ward's cost of merging a cluster with its new rows.
            new_squares, share = clusters.squares - squares - 2 * overlaps, mass / held
            pulls = new_squares / np.where(mass, share, 1) - 2 * overlaps + squares * share
            chance = coreset.noise * mass.sum() / rows.n_rows
            if excess_of((pulls / clusters.mass).sum(), chance, mass) <= 0:
                self.coreset = coreset._replace(n_rows=coreset.n_rows + rows.n_rows)
        finally:  # A batch that is interrupted leaves too.
            if self.coreset is coreset and (clusters.mass != held).any():
                hartigan.join(batch, labels, -1.0, clusters)
                clusters.squares[:], clusters.mass[:] = squares, held
        return self.coreset is not coreset

    def closed(self) -> tuple[Coreset, Floats]:
        """The coreset and the clusters' means, with every batch that was taken."""
        coreset, held = self.coreset, self.clusters.mass[:, None].copy()
        sums, added = self.clusters.sums.T[: len(held)].copy(), held - coreset.held
        # Fresh memory of this size takes longer than the sums, so they are done in place.
        recent, (old, denominators, mass) = self.means * -coreset.held, coreset.recent
        recent += sums
        recent += old
        sums /= held
        new = RunningSums(recent, denominators + added, mass + added[:, 0])
        return coreset._replace(recent=new, held=held), sums

    def _resolves(self, batch: hartigan.Batch, lightest: float) -> bool:
        """Whether float64 holds the sums' squares, the distances, and what rows leave behind."""
        noise, added = self.coreset.noise, float(batch.weights.sum())
        least, most = float(lightest), float(self.clusters.mass.max()) + added
        reach = float(batch.lengths.max()) * max(added / least, 1)
        in_range = noise * least * least > 1 / SAFE_SQUARE and noise * most * most < SAFE_SQUARE
        # Distances are found from products, whose rounding must not swamp them.
        return in_range and ROUNDING * reach * reach < noise

    def _is_faint(self) -> bool:
        """Whether the clusters save too little of the inertia for a better fit to matter."""
        sums, squares, mass, _ = self.clusters
        total = np.einsum("ij->i", sums)
        whole = (total * total * self.space.weights(len(total))).sum() / mass.sum()
        chance = self.coreset.noise * mass.sum() / self.coreset.n_rows
        saved = (squares / mass).sum() - whole - chance * len(mass)
        return not self.coreset.is_strained_by(saved, mass.sum())


def _batch(rows: ArrayRows, space: Space) -> hartigan.Batch:
    values, scales = rows.values, space.feature_weights
    assert isinstance(values, Sparse)
    cells, weights = values.cells, np.ones(rows.n_rows) if rows.weights is None else rows.weights
    if scales is None:
        return hartigan.Batch(cells, cells.data, values.plain_lengths, weights)
    weighted = cells.data * scales[cells.columns]
    return hartigan.Batch(cells, weighted, values.lengths(scales), weights)


def _no_rows(count: int, n_columns: int, space: Space) -> hartigan.Clusters:
    sums = aligned_empty((n_columns, padded(count)), np.float64)
    sums.fill(0)
    return hartigan.Clusters(sums, np.zeros(count), np.zeros(count), space.metric == "cosine")
