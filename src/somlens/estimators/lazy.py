"""Dask collections at the door: what can be checked without computing them, and their weights."""

from math import isnan
from typing import Any

import numpy as np

from somlens.columns.weights import check_extreme_weights, checked_weights
from somlens.errors import InputError
from somlens.rows.interface import Rows


def is_lazy(data: Any) -> bool:
    """Whether `data` is a Dask array or frame. Dask is never imported to find out."""
    return type(data).__module__.startswith(("dask.array", "dask.dataframe"))


def outline_of(data: Any) -> Any:
    """A NumPy array or pandas frame with the columns of a Dask collection, and no rows."""
    if data.ndim != 2 or not data.shape[1] >= 1:  # NaN if unknown
        raise InputError(
            "Expected a 2D Dask array or frame with a known number of columns, 1 or more. Reshape "
            "your data, or call its to_frame() or compute_chunk_sizes()."
        )
    return data._meta if hasattr(data, "iloc") else np.empty((0, data.shape[1]), data.dtype)


def numbers_of(data: Any) -> Any:
    """A Dask array or frame as a Dask array of real numbers."""
    if not hasattr(data, "iloc"):
        if data.dtype.kind not in "fiub":
            raise InputError(f"X must hold real numbers, not {data.dtype}. Convert it with astype.")
        return data
    for name, dtype in data.dtypes.items():
        if dtype.kind not in "fiub":
            raise InputError(f"Column {name!r} is not numeric. Drop it, or use SOMClustering.")
    single = all(dtype == np.float32 for dtype in data.dtypes)
    return data.astype(np.float32 if single else np.float64).to_dask_array()


def sized(data: Any) -> Any:
    """A Dask array or series as an array with known chunk sizes. Counting them takes a pass."""
    array = data.to_dask_array() if hasattr(data, "to_dask_array") else data
    return array.copy().compute_chunk_sizes() if isnan(array.size) else array


def row_weights(sample_weight: Any, n_rows: int) -> Any:
    """Checked sample weights for a Dask collection's rows. Lazy ones stay lazy."""
    if not is_lazy(sample_weight):
        return checked_weights(sample_weight, n_rows)
    import dask

    weights = sized(sample_weight).astype(np.float64)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has the shape {weights.shape}, but X has {n_rows} rows.")
    check_extreme_weights(*dask.compute(weights.min(), weights.max()))
    return weights


def rows_of(values: Any, weights: Any, n_jobs: int | None) -> Rows:
    """A 2-D Dask array of numbers as rows."""
    from somlens.rows.partitions import DaskRows, Partitions

    partitions = Partitions.of(values)
    if weights is not None:
        partitions = partitions.weighted(sized(weights))
    return DaskRows(partitions, values.shape[1], weights is not None, n_jobs)
