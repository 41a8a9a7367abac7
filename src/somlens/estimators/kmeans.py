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
from somlens.estimators.inputs import in_one_order
from somlens.estimators.prototypes import PrototypeEstimator
from somlens.learn.kmeans.stages import RANDOM_STARTS, KMeansSettings, fit_kmeans
from somlens.model.format import KMeansRecord, checked
from somlens.rows import passes
from somlens.rows.search import Search
from somlens.rows.sparse import Sparse
from somlens.views.progress_bar import progress_bar


class KMeans(
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    ClusterMixin,  # type: ignore[misc]
    PrototypeEstimator,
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
        otherwise 1, and up to 4 where the rows are so many that they cost next to nothing.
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

    cluster_centers_: Floats
    labels_: Ints
    inertia_: float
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
        with self._all_or_nothing(), progress_bar(self.verbose):
            values, sample_weight = in_one_order(X, self._values(X, reset=True), sample_weight)
            rows = self._rows_to_fit(values, sample_weight)
            if self.metric == "manhattan" and isinstance(values, Sparse):
                raise InputError(
                    "`metric='manhattan'` needs a dense X: its centres are medians, which are 0 in "
                    "a column that is mostly 0. Use `metric='cosine'`, or X.toarray()."
                )
            rng = parameters.generator(self.random_state)
            fits = (
                fit_kmeans(rows, self._space, start, rng) for start in self._starts(values, rng)
            )
            fit = min(fits, key=lambda fit: fit.inertia)
            self.cluster_centers_ = self._in_own_units(fit.centres)
            self.inertia_, self.n_iter_ = self._inertia(fit.inertia), fit.n_iter
            whole = rows.n_rows == values.shape[0]
            self.labels_ = fit.labels if whole else passes.nearest(self._rows(values), self._search)
        if (found := np.count_nonzero(fit.mass)) < self.n_clusters:
            kind = "directions" if self.metric == "cosine" else "rows"
            stopped = fit.n_iter == self.max_iter
            cause = f"Possibly due to duplicate points in X: only {found} distinct {kind} exist"
            # Programs filter this warning by scikit-learn's words.
            warnings.warn(
                f"Number of distinct clusters ({found}) found smaller than n_clusters "
                f"({self.n_clusters}). {'max_iter was reached' if stopped else cause}.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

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

    def _record(self) -> KMeansRecord:
        return KMeansRecord(
            **self._shared_fields(),
            centres=self.cluster_centers_,
            inertia=self.inertia_ if np.isfinite(self.inertia_) else "inf",
            n_iter=self.n_iter_,
        )

    @classmethod
    def _from_record(cls, record: KMeansRecord) -> Self:
        kmeans, shape = super()._from_record(record), (len(record.centres), record.n_features)
        kmeans.cluster_centers_ = checked("centres", record.centres, shape)
        kmeans.inertia_, kmeans.n_iter_ = float(record.inertia), record.n_iter
        return kmeans

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    @property
    def _search(self) -> Search:
        unit = 1 if self._space.metric == "cosine" else self._unit
        return Search(self.cluster_centers_ * unit, self._space)

    def _inertia(self, cost: float) -> float:
        return float(self._in_own_units(cost, 2 if self._space.metric == "euclidean" else 1))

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
                warnings.warn(message, RuntimeWarning, stacklevel=4)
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
