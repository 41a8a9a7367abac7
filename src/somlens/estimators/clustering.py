"""The estimator that takes a table as it is, and gives clusters that can be explained."""

import operator
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import ClusterMixin, OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, estimator_html_repr
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from somlens import jobs, parameters
from somlens.arrays import Floats, Ints
from somlens.columns.overrides import Overrides
from somlens.errors import InputError
from somlens.estimators.inputs import assigned, batches_of, is_batched
from somlens.estimators.saving import SavedEstimator
from somlens.estimators.som import SOM
from somlens.explain.drift import drift_of
from somlens.explain.findings import Findings, findings_from, profile_frame
from somlens.explain.observations import Observations
from somlens.explain.summary import summary_frame
from somlens.files.batches import Batches
from somlens.files.forks import check_threads
from somlens.files.frames import like, table_to_fit
from somlens.files.records import table_to_score
from somlens.model import fitting
from somlens.model.clusterers import Borrowed, as_given
from somlens.model.editing.edits import Edits, edited
from somlens.model.editing.refitting import refit
from somlens.model.format import ClusteringRecord
from somlens.model.methods import METHODS
from somlens.model.model import Model
from somlens.model.recipe import Recipe, checked_count
from somlens.model.results import column_frame, features_in_place, in_place, k_frame, row_results
from somlens.views.notices import guessed_codes
from somlens.views.progress_bar import progress_bar


