"""The k-means estimator."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags

from somlens import parameters
from somlens.arrays import Floats, Ints
from somlens.errors import InputError
from somlens.estimators.centres import CentreEstimator
from somlens.estimators.inputs import in_one_order
from somlens.estimators.prototypes import changed_in_stream
from somlens.learn.kmeans.stages import RANDOM_STARTS, KMeansFit, KMeansSettings, fit_kmeans
from somlens.learn.streams import start_kmeans
from somlens.model.format import checked
from somlens.model.format.estimator_records import KMeansRecord
from somlens.rows import passes
from somlens.rows.interface import Rows
from somlens.rows.sparse import Sparse
from somlens.views.progress_bar import progress_bar


class KMeans(
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    ClusterMixin,  # type: ignore[misc]
    CentreEstimator,
):
    """K-means under the Euclidean, Manhattan or cosine metric. NaN is a blank.

    Parameters
    ----------
    n_clusters : int
    metric : {"euclidean", "manhattan", "cosine"}
        Centres are means, per-column medians, or mean directions of length 1.
    init : {"k-means++", "random"}, array of shape (n_clusters, n_features), or function
        From an array, or one that `init(X, n_clusters, random_state)` returns, the fit is plain
        Lloyd iteration on all rows. Otherwise it also merges and splits clusters while that pays.
    subsample : "auto" or False
        Whether to warm up on growing samples. The last iterations always use all rows.
    n_init : "auto" or int
        Starts to try, on the first sample if there is one. "auto" is 10 for "random" or a function;
        otherwise 1, and a few where the rows are so many that they cost next to nothing.
    max_iter : int
        The most iterations in one run on all rows. More never ends worse.
    tol : float
        Stop when the centres' summed squared shift is at most `tol` times the mean column variance.
        A large fit from its own seeds also stops once an iteration gains less than a like share of
        the inertia.
    feature_weights : array of shape (n_features,), optional
        Multiply the squared differences, or under Manhattan the absolute ones.
    random_state : int or generator, optional
    n_jobs : int, optional
        Threads; by default every core, or OMP_NUM_THREADS. The result does not depend on it.
    verbose : bool
        Show a progress bar.
    algorithm : {"lloyd", "elkan"}
    copy_x : bool
        scikit-learn's, with no effect: bounds are used where they pay, and `X` is never changed.

    Attributes
    ----------
    cluster_centers_ : float64 array of shape (n_clusters, n_features)
    labels_ : int32 array of shape (n_samples,)
        -1 for a row that is all blank.
    inertia_ : float
        The weighted sum of squared distances, absolute distances, or 1 - cosine.
    n_iter_ : int
        Iterations on all rows.

    Examples
    --------
    >>> rows = [[1, 2], [1.5, 1.8], [5, 8], [8, 8], [1, 0.6], [9, 11]]
    >>> KMeans(2, init=[[0, 0], [9, 9]]).fit(rows).labels_.tolist()
    [0, 0, 1, 1, 0, 1]
    """

    n_iter_: int

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: str = "euclidean",
        init: Any = "k-means++",
        subsample: str | bool = "auto",
        n_init: str | int = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        feature_weights: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
        algorithm: str = "lloyd",
        copy_x: bool = True,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.init = init
        self.subsample = subsample
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.feature_weights = feature_weights
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.algorithm = algorithm
        self.copy_x = copy_x

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres of `X`, (n_samples, n_features). A row of weight 0 has no influence."""
        with self._all_or_nothing():
            self._fit(*self._first_rows(X, sample_weight))
        if (found := np.count_nonzero(self._mass)) < self.n_clusters:
            kind = "directions" if self.metric == "cosine" else "rows"
            stopped = self.n_iter_ == self.max_iter
            cause = f"Possibly due to duplicate points in X: only {found} distinct {kind} exist"
            # Programs filter this warning by scikit-learn's words.
            warnings.warn(
                f"Number of distinct clusters ({found}) found smaller than n_clusters "
                f"({self.n_clusters}). {'max_iter was reached' if stopped else cause}.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Move the centres by one more batch of rows, of any size, after `fit` or earlier batches.

        All rows count alike whenever they came. `labels_` and `inertia_` are then the batch's.
        """
        if self.metric == "manhattan":
            raise InputError(
                "`metric='manhattan'` needs all rows at once for its medians. Use `fit`, which "
                "also takes a memory map or a Dask array."
            )
        with self._all_or_nothing():
            if not self.__sklearn_is_fitted__():
                values, rows = self._first_rows(X, sample_weight)
                if self._start_sparse_stream(values, rows):
                    return self._hold(self._batch(X, sample_weight).copy())
                if rows.n_rows >= parameters.count("n_clusters", self.n_clusters):
                    return self._fit(values, rows)
                self._start_without_rows(values, rows)
            if self.n_clusters != len(self._mass):
                raise changed_in_stream("`n_clusters=`")
            return self._continue(self._batch(X, sample_weight).copy())

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Ints:
        """The `labels_` of a fit on `X`."""
        return self.fit(X, y, sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Floats:
        """`fit`, then `transform` the same rows."""
        return self.fit(X, y, sample_weight).transform(X)

    def predict(self, X: Any) -> Ints:
        """Each row's nearest centre; -1 for a row that is all blank."""
        return passes.nearest(self._rows_to_score(X), self._search)

    def transform(self, X: Any) -> Floats:
        """The (n_samples, n_clusters) distances to the centres; under cosine, 1 - cosine."""
        distances: Floats = self._in_own_units(
            passes.distances(self._rows_to_score(X), self._search)
        )
        return distances

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of `X`."""
        return -self._inertia(
            passes.inertia(self._rows_to_score(X, sample_weight), self._search).total
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.metric != "manhattan"
        return tags

    def _first_rows(self, X: Any, sample_weight: Any) -> tuple[Any, Rows]:
        """All of the checked values, and the rows to fit."""
        values, sample_weight = in_one_order(X, self._values(X, reset=True), sample_weight)
        if self.metric == "manhattan" and isinstance(values, Sparse):
            raise InputError(
                "`metric='manhattan'` needs a dense X: its centres are medians, which are 0 in "
                "a column that is mostly 0. Use `metric='cosine'`, or X.toarray()."
            )
        return values, self._rows_to_fit(values, sample_weight)

    def _fit(self, values: Any, rows: Rows) -> Self:
        rng = parameters.generator(self.random_state)

        def fit_from(start: KMeansSettings) -> tuple[KMeansFit, Ints | None]:
            narrow, space, init, used = self._in_used_columns(rows, start.init)
            if used is not None:  # `tol` is a share of the mean variance of all columns.
                start = replace(start, init=init, tol=start.tol * len(used) / rows.n_columns)
            return fit_kmeans(narrow, space, start, rng), used

        with progress_bar(self.verbose):
            fit, used = min(
                map(fit_from, self._starts(values, rng)), key=lambda own: own[0].inertia
            )
            self.cluster_centers_ = self._in_own_units(self._in_all_columns(fit.centres, used))
            self.inertia_, self.n_iter_ = self._inertia(fit.inertia), fit.n_iter
            every = rows.n_rows == values.shape[0]
            self.labels_ = fit.labels if every else passes.nearest(self._rows(values), self._search)
        self._mass, self._lengths = fit.mass, np.ones(len(fit.mass))
        self._last_batch = self._sparse_stream = None
        if self.metric == "cosine":
            self._lengths -= (fit.costs.errors / np.where(fit.mass > 0, fit.mass, 1)).clip(max=1)
        return self

    def _start_sparse_stream(self, values: Any, rows: Rows) -> bool:
        """Whether a first batch has begun a stream with no full fit. Only the default start may."""
        is_default = isinstance(self.init, str) and self.init == "k-means++"
        if not (isinstance(values, Sparse) and is_default and parameters.is_auto(self.n_init)):
            return False
        rng = parameters.generator(self.random_state)
        if not (started := start_kmeans(rows, self._space, next(self._starts(values, rng)), rng)):
            return False
        self._sparse_stream, self.n_iter_ = started
        self._mass = self._sparse_stream.clusters.mass.copy()
        return True

    def _start_without_rows(self, values: Any, rows: Rows) -> None:
        """Set centres that hold no rows yet, for a first batch that cannot fill them all."""
        init = next(self._starts(values, parameters.generator(self.random_state))).init
        if isinstance(init, str):
            init = np.broadcast_to(rows.summary.mean, (self.n_clusters, rows.n_columns))
        self.cluster_centers_, self.n_iter_, self._n_rows = self._in_own_units(init.copy()), 0, 0
        self._mass, self._lengths = np.zeros(len(init)), np.ones(len(init))
        self.inertia_ = 0.0

    def _record(self) -> KMeansRecord:
        self._close_sparse_stream()
        return KMeansRecord(
            **self._shared_fields(),
            centres=self.cluster_centers_,
            inertia=self.inertia_ if np.isfinite(self.inertia_) else "inf",
            n_iter=self.n_iter_,
            mass=self._mass,
            lengths=self._lengths,
        )

    @classmethod
    def _from_record(cls, record: KMeansRecord) -> Self:
        kmeans = cls._of_record(record, count := len(record.centres))
        kmeans.cluster_centers_ = checked("centres", record.centres, (count, record.n_features))
        # In a file of format 1, each centre counts as one row.
        kmeans._mass, kmeans._lengths = (
            np.ones(count) if own is None else checked("mass", own, (count,), least=0)
            for own in (record.mass, record.lengths)
        )
        kmeans.inertia_, kmeans.n_iter_ = float(record.inertia), record.n_iter
        return kmeans

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _starts(self, values: Any, rng: np.random.Generator) -> Iterator[KMeansSettings]:
        """The settings of each fit to try. Only a function as `init` makes more than one."""
        parameters.one_of("algorithm", self.algorithm, ("lloyd", "elkan"))
        parameters.switch("copy_x", self.copy_x)
        named = self.init if isinstance(self.init, str) else "random"
        settings = KMeansSettings(
            self.n_clusters, named, self.subsample, self.n_init, self.max_iter, self.tol
        )
        if isinstance(self.init, str):
            yield settings
        elif callable(self.init):
            X = values.matrix if isinstance(values, Sparse) else values
            state = np.random.RandomState(rng.integers(2**32))
            for _ in range(RANDOM_STARTS if isinstance(settings.n_init, str) else settings.n_init):
                yield self._given(settings, self.init(X, settings.n_clusters, random_state=state))
        else:
            if settings.n_init not in ("auto", 1):
                message = "Explicit initial center position passed: performing only one init."
                warnings.warn(message, RuntimeWarning, stacklevel=5)
            yield self._given(settings, self.init)

    def _given(self, settings: KMeansSettings, centres: Any) -> KMeansSettings:
        centres = centres.toarray() if issparse(centres) else centres
        centres = parameters.finite_array("init", centres, 2, "an array of centres")
        sizes = {"features of the data": self.n_features_in_, "clusters": settings.n_clusters}
        for (name, size), given in zip(sizes.items(), centres.shape[::-1], strict=True):
            if given != size:
                raise InputError(
                    f"The shape of the initial centers {centres.shape} in `init=` does not match "
                    f"the number of {name}, {size}."
                )
        return replace(settings, init=self._start(centres))
