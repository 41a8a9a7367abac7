"""What `KMeans` and `SOM` share: turning a user's array into `Rows`, for fitting or for scoring."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array, csr_matrix, issparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from somlens import parameters
from somlens.arrays import Floats, Ints
from somlens.columns.weights import checked_weights
from somlens.errors import InputError
from somlens.estimators import inputs
from somlens.estimators.magnitude import LARGEST, factor_for
from somlens.estimators.saving import SavedEstimator
from somlens.learn.coreset import Coreset
from somlens.model.format import checked
from somlens.model.format.estimator_records import CoresetRecord
from somlens.model.format.rule_records import SpaceRecord
from somlens.rows import passes
from somlens.rows.interface import Rows
from somlens.rows.local import ArrayRows
from somlens.rows.search import METRICS, Space
from somlens.rows.sparse import Sparse


class PrototypeEstimator(SavedEstimator):
    """An estimator whose model is a set of prototypes in a `Space`."""

    metric: str
    feature_weights: Any
    n_jobs: int | None
    n_features_in_: int

    _space: Space
    _factor: float  # what rows are multiplied by before anything is computed; nearly always 1
    _unseen: Ints  # the columns that were all blank
    _n_rows: int  # those of the last `fit`
    _coreset: Coreset | None  # made once `partial_fit` goes on from that fit

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_space")

    def _shared_fields(self) -> dict[str, Any]:
        """The fields of the estimator's record that `KMeans` and `SOM` both have."""
        given = self.get_params(deep=False)
        if not isinstance(given["random_state"], int | np.integer):
            given["random_state"] = None
        if callable(given["init"]):  # A file holds no code, so the default takes its place.
            del given["init"]
        plain = str, int, float, np.generic, tuple, list, type(None)
        arrays = {name for name, value in given.items() if not isinstance(value, plain)}
        names = getattr(self, "feature_names_in_", None)
        return {
            "parameters": {name: value for name, value in given.items() if name not in arrays},
            "array_parameters": {name: _dense(given[name]) for name in sorted(arrays)},
            "n_features": self.n_features_in_,
            "feature_names": None if names is None else list(names),
            "space": SpaceRecord.of(self._space),
            "factor": self._factor,
            "blank_columns": self._unseen.tolist(),
            "n_rows": self._n_rows,
            "coreset": self._coreset and CoresetRecord.of_coreset(self._coreset),
        }

    @classmethod
    def _of_record(cls, record: Any, n_prototypes: int) -> Self:
        """The estimator with the state that `_shared_fields` gave."""
        estimator = cls(**record.parameters, **record.array_parameters)
        estimator.n_features_in_ = record.n_features
        if record.feature_names is not None:
            estimator.feature_names_in_ = np.array(record.feature_names, dtype=object)
        estimator._space = record.space.build(record.n_features)
        estimator._factor = checked("factor", record.factor, (), least=np.finfo(float).tiny)
        estimator._unseen, estimator._n_rows = np.array(record.blank_columns, int), record.n_rows
        estimator._coreset = record.coreset and record.coreset.build(
            n_prototypes, record.n_features
        )
        return estimator

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """A fit that fails or is interrupted leaves the estimator as it was."""
        before = vars(self).copy()
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _rows_to_fit(self, values: Any, sample_weight: Any) -> Rows:
        """The checked rows that have weight. Also sets the state that follows from them alone."""
        n_columns = values.shape[1]
        self._space = Space(
            parameters.one_of("metric", self.metric, METRICS),
            checked_weights(self.feature_weights, n_columns, "feature_weights", "column"),
        )
        values, weights = _weighted(values, sample_weight)
        self._factor, kept = 1.0, values
        if weights is not None and not weights.all() and not isinstance(values, np.memmap):
            kept, weights = values[weights > 0], weights[weights > 0]
        rows = self._rows(kept, weights)
        if kept is not values or rows.summary.has_infinity:
            _refuse_infinity(self._rows(values))
        usable = rows.summary.mass * self._space.weights(n_columns)
        if rows.summary.has_blanks and not usable.any():
            raise InputError("Every cell of X that has weight is blank (NaN): nothing to fit.")
        self._factor, self._coreset = factor_for(rows, self._space), None
        self._unseen, self._n_rows = np.flatnonzero(rows.summary.mass == 0), rows.n_rows
        return rows if self._factor == 1 else self._rows(kept, weights)

    def _rows_to_score(self, X: Any, sample_weight: Any = None) -> Rows:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        values, sample_weight = inputs.in_one_order(X, self._values(X, reset=False), sample_weight)
        rows = self._rows(*_weighted(values, sample_weight))
        weights = self._space.feature_weights
        if weights is not None and not weights.all() and isinstance(rows, ArrayRows):
            _refuse_infinity(rows)  # the search meets it only in columns that have weight
        return rows

    def _in_used_columns(self, rows: Rows, init: Any) -> tuple[Rows, Space, Any, Ints | None]:
        """The rows, the space and `init` in the columns that a fit needs, and those if not all.

        Prototypes are dense, and most columns of hashed text have no cell at all.
        """
        if not (isinstance(rows, ArrayRows) and isinstance(rows.values, Sparse)):
            return rows, self._space, init, None
        given = not isinstance(init, str) and init.shape[-1] == rows.n_columns
        wanted = (rows.summary.low < 0) | (rows.summary.high > 0)
        if given:
            wanted |= init.reshape(-1, rows.n_columns).any(axis=0)
        if 2 * np.count_nonzero(wanted) > rows.n_columns or not (given or isinstance(init, str)):
            return rows, self._space, init, None
        values, used = rows.values.narrowed(wanted)
        space = Space(self._space.metric, self._space.weights(rows.n_columns)[used])
        narrow = ArrayRows(values, rows.weights, rows.n_jobs)
        return narrow, space, init[..., used] if given else init, used

    def _in_all_columns(self, prototypes: Floats, used: Ints | None) -> Floats:
        if used is None:
            return prototypes
        wide = np.zeros((len(prototypes), self.n_features_in_))
        wide[:, used] = prototypes
        return wide

    def _batch(self, X: Any, sample_weight: Any) -> ArrayRows:
        """The rows of a later batch of a stream, on this machine."""
        given, fitted = self.feature_weights, self._space.feature_weights
        is_same = given is None if fitted is None else np.array_equiv(given, fitted)
        if self.metric != self._space.metric or not is_same:
            raise changed_in_stream("`metric=` or `feature_weights=`")
        rows = self._rows_to_score(X, sample_weight)
        return rows if isinstance(rows, ArrayRows) else rows.take(np.arange(rows.n_rows))

    def _keep_coreset(self, coreset: Coreset) -> None:
        self._coreset = coreset
        if len(self._unseen):
            self._unseen = np.flatnonzero(~coreset.held.any(axis=0))

    def _rows(self, values: Any, weights: Floats | None = None) -> Rows:
        if self._factor != 1:
            values = values * np.float64(self._factor)
        rows_of = inputs.rows_of if inputs.is_lazy(values) else ArrayRows
        return rows_of(values, weights, parameters.threads(self.n_jobs))

    def _values(self, X: Any, reset: bool) -> Any:
        """`X` as a 2-D array or `Sparse` rows, with the columns of the fit unless `reset`."""
        if isinstance(X, np.ma.MaskedArray):
            X = np.where(X.mask, np.nan, X.data)
        dense = type(X) in (np.ndarray, np.memmap) and X.dtype.kind in "fiub"
        plain = dense or (type(X) in (csr_array, csr_matrix) and X.dtype in ("f4", "f8"))
        if plain and X.ndim == 2 and X.size and not hasattr(self, "feature_names_in_"):
            # scikit-learn's checks take longer than predicting a row, and have nothing to add.
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == self.n_features_in_:
                return X if dense else Sparse.checked(X, parameters.threads(self.n_jobs))
        if inputs.is_lazy(X):
            validate_data(self, inputs.outline_of(X), reset=reset, skip_check_array=True)
            return inputs.numbers_of(X)
        checks = {"accept_sparse": "csr", "dtype": [float, np.float32], "ensure_all_finite": False}
        try:
            values = validate_data(self, X, reset=reset, **checks)
        except ValueError as error:
            raise InputError(str(error)) from None
        sparse = issparse(values)
        return Sparse.checked(values, parameters.threads(self.n_jobs)) if sparse else values

    def _start(self, init: Floats) -> Floats:
        """Given prototypes, in the units in which the fit runs."""
        if not np.abs(init).max(initial=0) < LARGEST / self._factor:
            raise InputError("init holds values far larger than those of X. Give it in X's units.")
        return init * self._factor

    def _in_own_units(self, amount: Any, power: int = 1) -> Any:
        """A distance, or with `power` 2 a square, in the units of the user's rows."""
        for _ in range(power if self._factor != 1 and self._space.metric != "cosine" else 0):
            amount = amount / self._factor
        return amount


def changed_in_stream(parameter: str) -> InputError:
    """The refusal of a batch, for a parameter that only a new fit could heed."""
    return InputError(
        f"{parameter} has changed since the first batch. Set it back, or start anew with `fit`."
    )


def _dense(array: Any) -> Any:
    return array.toarray() if issparse(array) else np.asarray(array)


def _refuse_infinity(rows: Rows) -> None:
    rows.reduce(passes.refuse_infinity, lambda a, b: None)


def _weighted(values: Any, sample_weight: Any) -> tuple[Any, Any]:
    """The rows, and their checked weights."""
    if sample_weight is None or not inputs.is_lazy(values):
        return values, checked_weights(sample_weight, values.shape[0])
    values = inputs.sized(values)
    return values, inputs.row_weights(sample_weight, len(values))