class SOMClustering(
    TransformerMixin,  # type: ignore[misc]
    ClusterMixin,  # type: ignore[misc]
    SavedEstimator,
):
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

    model_: Model
    """All of the fitted state but `labels_`. The other attributes are read off it."""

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
        recipe, data = _recipe_of(self), X if is_batched(X) else table_to_fit(X)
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
            other: Self = clone(self).set_params(**_parameters_of(fitted.model.recipe))
            return other._keep(fitted, batches)

    def predict(self, X: Any, *, as_of: Any = None) -> Ints:
        """Each row's cluster; -1 for a row with nothing usable.

        `X` may also be one record, as a dict, or a list of them.
        """
        return self._to_score(X).map(self._model.as_of(as_of).clusters)

    def _gives_probabilities(self) -> bool:
        method = METHODS.get((self.model_.recipe if hasattr(self, "model_") else self).method)
        if not (method and method.gives_probabilities):
            raise AttributeError("Only method='refined' gives probabilities.")
        return True

    @available_if(_gives_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any, *, as_of: Any = None) -> Floats:
        """The (n_samples, n_clusters_) probabilities; NaN for a row with nothing usable."""
        return self._to_score(X).map(self._model.as_of(as_of).probabilities)

    def transform(self, X: Any, *, as_of: Any = None) -> Floats:
        """The (n_samples, 2) map positions. "kmeans" has no map, and gives distances to centres."""
        return self._to_score(X).map(self._model.as_of(as_of).positions)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the columns of `transform`. `input_features` must be those of the fit."""
        # This mixin's own answer is not needed, but it checks the names as scikit-learn does.
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        distances = [f"distance_{cluster}" for cluster in range(self.n_clusters_)]
        return np.array(distances if self.model_.som is None else ["map_x", "map_y"], object)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of `X` about its clusters' centres, in the scaled, weighted space."""
        batches = self._batches(X, sample_weight)
        return -float(batches.reduce(self._model.inertia, operator.add, "Scoring"))

    def encode(self, X: Any, *, as_of: Any = None) -> Floats:
        """The scaled `feature_names_` that the map sees, as float32 with NaN blanks."""
        model = self._model.as_of(as_of)
        return self._to_score(X).map(lambda batch: in_place(model.plan, model.encode(batch)))

    def assign(self, X: Any, *, as_of: Any = None) -> Any:
        """A frame of each row's cluster, runner-up, confidence, map position and note.

        A frame comes back as a new one of its kind, with these columns after its own. An array
        gives a Polars frame of these alone, or a Dask array a Dask frame. Records come back as
        records, with these keys after their own.
        """
        model = self._model.as_of(as_of)
        return assigned(X, self._to_score(X), lambda batch: row_results(model.apply(batch)))

    def profiles(self, X: Any, sample_weight: Any = None) -> Any:
        """A frame with a row for each cluster: its size in `X`, what sets it apart, and a rule."""
        return like(X, profile_frame(self._model, self._observe(X, sample_weight)))

    def summary(self, X: Any, sample_weight: Any = None) -> Any:
        """A frame of every fitted and described column by cluster: means, shares and the like.

        It has a row for each column, level and cluster, and one for everyone, whose cluster is
        null. Described columns also get 95% intervals, and a test against all other rows.
        """
        observed = jobs.observe_table(self._model, self._batches(X, sample_weight), tabulated=True)
        return like(X, summary_frame(self._model, observed))

    def findings(self, X: Any, sample_weight: Any = None) -> dict[str, Any]:
        """What the report says of `X`, as in `somlens cluster --json`."""
        return self._findings(X, sample_weight).to_json(self._model)

    def drift(self, X: Any, *, as_of: Any = None) -> dict[str, Any]:
        """How the rows of `X` differ from those fitted on, as in `somlens predict --json`."""
        model = self._model.as_of(as_of)
        return drift_of(model, jobs.count_table(model, self._batches(X))).to_json(model)

    def drift_report(
        self, X: Any, path: str | os.PathLike[str], *, title: str | None = None, as_of: Any = None
    ) -> None:
        """Write what `drift` finds as one HTML file, as `somlens predict --report` does."""
        from somlens.views.report import write_drift_report

        model = self._model.as_of(as_of)
        write_drift_report(
            jobs.count_table(model, self._batches(X)), model, Path(path), title or ""
        )

    def report(
        self,
        X: Any,
        path: str | os.PathLike[str],
        sample_weight: Any = None,
        *,
        title: str | None = None,
    ) -> None:
        """Write the report on the rows of `X` as one HTML file, replacing any at `path`."""
        from somlens.views.contents import contents_of
        from somlens.views.report import write_report

        contents = contents_of(
            self._findings(X, sample_weight, other_k=True), self._model, repr(self), title
        )
        write_report(contents, self._model, Path(path))

    def export(
        self, to: str, *, dialect: str | None = None, table: str | None = None, as_of: Any = None
    ) -> str:
        """The model as text that scores rows elsewhere, under a header on how well it agrees.

        "sql" gives one SELECT of the columns of `table` ("data") and the cluster. The `dialect` is
        "sqlite" (the default), "duckdb", "postgres", "bigquery", "snowflake" or "spark". "python"
        gives a module on the standard library alone, whose `predict` takes one record.
        """
        from somlens.model.export.exporting import export

        return export(self._model.as_of(as_of), to, dialect, table)

    def name_clusters(self, names: Mapping[int, str] | Sequence[str]) -> Self:
        """Name some or all clusters. The names are saved, and shown wherever a cluster is."""
        self.model_ = self._model.named(names)
        return self

    @property
    def n_clusters_(self) -> int:
        return self._model.n_clusters

    @property
    def cluster_names_(self) -> tuple[str, ...]:
        return self._model.names

    @property
    def cluster_centers_(self) -> Floats:
        return features_in_place(self._model).centres

    @property
    def feature_weights_(self) -> Floats:
        return features_in_place(self._model).weights

    @property
    def feature_names_(self) -> list[str]:
        return features_in_place(self._model).names

    @property
    def columns_(self) -> pl.DataFrame:
        model = self._model
        return column_frame(model.plan, model.feature_weights, model.space.metric)

    @property
    def k_scores_(self) -> pl.DataFrame | None:
        choice = self._model.choice
        return None if choice is None else k_frame(choice)

    @property
    def som_(self) -> SOM | None:
        model, settings = self._model, self._model.recipe.map_settings
        if model.som is None or settings is None:
            return None
        weights = in_place(model.plan, model.feature_weights[None])[0]
        space = replace(model.space, feature_weights=weights)
        som = replace(model.som, codebook=in_place(model.plan, model.som.codebook))
        return SOM._of(settings, space, som, n_jobs=self.n_jobs)

    @property
    def n_features_in_(self) -> int:
        return len(self._model.plan.columns)

    @property
    def feature_names_in_(self) -> Any:
        if not self._model.plan.named:
            raise AttributeError("feature_names_in_: this estimator was fitted on an array.")
        return np.array([column.name for column in self._model.plan.columns], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _repr_html_(self) -> str:
        from somlens.views.report import model_html

        return model_html(self.model_) if hasattr(self, "model_") else estimator_html_repr(self)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_()}

    def _record(self) -> ClusteringRecord:
        return ClusteringRecord.of_model(self.model_)

    @classmethod
    def _from_record(cls, record: ClusteringRecord) -> Self:
        model = record.build()
        estimator = cls(**_parameters_of(model.recipe))
        estimator.model_ = model
        return estimator

    @property
    def _model(self) -> Model:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self.model_

    @property
    def _whole_model(self) -> Model:
        """The model, with the parameter `clusterer` in place of one that its file lacked."""
        model, own = self._model, self._model.recipe.clusterer
        if not (isinstance(own, Borrowed) and own.is_lost):
            return model
        return replace(model, recipe=replace(model.recipe, clusterer=self.clusterer))

    @property
    def _threads(self) -> int | None:
        return parameters.threads(self.n_jobs)

    def _batches(self, X: Any, sample_weight: Any = None) -> Batches:
        expected, batches = self.n_features_in_, batches_of(X, sample_weight, self._threads)
        if not (table := batches.outline).is_named and len(table.names) != expected:
            raise InputError(
                f"X has {len(table.names)} features, but {type(self).__name__} is expecting "
                f"{expected} features as input. An array needs the fitted columns, in their order."
            )
        if not table.is_named and self.model_.plan.named:
            warnings.warn(
                f"X does not have valid feature names, but {type(self).__name__} was fitted with "
                "feature names",
                stacklevel=4,
            )
        return batches

    def _to_score(self, X: Any) -> Batches:
        return self._batches(table_to_score(X))

    def _findings(self, X: Any, sample_weight: Any, other_k: bool = False) -> Findings:
        with progress_bar(self.verbose):
            return findings_from(
                self._whole_model, self._observe(X, sample_weight), other_k=other_k
            )

    def _observe(self, X: Any, sample_weight: Any = None) -> Observations:
        check_threads()
        return jobs.observe_table(self._model, self._batches(X, sample_weight))

    def _edited(self, X: Any, sample_weight: Any, edits: Edits) -> Self:
        batches = self._batches(X, sample_weight)
        with progress_bar(self.verbose):
            fitted = edited(batches, self._whole_model, edits)
            other: Self = clone(self).set_params(n_clusters=fitted.model.recipe.n_clusters)
            return other._keep(fitted, batches)

    def _keep(self, fitted: fitting.Fit, batches: Batches) -> Self:
        self.model_, placement = fitted
        self.labels_ = placement.cluster if placement else batches.map(self.model_.clusters)
        if fitted.model.shortfall:
            warnings.warn(fitted.model.shortfall, ConvergenceWarning, stacklevel=3)
        return self


