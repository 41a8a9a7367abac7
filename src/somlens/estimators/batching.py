"""A user's data as batches: one for what is in memory, and many for a memory map or Dask."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from somlens.columns.weights import checked_weights
from somlens.estimators import lazy
from somlens.files.batches import Batch, Batches, Streamed, Whole
from somlens.files.frames import beside, table_of, to_pandas

BATCH_CELLS = 1 << 22  # of a memory map


def is_batched(data: Any) -> bool:
    """Whether `data` must not be converted as a whole."""
    return lazy.is_lazy(data) or (isinstance(data, np.memmap) and _cells(data) > BATCH_CELLS)


def batches_of(data: Any, sample_weight: Any, n_jobs: int | None) -> Batches:
    """The batches of any two-dimensional data, with their checked weights."""
    if lazy.is_lazy(data):
        return _partitioned(data, sample_weight, n_jobs)
    if is_batched(data):
        return _mapped(data, sample_weight, n_jobs)
    table = table_of(data)
    weights = checked_weights(sample_weight, table.n_rows)
    return Whole(Batch(table, weights, n_jobs))


def assigned(data: Any, batches: Batches, results: Callable[[Batch], pl.DataFrame]) -> Any:
    """`data` with each batch's `results` beside it, as a frame of its own kind."""
    if lazy.is_lazy(data):
        return _assigned_lazily(data, batches, results)
    frames = batches.reduce(
        lambda batch: [beside(data, batch.table, results(batch))], operator.add, "Placing rows"
    )
    return frames[0] if len(frames) == 1 else pl.concat(frames)


def _assigned_lazily(data: Any, batches: Any, results: Callable[[Batch], pl.DataFrame]) -> Any:
    import dask.dataframe as dd

    def frame_of(own: Any, batch: Batch) -> Any:
        frame = beside(own, batch.table, results(batch))
        return to_pandas(frame) if isinstance(frame, pl.DataFrame) else frame

    meta = frame_of(lazy.outline_of(data), Batch(batches.outline))
    batch_of = batches.on_parts(lambda batch: batch)
    parts = batches.partitions.each(lambda part: frame_of(part.data, batch_of(part)), meta)
    # A column of text with nothing in it has another type, which is no fault.
    return dd.from_delayed(parts, meta, getattr(data, "divisions", None), verify_meta=False)


def _cells(data: Any) -> int:
    return int(data.size) * (len(data.dtype) or 1)  # a structured type has a length


def _mapped(data: Any, sample_weight: Any, n_jobs: int | None) -> Batches:
    weights = checked_weights(sample_weight, len(data))
    step = max(BATCH_CELLS * len(data) // _cells(data), 1)

    def read() -> Iterator[Batch]:
        for start in range(0, len(data), step):
            span = slice(start, start + step)
            own = None if weights is None else weights[span]
            yield Batch(table_of(data[span], start), own, n_jobs)

    return Streamed(read, n_jobs=n_jobs)


def _partitioned(data: Any, sample_weight: Any, n_jobs: int | None) -> Batches:
    from somlens.files.dask_batches import DaskBatches
    from somlens.rows.partitions import Partitions

    example = Batch(table_of(lazy.outline_of(data)), None, n_jobs)
    partitions = Partitions.of(data)
    if sample_weight is not None:
        partitions = partitions.weighted(lazy.row_weights(sample_weight, partitions.starts[-1]))
        example = example._replace(weights=np.empty(0))
    return DaskBatches(partitions, table_of, example)
