"""The estimator that takes a table as it is, and gives clusters that can be explained."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from somlens.estimators.clustering_recipe import parameters_of, recipe_of
from somlens.estimators.fitted_model import FittedModel
from somlens.estimators.inputs import batches_of, is_batched
from somlens.files.batches import Batches
from somlens.files.frames import table_to_fit
from somlens.model import fitting
from somlens.model.editing.edits import Edits, edited
from somlens.model.editing.refitting import refit
from somlens.model.format.estimator_records import ClusteringRecord
from somlens.model.recipe import checked_count
from somlens.views.notices import guessed_codes
from somlens.views.progress_bar import progress_bar


class SOMClustering(FittedModel):
    """Clusters of a table, found on a self-organizing map and numbered by falling size.

    Takes arrays, and pandas, Polars or Arrow frames with blanks, text and identifiers. Columns are
    scaled and weighted here. A frame's columns are matched by name, in any order. A memory map is
    read in batches. For a Dask array or frame, `labels_` and all other per-row results are lazy.

    Parameters
    ----------
    n_clusters : int, "auto" or (least, most)
        With bounds, the number is chosen within them.
    method : {"refined", "two-stage", "chen2017", "kmeans"}
        "refined" lets the rows choose among k-means, a mixture and a cut along density.
        "two-stage" clusters the map's units, "chen2017" is the paper's procedure, and "kmeans"
        has no map.
    clusterer : {"kmeans", "ward", "pam"} or scikit-learn clusterer
        What clusters the units under "two-stage" and "chen2017". A clone of an estimator is given
        `n_clusters`, and each unit's rows as `sample_weight`, if it takes them.
    weighting : {"auto", "cv", "standard", "equal"} or dict of column to weight
        Weights on the scaled columns' squared differences. "auto" is the method's own choice,
        "cv" the raw coefficient of variation, and "standard" one over the variance. A dict
        gives its other columns 1, or the weights that "*" names, as in ``{"*": "auto", "age": 2}``.
    metric : {"euclidean", "manhattan", "cosine"}
        The last two work with "two-stage" and "kmeans".
    som : SOM, optional
        Its map settings replace all of the method's own. Its metric, weights, seed and threads
        are not used.
    use, ignore, describe, categorical : names, globs or positions, optional
        Columns to cluster on, to leave out, to profile without clustering on them, and to treat
        as categories.
    numeric : names, globs or positions, optional
        Columns to treat as numbers. A date becomes the days before `as_of`.
    ordinal : dict of name or glob to answers, optional
        Ordered scales, each from its lowest answer to its highest.
    missing : list of codes, dict of name or glob to such a list, or False, optional
        More cells that mean "missing". False turns off the detection of codes such as -999.
    as_of : date, or its text with the year first, optional
        By default the fitted table's latest date. The methods that score rows take another.
    label : str, optional
        The column that names the rows in the findings. It is never fitted on, and the model keeps
        none of its cells.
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
        n_clusters: int | str | tuple[int, int] = "auto",
        *,
        method: str = "refined",
        clusterer: Any = "kmeans",
        weighting: str | Mapping[Any, float | str] = "auto",
        metric: str = "euclidean",
        som: Any = None,
        use: Any = None,
        ignore: Any = None,
        describe: Any = None,
        categorical: Any = None,
        numeric: Any = None,
        ordinal: Any = None,
        missing: Any = None,
        as_of: Any = None,
        label: str | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.clusterer = clusterer
        self.weighting = weighting
        self.metric = metric
        self.som = som
        self.use = use
        self.ignore = ignore
        self.describe = describe
        self.categorical = categorical
        self.numeric = numeric
        self.ordinal = ordinal
        self.missing = missing
        self.as_of = as_of
        self.label = label
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters of `X`. A row of weight 0 has no influence, but gets a cluster."""
        recipe, data = recipe_of(self), X if is_batched(X) else table_to_fit(X)
        batches = batches_of(data, sample_weight, self._threads)
        with progress_bar(self.verbose):
            fitted = fitting.fit(batches, recipe)
            for notice in guessed_codes(fitted.model.plan, fitted.model.recipe):
                warnings.warn(notice, stacklevel=2)
            return self._keep(fitted, batches)

    def recut(self, X: Any, k: int | str | tuple[int, int], sample_weight: Any = None) -> Self:
        """A new estimator with `k` clusters of `X`, on the same columns, weights and map.

        They are numbered afresh. One that has much the same rows as before keeps its name.
        """
        return self._edited(X, sample_weight, Edits(n_clusters=checked_count(k)))

    def merge(self, X: Any, clusters: Sequence[int], sample_weight: Any = None) -> Self:
        """A new estimator in which `clusters` are one, under the lowest of their numbers.

        No other row changes its cluster, though higher numbers close up. Names join as "A + B".
        """
        return self._edited(X, sample_weight, Edits(merges=[clusters]))

    def split(self, X: Any, cluster: int, n_clusters: int = 2, sample_weight: Any = None) -> Self:
        """A new estimator in which the rows of `X` in `cluster` are divided into `n_clusters`.

        The largest keeps the number and the name, and the others come last.
        """
        return self._edited(X, sample_weight, Edits(splits=[(cluster, n_clusters)]))

    def refit(self, X: Any, sample_weight: Any = None, *, as_of: Any = None) -> Self:
        """A new estimator fitted on `X` with the same options, starting from these clusters.

        Numbers, names and edits stay. `findings(X)["migration"]` then says which rows moved.
        """
        old = self._whole_model
        batches = self._batches(X if is_batched(X) else table_to_fit(X), sample_weight)
        columns = old.recipe.columns if as_of is None else replace(old.recipe.columns, as_of=as_of)
        with progress_bar(self.verbose):
            fitted = refit(batches, old, replace(old.recipe, columns=columns))
            other: Self = clone(self).set_params(**parameters_of(fitted.model.recipe))
            return other._keep(fitted, batches)

    def _record(self) -> ClusteringRecord:
        return ClusteringRecord.of_model(self.model_)

    @classmethod
    def _from_record(cls, record: ClusteringRecord) -> Self:
        model = record.build()
        estimator = cls(**parameters_of(model.recipe))
        estimator.model_ = model
        return estimator

    def _edited(self, X: Any, sample_weight: Any, edits: Edits) -> Self:
        batches = self._batches(X, sample_weight)
        with progress_bar(self.verbose):
            fitted = edited(batches, self._whole_model, edits)
            other: Self = clone(self).set_params(n_clusters=fitted.model.recipe.n_clusters)
            return other._keep(fitted, batches)

    def _keep(self, fitted: fitting.Fit, batches: Batches) -> Self:
        self.model_, placement, _ = fitted
        self.labels_ = placement.cluster if placement else batches.map(self.model_.clusters)
        if fitted.model.shortfall:
            warnings.warn(fitted.model.shortfall, ConvergenceWarning, stacklevel=3)
        return self