def _recipe_of(estimator: Any) -> Recipe:
    """The estimator's recipe. A seed is drawn if none is given, so any fit can be repeated."""
    som, seed, weighting = estimator.som, estimator.random_state, estimator.weighting
    if som is not None and not isinstance(som, SOM):
        raise InputError(f"som={som!r} is not allowed. Use a somlens.SOM, or None.")
    if isinstance(weighting, Mapping):
        weighting = {int(k) if isinstance(k, Integral) else str(k): w for k, w in weighting.items()}
    rng = parameters.generator(seed)
    return Recipe(
        n_clusters=estimator.n_clusters,
        method=estimator.method,
        clusterer=estimator.clusterer,
        weighting=weighting,
        metric=estimator.metric,
        som=None if som is None else som._settings(),
        columns=Overrides(
            estimator.use,
            estimator.ignore,
            estimator.describe,
            estimator.categorical,
            numeric=estimator.numeric,
            missing=estimator.missing,
            ordinal=estimator.ordinal,
            as_of=estimator.as_of,
            label=estimator.label,
        ),
        seed=int(seed if isinstance(seed, Integral) else rng.integers(2**31)),
    )


def _parameters_of(recipe: Recipe) -> dict[str, Any]:
    """The recipe as parameters. Columns of classes and weights are ignored, lest a fit use them."""
    columns = recipe.columns
    held_out = [name for name in (columns.truth, columns.sample_weight) if name is not None]
    return {
        "n_clusters": recipe.n_clusters,
        "method": recipe.method,
        "clusterer": as_given(recipe.clusterer),
        "weighting": recipe.weighting,
        "metric": recipe.metric,
        "som": recipe.som and SOM(**vars(recipe.som)),
        "use": None if columns.use is None else list(columns.use),
        "ignore": list(dict.fromkeys([*columns.ignore, *held_out])) or None,
        "describe": list(columns.describe) or None,
        "categorical": list(columns.categorical) or None,
        "numeric": list(columns.numeric) or None,
        "ordinal": {pattern: list(answers) for pattern, answers in columns.ordinal} or None,
        "missing": columns.missing_as_given,
        "as_of": columns.as_of,
        "label": columns.label,
        "random_state": recipe.seed,
    }
