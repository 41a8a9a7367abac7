"""The self-organizing map estimator."""

from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from somlens import parameters
from somlens.arrays import Floats, Ints
from somlens.errors import InputError
from somlens.estimators.inputs import in_one_order
from somlens.estimators.prototypes import PrototypeEstimator, changed_in_stream
from somlens.learn.agreement import confusion
from somlens.learn.coreset import Coreset, noise_of
from somlens.learn.som import map as map_measures
from somlens.learn.som.map import Map
from somlens.learn.som.settings import SOMSettings, affordable_units
from somlens.learn.som.training import fit_som
from somlens.learn.streams import continue_map
from somlens.model.format.estimator_records import SOMRecord
from somlens.model.format.rule_records import MapRecord
from somlens.rows import passes
from somlens.rows.interface import Block
from somlens.rows.search import Search, Space
from somlens.views.progress_bar import progress_bar


class SOM(
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    PrototypeEstimator,
):
    """A self-organizing map. NaN is a blank.

    Parameters
    ----------
    shape : "auto", "grow" or (rows, columns)
        "auto" is about 5 sqrt(n_samples) units, at most about 1,024, shaped like the data, and
        fewer for wide sparse rows. "grow" reaches that size from 2 x 2, or from `init`, by adding
        lines where the error is greatest.
    topology : {"hexagonal", "rectangular"}
    toroidal : bool
        Join the opposite edges. A hexagonal map then needs an even number of rows.
    algorithm : {"batch", "online"}
    neighborhood : {"gaussian", "bubble", "triangle", "epanechnikov"}
        The pull at grid distance d is exp(-d^2 / 2 sigma^2) or, up to d = sigma, 1, 1 - d / sigma
        or 1 - (d / sigma)^2.
    metric : {"euclidean", "manhattan", "cosine"}
        Picks each row's unit. Under every metric, units move towards the rows themselves.
    init : {"pca", "sample", "random", "small"} or array of shape (rows, columns, n_features)
        "random" is uniform over each column's range, and "small" over [0, 0.01]. To continue
        from a codebook, give it with a small `sigma`, which keeps its order.
    n_epochs : "auto" or int
        "auto" is 20; online, it is 200 steps a unit and at least 10,000.
    sigma : "auto" or (first, last)
        In grid steps. For a Gaussian, "auto" falls from a quarter of the longer side to 0.5.
    subsample : "auto" or False
        Whether epochs may use samples. False uses every row in every epoch.
    schedule : {"geometric", "linear", "chen2017"}
        How sigma and the learning rate fall. "chen2017" trains online, with the rate
        learning_rate (1 - log step / log n_steps) and sigma its square root.
    n_steps : int, optional
        Online only: the number of single rows to train on, in place of `n_epochs`.
    learning_rate : "auto", float or (first, last)
        Online only. "auto" is 0.5 (1 for "chen2017"), and one number falls to a fiftieth.
    shrinkage : float
        Batch only: each unit counts this many more rows, at the mean of a neighbourhood twice as
        wide. That smooths the map where it has few rows.
    feature_weights : array of shape (n_features,), optional
        Multiply the squared differences, or under Manhattan the absolute ones.
    random_state : int or generator, optional
    n_jobs : int, optional
        Threads; by default every core, or OMP_NUM_THREADS. The result does not depend on it.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    codebook_ : float64 array of shape (rows, columns, n_features)
    hits_ : array of shape (rows, columns)
        The number, or summed weight, of training rows in each unit.
    errors_ : array of shape (n_epochs,)
        The quantization error after each epoch, measured on a sample.

    Examples
    --------
    >>> som = SOM((1, 2), sigma=(1, 0.1)).fit([[0], [1], [10], [11]])
    >>> som.predict([[2], [9]]).tolist()
    [0, 1]
    >>> round(som.quantization_error([[0], [11]]), 6)
    0.5
    """

    _map: Map

    def __init__(
        self,
        shape: str | tuple[int, int] = "auto",
        *,
        topology: str = "hexagonal",
        toroidal: bool = False,
        algorithm: str = "batch",
        neighborhood: str = "gaussian",
        metric: str = "euclidean",
        init: Any = "pca",
        n_epochs: str | int = "auto",
        sigma: str | tuple[float, float] = "auto",
        subsample: str | bool = "auto",
        schedule: str = "geometric",
        n_steps: int | None = None,
        learning_rate: str | float | tuple[float, float] = "auto",
        shrinkage: float = 0.0,
        feature_weights: Any = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.shape = shape
        self.topology = topology
        self.toroidal = toroidal
        self.algorithm = algorithm
        self.neighborhood = neighborhood
        self.metric = metric
        self.init = init
        self.n_epochs = n_epochs
        self.sigma = sigma
        self.subsample = subsample
        self.schedule = schedule
        self.n_steps = n_steps
        self.learning_rate = learning_rate
        self.shrinkage = shrinkage
        self.feature_weights = feature_weights
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train the map on `X`, (n_samples, n_features). A row of weight 0 has no influence."""
        settings, rng = self._settings(), parameters.generator(self.random_state)
        with self._all_or_nothing(), progress_bar(self.verbose):
            rows = self._rows_to_fit(*in_one_order(X, self._values(X, reset=True), sample_weight))
            if not isinstance(settings.init, str):
                settings = replace(settings, init=self._start(settings.init))
            narrow, space, init, used = self._in_used_columns(rows, settings.init)
            settings = settings if used is None else replace(settings, init=init)
            som = fit_som(narrow, space, settings, rng, affordable_units(rows))
            self._map = replace(som, codebook=self._in_all_columns(som.codebook, used))
        return self

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Go on training with one more batch of rows, after `fit` or earlier batches.

        The first batch is a `fit`, so an automatic shape follows from its size. All rows count
        alike whenever they came, and `errors_` stays that of the last full training.
        """
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        som, coreset, settings = self._map, self._coreset, self._settings()
        if not isinstance(settings.shape, str) and settings.grid() != som.grid:
            raise changed_in_stream("The map's `shape=`, `topology=` or `toroidal=`")
        rows = self._batch(X, sample_weight)
        if coreset is None:
            noise = noise_of(rows, self._search)
            coreset = Coreset.of(som.codebook, som.hits, self._unseen, noise, self._n_rows)
        coreset, self._map = continue_map(coreset, som, rows, self._space, settings)
        self._keep_coreset(coreset)
        return self

    def predict(self, X: Any) -> Ints:
        """Each row's unit, as `row * columns + column`; -1 for a row that is all blank."""
        return passes.nearest(self._rows_to_score(X), self._search)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Ints:
        """`fit`, then `predict` the same rows."""
        return self.fit(X, y, sample_weight).predict(X)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Floats:
        """`fit`, then `transform` the same rows."""
        return self.fit(X, y, sample_weight).transform(X)

    def transform(self, X: Any) -> Floats:
        """The (n_samples, 2) x and y of each row's unit, with neighbours 1 apart; NaN for none."""
        rows, search = self._rows_to_score(X), self._search
        positions = np.vstack([self._map.grid.positions, [np.nan, np.nan]])
        return rows.map(
            lambda block: positions.take(passes.label_block(block, search), axis=0), search.effort
        )

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the quantization error."""
        return -self.quantization_error(X, sample_weight)

    def quantization_error(self, X: Any, sample_weight: Any = None) -> float:
        """The mean distance, not squared, from a row to its unit."""
        rows = self._rows_to_score(X, sample_weight)
        return float(self._in_own_units(map_measures.quantization_error(rows, *self._fitted)))

    def topographic_error(self, X: Any, sample_weight: Any = None) -> float:
        """The share of rows whose two nearest units are not neighbours."""
        return map_measures.topographic_error(self._rows_to_score(X, sample_weight), *self._fitted)

    def u_matrix(self) -> Floats:
        """Each unit's mean distance to its neighbours, of shape (rows, columns)."""
        distances: Floats = self._in_own_units(map_measures.u_matrix(*self._fitted))
        return distances.reshape(self._map.grid.shape)

    def impute(self, X: Any) -> Floats:
        """`X` as a new array, with each blank filled from the row's unit.

        A row that is all blank stays so, as does a column that was all blank in the fit.
        """
        rows, search, factor = self._rows_to_score(X), self._search, self._factor
        if issparse(X):
            raise InputError("A sparse X has no blanks to fill: a cell that it lacks is 0.")
        codebook = np.vstack([self._map.codebook, np.full(rows.n_columns, np.nan)])
        codebook[:, np.isin(np.arange(rows.n_columns), self._unseen)] = np.nan

        def filled(block: Block) -> Floats:
            units = codebook[passes.label_block(block, search)]
            return np.where(np.isnan(block.values), units, block.values) / factor

        return rows.map(filled, search.effort)

    def rows_by_unit(self, X: Any) -> dict[int, Ints]:
        """The numbers of the rows of `X` in each unit that has some."""
        units = np.asarray(self.predict(X))
        order = np.argsort(units, kind="stable")
        present, starts = np.unique(units[order], return_index=True)
        groups = zip(present.tolist(), np.split(order, starts[1:]), strict=True)
        return {unit: numbers for unit, numbers in groups if unit >= 0}

    def classes_by_unit(self, X: Any, y: Any) -> dict[int, dict[Any, int]]:
        """How many rows of each class in `y` each unit has, the most frequent class first."""
        units, classes = np.asarray(self.predict(X)), np.asarray(y)
        if classes.shape != units.shape:
            raise InputError(f"y has the shape {classes.shape}. Give one class for each row of X.")
        table = confusion(classes, units)
        names = np.asarray(table.classes).tolist()
        return {
            int(unit): {
                names[i]: int(counts[i]) for i in np.argsort(-counts, kind="stable") if counts[i]
            }
            for unit, counts in zip(table.clusters, table.counts.T, strict=True)
        }

    @property
    def codebook_(self) -> Floats:
        return (self._fitted[0].codebook / self._factor).reshape(*self._map.grid.shape, -1)

    @property
    def hits_(self) -> Floats | Ints:
        hits = self._fitted[0].hits.reshape(self._map.grid.shape)
        return hits.astype(np.int64) if (hits % 1 == 0).all() and hits.max() < 2**53 else hits

    @property
    def errors_(self) -> Floats:
        return self._in_own_units(self._fitted[0].errors)  # type: ignore[no-any-return]

    def _record(self) -> SOMRecord:
        return SOMRecord(**self._shared_fields(), som=MapRecord.of_map(self._map))

    @classmethod
    def _from_record(cls, record: SOMRecord) -> Self:
        som = cls._of_record(record, record.som.hits.size)
        som._map = record.som.build(record.n_features)
        som._n_rows = record.n_rows or int(som._map.hits.sum())  # Format 1 has only the hits.
        return som

    @classmethod
    def _of(cls, settings: SOMSettings, space: Space, fitted: Map, **others: Any) -> Self:
        """A fitted estimator around a map that was trained elsewhere."""
        som = cls(**vars(settings), **vars(space), **others)
        som._map, som._space, som._factor = fitted, space, 1.0
        som._unseen, som._n_rows, som._coreset = np.empty(0, int), int(fitted.hits.sum()), None
        som.n_features_in_ = fitted.codebook.shape[1]
        return som

    @property
    def _fitted(self) -> tuple[Map, Space]:
        check_is_fitted(self)
        return self._map, self._space

    @property
    def _search(self) -> Search:
        return Search(self._map.codebook, self._space)

    @property
    def _n_features_out(self) -> int:
        return len(self._map.grid.shape)

    def _settings(self) -> SOMSettings:
        return SOMSettings(
            **{field.name: getattr(self, field.name) for field in fields(SOMSettings)}
        )
