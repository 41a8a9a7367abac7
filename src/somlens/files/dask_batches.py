"""Batches that are Dask's partitions: each is read, encoded and written by a worker.

Dask is optional, so this module is imported only where it is used.
"""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeVar

from numpy.typing import NDArray

from somlens.errors import InputError
from somlens.files.batches import Batch, Batches, Encoder, Merge, PartitionTask
from somlens.files.reading.parquet import ParquetFiles
from somlens.files.table import Table
from somlens.progress import begin
from somlens.rows.interface import Rows
from somlens.rows.partitions import DaskRows, Part, Partitions, current_client

T = TypeVar("T")


class DaskBatches(Batches):
    """`as_table(data, start)` makes a partition's table. `example` is a batch with no rows."""

    def __init__(
        self,
        partitions: Partitions,
        as_table: Callable[[Any, int], Table],
        example: Batch,
    ) -> None:
        self.partitions, self._as_table, self._example = partitions, as_table, example
        if client := current_client():
            _limit_polars(client)

    @property
    def outline(self) -> Table:
        return self._example.table

    @property
    def n_partitions(self) -> int:
        return len(self.partitions.lengths)

    def reduce_partitions(self, task: PartitionTask[T], merge: Merge[T], stage: str) -> T:
        begin(stage)
        batch_of = self.on_parts(lambda batch: batch)
        return self.partitions.reduce(
            lambda part, number: task(number, iter([batch_of(part)])),
            merge,
            range(self.n_partitions),
        )

    def map(self, task: Callable[[Batch], NDArray[Any]]) -> NDArray[Any]:
        lazy: NDArray[Any] = self.partitions.map(self.on_parts(task), task(self._example))
        return lazy

    def rows(self, encode: Encoder) -> AbstractContextManager[Rows]:
        begin("Encoding the rows")
        values, weights = encode(self._example)
        encoded = self.partitions.changed(self.on_parts(encode))
        weighted = weights is not None
        return nullcontext(DaskRows(encoded, values.shape[1], weighted, self._example.n_jobs))

    def on_parts(self, task: Callable[[Batch], T]) -> Callable[[Part], T]:
        """`task` for a partition, on one thread: Dask runs as many as a worker has threads."""
        as_table = self._as_table
        return lambda part: task(Batch(as_table(part.data, part.start), part.weights, n_jobs=1))


def _limit_polars(client: Any) -> None:
    """Give Polars as many threads as each worker has, present or future, and not one a core."""
    from distributed import WorkerPlugin

    own_process = os.getpid()

    # A local class is sent by value. If a worker imported this module, Polars would start too soon.
    class PolarsThreads(WorkerPlugin):  # type: ignore[misc]
        idempotent = True

        def setup(self, worker: Any) -> None:
            if os.getpid() != own_process:
                os.environ.setdefault("POLARS_MAX_THREADS", str(worker.state.nthreads))

    client.register_plugin(PolarsThreads(), "somlens-polars-threads")


@contextmanager
def on_cluster(source: ParquetFiles, address: str) -> Iterator[Batches]:
    """Yield the batches of `source` as tasks for the scheduler at `address`.

    The workers must see the files at the same path.
    """
    slices = source.slices()
    partitions = Partitions(
        lambda number: (source.cells(slices[number]), None),
        [(number,) for number in range(len(slices))],
        [part.n_rows for part in slices],
    )
    with _client(address):
        example = source.table(source.cells(slices[0]._replace(n_rows=0)), 0)
        yield DaskBatches(partitions, source.table, Batch(example))


@contextmanager
def _client(address: str) -> Iterator[Any]:
    """Yield a client of the scheduler. The loss of it or of workers becomes an InputError."""
    from concurrent.futures import CancelledError

    from distributed import Client, KilledWorker

    for name in ("asyncio", "distributed.client"):  # Both log the errors that are reported below.
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address!r} ({error}). Give the address that "
            "`dask scheduler` printed, such as tcp://127.0.0.1:8786."
        ) from error
    try:
        with client, client.as_current():
            yield client
    except KilledWorker as error:
        raise InputError(
            "Several workers ended while working on the same rows, most likely for want of memory. "
            "Give each about 1 GB a thread."
        ) from error
    except (CancelledError, ConnectionError) as error:
        raise InputError(
            f"Lost the Dask scheduler at {address}. Check it, and run again."
        ) from error
