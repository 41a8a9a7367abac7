"""The fitted state of k-means, which a stream moves and which is worked out when asked for."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.estimators.prototypes import PrototypeEstimator
from somlens.learn.coreset import Coreset, whole
from somlens.learn.sparse_stream import SparseStream
from somlens.learn.streams import Stream, closed, continue_kmeans
from somlens.rows import passes
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search


class CentreEstimator(PrototypeEstimator):
    """An estimator with `cluster_centers_`, `labels_` and `inertia_`, which batches can move on.

    A fit sets the three. After a batch they are cached properties, since most streams never ask.
    """

    _mass: Floats  # of each cluster in the last `fit`
    _lengths: Floats  # as in `Stream`
    _last_batch: ArrayRows | None = None  # until its labels and inertia are asked for
    _sparse_stream: SparseStream | None = None  # until its centres are asked for

    @property
    def _search(self) -> Search:
        return Search(self._centres, self._space)

    @property
    def _centres(self) -> Floats:
        """The centres in the units in which the fit runs."""
        centres = np.asarray(self.cluster_centers_, float)
        as_they_are = self._factor == 1 or self._space.metric == "cosine"
        return centres if as_they_are else centres * self._factor

    def _inertia(self, cost: float) -> float:
        return float(self._in_own_units(cost, 2 if self._space.metric == "euclidean" else 1))

    def _continue(self, rows: ArrayRows) -> Self:
        if self._sparse_stream and "cluster_centers_" in vars(self):  # The user has set them.
            self._close_sparse_stream()
        stream = continue_kmeans(self._sparse_stream or self._stream(), rows, self._space)
        self.__dict__.pop("cluster_centers_", None)
        if isinstance(stream, SparseStream):
            self._sparse_stream = stream
        else:
            self._keep(stream)
        return self._hold(rows)

    def _hold(self, batch: ArrayRows) -> Self:
        """Keep a batch for its labels and inertia. It is a copy, as callers reuse their arrays."""
        self.__dict__.pop("labels_", None)
        self.__dict__.pop("inertia_", None)
        self._last_batch = batch
        return self

    def _stream(self) -> Stream:
        coreset, centres, lengths = self._coreset, self._centres, self._lengths
        if coreset is None:
            # Between directions, a squared distance is twice the cost.
            means, cost = centres * lengths[:, None], self.inertia_ / (self._mass.sum() or 1)
            noise = (
                2 * cost if self._space.metric == "cosine" else cost * self._factor * self._factor
            )
            noise = float(noise) if np.isfinite(noise) else 0.0
            coreset = Coreset.of(means, self._mass, self._unseen, noise, self._n_rows)
        return Stream(coreset, centres, lengths)

    def _keep(self, stream: Stream) -> None:
        self.__dict__.setdefault("cluster_centers_", self._in_own_units(stream.centres))
        self._keep_coreset(stream.coreset)
        self._lengths, self._sparse_stream = stream.lengths, None

    def _close_sparse_stream(self) -> None:
        if stream := self._sparse_stream:
            self._keep(closed(stream, self._space))

    @cached_property
    def cluster_centers_(self) -> Floats:
        self._close_sparse_stream()
        if (centres := vars(self).get("cluster_centers_")) is None:
            raise AttributeError("cluster_centers_ come from a fit.")
        return np.asarray(centres)

    @cached_property
    def labels_(self) -> Ints:
        return self._measure_last_batch().labels_

    @cached_property
    def inertia_(self) -> float:
        return self._measure_last_batch().inertia_

    def _measure_last_batch(self) -> Self:
        if (rows := self._last_batch) is None:
            raise AttributeError("labels_ and inertia_ come from a fit, and labels_ is not saved.")
        self.labels_ = labels = passes.nearest(rows, search := self._search)
        self.inertia_ = self._inertia(passes.block_inertia(whole(rows), labels, search)[0].total)
        self._last_batch = None
        return self

    def __getstate__(self) -> Any:
        self._close_sparse_stream()
        if self._last_batch is not None:  # A pickle must not carry the batch.
            self._measure_last_batch()
        return super().__getstate__()
