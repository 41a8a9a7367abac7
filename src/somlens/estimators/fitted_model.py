"""All that an estimator tells from its fitted model: scores, findings, exports and attributes."""

import operator
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import ClusterMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, estimator_html_repr
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from somlens import jobs, parameters
from somlens.arrays import Floats, Ints
from somlens.errors import InputError
from somlens.estimators.inputs import assigned, batches_of
from somlens.estimators.saving import SavedEstimator
from somlens.estimators.som import SOM
from somlens.explain.findings import Findings, findings_from, profile_frame
from somlens.explain.observations import Observations
from somlens.explain.summary import summary_frame
from somlens.files.batches import Batches
from somlens.files.forks import check_threads
from somlens.files.records import table_to_score
from somlens.files.writing.in_memory import like
from somlens.model.clusterers import Borrowed
from somlens.model.drift import drift_of
from somlens.model.methods import METHODS
from somlens.model.model import Model
from somlens.model.results import column_frame, features_in_place, in_place, k_frame, row_results
from somlens.views.progress_bar import progress_bar


class FittedModel(
    TransformerMixin,  # type: ignore[misc]
    ClusterMixin,  # type: ignore[misc]
    SavedEstimator,
):
    """The half of `SOMClustering` that uses a model. The other half makes one."""

    model_: Model
    """All of the fitted state but `labels_`. The other attributes are read off it."""

    method: str
    clusterer: Any
    n_jobs: int | None
    verbose: bool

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
        observed = self._observe(X, sample_weight, units=False)
        return like(X, profile_frame(self._model, observed))

    def summary(self, X: Any, sample_weight: Any = None) -> Any:
        """A frame of every fitted and described column by cluster: means, shares and the like.

        It has a row for each column, level and cluster, and one for everyone, whose cluster is
        null. Described columns also get 95% intervals, and a test against all other rows.
        """
        observed = self._observe(X, sample_weight, units=False, tabulated=True)
        return like(X, summary_frame(self._model, observed))

    def findings(self, X: Any, sample_weight: Any = None) -> dict[str, Any]:
        """What the report says of `X`, as in `somlens cluster --json`."""
        return self._findings(X, sample_weight).to_json(self._model)

    def drift(self, X: Any, *, as_of: Any = None) -> dict[str, Any]:
        """How the rows of `X` differ from those fitted on, as in `somlens predict --json`."""
        model = self._model.as_of(as_of)
        return drift_of(model, jobs.count_table(model.unmapped, self._batches(X))).to_json(model)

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

    def _observe(
        self, X: Any, sample_weight: Any = None, units: bool = True, tabulated: bool = False
    ) -> Observations:
        check_threads()
        model = self._model if units else self._model.unmapped
        return jobs.observe_table(model, self._batches(X, sample_weight), tabulated)
