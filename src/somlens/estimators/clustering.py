"""The estimator that takes a table as it is, and gives clusters that can be explained."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin, TransformerMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if

from somlens.arrays import Floats, Ints
from somlens.estimators.inputs import assigned, batches_of, is_batched
from somlens.estimators.model_estimator import ModelEstimator
from somlens.estimators.recipes import recipe_of
from somlens.explain.drift import count_batch, drift_of
from somlens.explain.findings import Findings, findings_from, profile_frame
from somlens.files.atomic import atomic_write
from somlens.files.batches import Batches
from somlens.files.frames import like, table_to_fit
from somlens.model import scoring
from somlens.model.baseline import Baseline
from somlens.model.batched import Fitted, fit_batches, recut_batches
from somlens.model.results import row_frame
from somlens.views.progress_bar import progress_bar


class SOMClustering(
    TransformerMixin,  # type: ignore[misc]
    ClusterMixin,  # type: ignore[misc]
    ModelEstimator,
):
    """Clusters of a table, found on a self-organizing map and numbered by falling size.

    Takes arrays, and pandas, Polars or Arrow frames with blanks, text and identifiers. Columns are
    scaled and weighted here. A frame's columns are matched by name, in any order. A memory map is
    read in batches. For a Dask array or frame, `labels_` and all other per-row results are lazy.

    Parameters
    ----------
    n_clusters : int or "auto"
    method : {"refined", "two-stage", "chen2017", "kmeans"}
        "refined" fits a mixture, starting from the map. "two-stage" runs k-means on the map's
        units, "chen2017" is the paper's procedure, and "kmeans" has no map.
    weighting : {"auto", "cv", "standard", "equal"} or dict of column to weight
        Weights on the scaled columns' squared differences. "auto" is the method's own choice,
        "cv" the raw coefficient of variation, and "standard" one over the variance.
    metric : {"euclidean", "manhattan", "cosine"}
        The last two work with "two-stage" and "kmeans".
    som : SOM, optional
        Its map settings replace all of the method's own. Its metric, weights, seed and threads
        are not used.
    use, ignore, describe, categorical : names, globs or positions, optional
        Columns to cluster on, to leave out, to profile without clustering on them, and to treat
        as categories.
    random_state : int or generator, optional
    n_jobs : int, optional
        Threads; by default every core, or OMP_NUM_THREADS. The result does not depend on it.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    labels_ : int32 array of shape (n_samples,)
        -1 for a row with nothing usable.
    n_clusters_ : int
    cluster_names_ : tuple of str
    cluster_centers_ : array of shape (n_clusters_, len(feature_names_))
        Found on the capped and scaled columns, and given in their own units, so a logged column
        has its geometric mean. A level of a category has its share of the cluster.
    feature_weights_ : array of shape (len(feature_names_),)
    feature_names_ : list of str
        The fitted numbers, flags and levels, and the constant columns, which have weight 0. For
        an array of numbers these are just its columns.
    columns_ : Polars frame
        Each column's role, treatment, weight and share of the distance.
    k_scores_ : Polars frame, or None if k was given
    som_ : SOM, or None for "kmeans"
        The map. It works on what `encode` returns.

    Examples
    --------
    >>> pets = {"id": [1, 2, 3, 4, 5], "kg": [4, 5, 4.5, 30, 32], "cm": [25, 24, None, 60, 62]}
    >>> model = SOMClustering(2, random_state=0).fit(pets)
    >>> model.labels_.tolist(), model.feature_names_
    ([0, 0, 0, 1, 1], ['kg', 'cm'])
    >>> model.predict({"cm": [58], "kg": [29]}).tolist()
    [1]
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        method: str = "refined",
        weighting: str | Mapping[Any, float] = "auto",
        metric: str = "euclidean",
        som: Any = None,
        use: Any = None,
        ignore: Any = None,
        describe: Any = None,
        categorical: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.weighting = weighting
        self.metric = metric
        self.som = som
        self.use = use
        self.ignore = ignore
        self.describe = describe
        self.categorical = categorical
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters of `X`. A row of weight 0 has no influence, but gets a cluster."""
        recipe, data = recipe_of(self), X if is_batched(X) else table_to_fit(X)
        batches = batches_of(data, sample_weight, self._threads)
        with progress_bar(self.verbose):
            return self._keep(fit_batches(batches, recipe, brief=True), batches)

    def recut(self, X: Any, k: int | str, sample_weight: Any = None) -> Self:
        """A new estimator with `k` clusters of `X`, on the same columns, weights and map."""
        batches = self._batches(X, sample_weight)
        with progress_bar(self.verbose):
            fitted = recut_batches(batches, self.model_, k)  # type: ignore[arg-type]
        other: Self = clone(self).set_params(n_clusters=k)
        return other._keep(fitted, batches)

    def predict(self, X: Any) -> Ints:
        """Each row's cluster; -1 for a row with nothing usable."""
        return self._batches(X).map(self._asking(scoring.clusters))

    def _is_refined(self) -> bool:
        if (self.model_.recipe if hasattr(self, "model_") else self).method != "refined":
            raise AttributeError("Only method='refined' gives probabilities.")
        return True

    @available_if(_is_refined)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Floats:
        """The (n_samples, n_clusters_) probabilities; NaN for a row with nothing usable."""
        return self._batches(X).map(self._asking(scoring.probabilities))

    def transform(self, X: Any) -> Floats:
        """The (n_samples, 2) map positions. "kmeans" has no map, and gives distances to centres."""
        return self._batches(X).map(self._asking(scoring.positions))

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the columns of `transform`."""
        distances = [f"distance_{cluster}" for cluster in range(self.n_clusters_)]
        return np.array(distances if self.model_.som is None else ["map_x", "map_y"], object)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of `X` about its clusters' centres, in the scaled, weighted space."""
        batches = self._batches(X, sample_weight)
        return -batches.reduce(self._asking(scoring.inertia), lambda a, b: a + b, "Scoring")

    def encode(self, X: Any) -> Floats:
        """The scaled features that the map sees, as float32 with NaN blanks."""
        plan = self._model.plan
        return self._batches(X).map(
            lambda batch: plan.encode(batch.table, n_jobs=batch.n_jobs).values
        )

    def assign(self, X: Any) -> Any:
        """A frame of each row's cluster, runner-up, confidence, map position and note.

        A frame comes back as a new one of its kind, with these columns after its own. An array
        gives a Polars frame of these alone, or a Dask array a Dask frame.
        """
        model = self._model
        return assigned(
            X,
            self._batches(X),
            lambda batch: row_frame(model.apply(batch.table, None, batch.n_jobs)),
        )

    def profiles(self, X: Any, sample_weight: Any = None) -> Any:
        """A frame with a row for each cluster: its size in `X`, what sets it apart, and a rule."""
        return like(X, profile_frame(self._model, self._observe(X, sample_weight)))

    def findings(self, X: Any, sample_weight: Any = None) -> dict[str, Any]:
        """What the report says of `X`, as in `somlens cluster --json`."""
        return self._findings(X, sample_weight).to_json()

    def drift(self, X: Any) -> dict[str, Any]:
        """How the rows of `X` differ from those fitted on, as in `somlens predict --json`."""
        model = self._model
        counts = self._batches(X).reduce(
            lambda batch: count_batch(model.apply(batch.table, None, batch.n_jobs)),
            Baseline.merge,
            "Counting",
        )
        return drift_of(model, counts).to_json()

    def report(self, X: Any, path: str | os.PathLike[str], sample_weight: Any = None) -> None:
        """Write the report on the rows of `X` as one HTML file, replacing any at `path`."""
        from somlens.views.report import render_report

        page = render_report(self._findings(X, sample_weight), repr(self))
        with atomic_write(path) as draft:
            draft.write_text(page, "utf-8")

    def name_clusters(self, names: Mapping[int, str] | Sequence[str]) -> Self:
        """Name some or all clusters. The names are saved, and shown wherever a cluster is."""
        self.model_ = self._model.named(names)
        return self

    def _findings(self, X: Any, sample_weight: Any) -> Findings:
        with progress_bar(self.verbose):
            return findings_from(self._model, self._observe(X, sample_weight))

    def _keep(self, fitted: Fitted, batches: Batches) -> Self:
        self.model_ = fitted.model
        if fitted.whole:
            self.labels_ = fitted.whole.placement.cluster
        else:
            self.labels_ = batches.map(self._asking(scoring.clusters))
        if fitted.model.shortfall:
            warnings.warn(fitted.model.shortfall, ConvergenceWarning, stacklevel=3)
        return self
