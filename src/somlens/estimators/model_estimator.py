"""A fitted `Model` in scikit-learn's terms: attributes, checks on new data, saving and display."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from somlens.arrays import Floats
from somlens.errors import InputError
from somlens.estimators import parameters
from somlens.estimators.inputs import batches_of
from somlens.estimators.recipes import parameters_of
from somlens.estimators.saving import Saving
from somlens.estimators.som import SOM
from somlens.explain.observations import Observations, observe
from somlens.files.batches import Batch, Batches
from somlens.model.archive import Archive
from somlens.model.fitted import Model
from somlens.model.methods import own_map_settings
from somlens.model.results import column_frame, k_frame
from somlens.model.storage import model_in
from somlens.rows.local import ArrayRows

T = TypeVar("T")


class ModelEstimator(Saving, BaseEstimator):  # type: ignore[misc]
    """An estimator whose fitted state is one `Model`. Every attribute is read off it when asked."""

    model_: Model
    n_jobs: int | None

    @property
    def n_clusters_(self) -> int:
        return self._model.n_clusters

    @property
    def cluster_names_(self) -> tuple[str, ...]:
        return self._model.names

    @property
    def cluster_centers_(self) -> Floats:
        places, _, values = self._unvarying
        return np.insert(self._model.plan.decode(self._model.centres), places, values, axis=1)

    @property
    def feature_weights_(self) -> Floats:
        return np.insert(self._model.feature_weights, self._unvarying[0], 0)

    @property
    def feature_names_(self) -> list[str]:
        places, names, _ = self._unvarying
        fitted = np.array([feature.name for feature in self._model.plan.features], object)
        return list(np.insert(fitted, places, names))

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
        model = self._model
        if model.som is None:
            return None
        settings = model.recipe.som or own_map_settings(model.recipe.method)
        return SOM._of(settings, model.space, model.som, n_jobs=self.n_jobs)

    @property
    def n_features_in_(self) -> int:  # type: ignore[override]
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

    def _entries(self) -> dict[str, Any]:
        return {"model": self.model_}

    @classmethod
    def _from_archive(cls, archive: Archive) -> Self:
        model = model_in(archive)
        estimator = cls(**parameters_of(model.recipe))
        estimator.model_ = model
        return estimator

    @property
    def _model(self) -> Model:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self.model_

    @property
    def _threads(self) -> int | None:
        return parameters.threads(self.n_jobs)

    @property
    def _unvarying(self) -> tuple[list[int], list[str], list[float]]:
        """Where columns with nothing to fit stand among the features, their names and values.

        They keep their places, so that the centres of images, say, are images too.
        """
        plan, place = self._model.plan, 0
        places, names, values = [], [], []
        for column in plan.columns:
            place += len(column.features)
            if column.constant is not None or (column.kind == "blank" and not plan.named):
                places.append(place)
                names.append(column.name)
                values.append(np.nan if column.constant is None else column.constant)
        return places, names, values

    def _batches(self, X: Any, sample_weight: Any = None) -> Batches:
        expected, batches = self.n_features_in_, batches_of(X, sample_weight, self._threads)
        if not (table := batches.outline).is_named and len(table.names) != expected:
            raise InputError(
                f"X has {len(table.names)} features, but {type(self).__name__} is expecting "
                f"{expected} features as input. An array needs the fitted columns, in their order."
            )
        return batches

    def _asking(self, question: Callable[[ArrayRows, Model], T]) -> Callable[[Batch], T]:
        """A task that puts `question` to a batch's features. It holds the model, not `self`."""
        model = self._model

        def ask(batch: Batch) -> T:
            values = model.plan.encode(batch.table, n_jobs=batch.n_jobs).values
            return question(ArrayRows(values, batch.weights, batch.n_jobs), model)

        return ask

    def _observe(self, X: Any, sample_weight: Any = None) -> Observations:
        model = self._model
        return self._batches(X, sample_weight).reduce(
            lambda b: observe(replace(model.apply(b.table, n_jobs=b.n_jobs), weights=b.weights)),
            Observations.merge,
            "Describing the clusters",
        )
