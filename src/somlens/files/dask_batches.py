"""Batches that are Dask's partitions: each is read, encoded and written by a worker."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

from numpy.typing import NDArray

from somlens.files.atomic import atomic_parts
from somlens.files.batches import Batch, Batches, Encoder, Labeller, Merge
from somlens.files.table import Table
from somlens.files.writing.output import write_table
from somlens.progress import begin
from somlens.rows.interface import Rows
from somlens.rows.partitions import DaskRows, Part, Partitions, current_client

T = TypeVar("T")

_MOST_NOTICES = 5  # a thousand parts may each have something to say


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

    def reduce(self, task: Callable[[Batch], T], merge: Merge[T], stage: str) -> T:
        begin(stage)
        return self.partitions.reduce(self.on_parts(task), merge)

    def map(self, task: Callable[[Batch], NDArray[Any]]) -> NDArray[Any]:
        lazy: NDArray[Any] = self.partitions.map(self.on_parts(task), task(self._example))
        return lazy

    def rows(self, encode: Encoder) -> AbstractContextManager[Rows]:
        begin("Encoding the rows")
        values, weights = encode(self._example)
        encoded = self.partitions.changed(self.on_parts(encode))
        weighted = weights is not None
        return nullcontext(DaskRows(encoded, values.shape[1], weighted, self._example.n_jobs))

    def write(self, task: Labeller[T], merge: Merge[T], path: Path) -> tuple[T, list[str]]:
        """`path` becomes a folder, with a file for each partition."""
        begin("Writing the clusters")
        run = self.on_parts(lambda batch: (batch.table, *task(batch)))

        def write_part(part: Part, file: Path) -> tuple[T, dict[str, str]]:
            table, added, result = run(part)
            return result, dict.fromkeys(write_table(table, added, file), file.name)

        with atomic_parts(path, len(self.partitions.lengths)) as files:
            result, said = self.partitions.reduce(
                write_part, lambda a, b: (merge(a[0], b[0]), b[1] | a[1]), files
            )
        notices = sorted(f"{name}: {notice}" for notice, name in said.items())
        return result, notices[:_MOST_NOTICES]

    def on_parts(self, task: Callable[[Batch], T]) -> Callable[[Part], T]:
        """`task` for a partition, on one thread: Dask runs as many as a worker has threads."""
        as_table = self._as_table
        return lambda part: task(Batch(as_table(part.data, part.start), part.weights, n_jobs=1))


def _limit_polars(client: Any) -> None:
    """Polars would start a thread for every core in each worker, even in those that come later."""
    from distributed import WorkerPlugin

    own_process = os.getpid()

    # Defined here so that it is sent whole: importing this module would start Polars too soon.
    class PolarsThreads(WorkerPlugin):  # type: ignore[misc]
        idempotent = True

        def setup(self, worker: Any) -> None:
            if os.getpid() != own_process:
                os.environ.setdefault("POLARS_MAX_THREADS", str(worker.state.nthreads))

    client.register_plugin(PolarsThreads(), "somlens-polars-threads")
