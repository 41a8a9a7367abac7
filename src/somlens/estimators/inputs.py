"""What an estimator is given, as batches or rows: data in memory, a memory map, or Dask's.

A Dask collection is checked as far as it can be without computing it.
"""

import operator
import sys
from collections.abc import Callable, Iterator
from math import isnan
from typing import Any

import numpy as np
import polars as pl

from somlens.columns.weights import check_extreme_weights, checked_weights
from somlens.errors import InputError
from somlens.files.batches import Batch, Batches, Streamed, Whole
from somlens.files.frames import library_of, table_of
from somlens.files.writing.in_memory import Results, beside, to_pandas
from somlens.rows.interface import Rows

# A memory map is converted in batches of this many cells.
BATCH_CELLS = 1 << 22
_WEIGHT = "__sample_weight__"


def is_lazy(data: Any) -> bool:
    """Whether `data` is a Dask array, frame or series. Dask is never imported to find out."""
    arrays, frames = sys.modules.get("dask.array"), sys.modules.get("dask.dataframe")
    return bool(arrays and isinstance(data, arrays.Array)) or bool(
        frames and isinstance(data, frames.DataFrame | frames.Series)
    )


def is_batched(data: Any) -> bool:
    """Whether `data` must not be converted as a whole."""
    return is_lazy(data) or (isinstance(data, np.memmap) and _n_cells(data) > BATCH_CELLS)


def batches_of(data: Any, sample_weight: Any, n_jobs: int | None) -> Batches:
    """The batches of any two-dimensional data, with their checked weights."""
    if is_lazy(data):
        return _dask_batches(data, sample_weight, n_jobs)
    if is_batched(data):
        return _memory_map_batches(data, sample_weight, n_jobs)
    table = table_of(data)
    weights = checked_weights(sample_weight, table.n_rows)
    return Whole(Batch(table, weights, n_jobs))


def assigned(data: Any, batches: Batches, results: Callable[[Batch], Results]) -> Any:
    """`data` with each batch's `results` beside it, as a frame of its own kind."""
    if is_lazy(data):
        return _assigned_lazily(data, batches, results)
    frames = batches.reduce(
        lambda batch: [beside(data, batch.table, results(batch))], operator.add, "Placing rows"
    )
    return frames[0] if len(frames) == 1 else pl.concat(frames)


def _assigned_lazily(data: Any, batches: Any, results: Callable[[Batch], Results]) -> Any:
    import dask.dataframe as dd

    def frame_of(own: Any, batch: Batch) -> Any:
        frame = beside(own, batch.table, results(batch))
        return to_pandas(frame) if isinstance(frame, pl.DataFrame) else frame

    meta = frame_of(outline_of(data), Batch(batches.outline))
    batch_of = batches.on_parts(lambda batch: batch)
    parts = batches.partitions.each(lambda part: frame_of(part.data, batch_of(part)), meta)
    # Dask may have joined small partitions while it planned the work.
    divisions = data.optimize().divisions if library_of(data) == "dask" else None
    # A column of text with nothing in it has another type, which is no fault.
    return dd.from_delayed(parts, meta, divisions, verify_meta=False)


def _n_cells(data: Any) -> int:
    return int(data.size) * (len(data.dtype) or 1)  # Only a structured type has a length.


def _memory_map_batches(data: Any, sample_weight: Any, n_jobs: int | None) -> Batches:
    weights = checked_weights(sample_weight, len(data))
    step = max(BATCH_CELLS * len(data) // _n_cells(data), 1)

    def read() -> Iterator[Batch]:
        for start in range(0, len(data), step):
            span = slice(start, start + step)
            own = None if weights is None else weights[span]
            yield Batch(table_of(data[span], start), own, n_jobs)

    return Streamed(read, n_jobs=n_jobs)


def _dask_batches(data: Any, sample_weight: Any, n_jobs: int | None) -> Batches:
    from somlens.files.dask_batches import DaskBatches
    from somlens.rows.partitions import Partitions

    example = Batch(table_of(outline_of(data)), None, n_jobs)
    partitions = Partitions.of(data)
    if sample_weight is not None:
        weights = row_weights(sample_weight, partitions.starts[-1])
        both = _in_one_frame(data, sample_weight)
        partitions = partitions.weighted(weights) if both is None else Partitions.of(both, _WEIGHT)
        example = example._replace(weights=np.empty(0))
    return DaskBatches(partitions, table_of, example)


def _in_one_frame(data: Any, sample_weight: Any) -> Any:
    """A Dask frame with its weights as the last column, if both come from one frame; else None.

    Dask would shuffle that frame once for each, and order the rows differently each time.
    """
    if not (hasattr(sample_weight, "divisions") and library_of(data) == "dask"):
        return None
    from dask.dataframe.dask_expr._expr import are_co_aligned

    is_column = sample_weight.ndim == 1 and are_co_aligned(data.expr, sample_weight.expr)
    return data.assign(**{_WEIGHT: sample_weight}) if is_column else None


def in_one_order(data: Any, values: Any, sample_weight: Any) -> tuple[Any, Any]:
    """`values`, which are the numbers of `data`, and their weights, so that the rows pair up."""
    if (both := _in_one_frame(data, sample_weight)) is None:
        return values, sample_weight
    numbers = sized(numbers_of(both))
    return numbers[:, :-1].astype(values.dtype), numbers[:, -1]


def outline_of(data: Any) -> Any:
    """A NumPy array or pandas frame with the columns of a Dask collection, and no rows."""
    if data.ndim != 2 or not data.shape[1] >= 1:  # An unknown size is NaN.
        raise InputError(
            "Expected a 2D Dask array or frame with a known number of columns, 1 or more. Reshape "
            "your data, or call its to_frame() or compute_chunk_sizes()."
        )
    if library_of(data) != "dask" and not isinstance(data._meta, np.ndarray):
        raise InputError(
            f"A Dask array must have NumPy chunks, and this has {type(data._meta).__name__}. "
            "KMeans and SOM take a SciPy sparse matrix whole, or chunk by chunk in partial_fit."
        )
    return data._meta if library_of(data) == "dask" else np.empty((0, data.shape[1]), data.dtype)


def numbers_of(data: Any) -> Any:
    """A Dask array or frame as a Dask array of real numbers."""
    if library_of(data) != "dask":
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
