"""Batches that this process reads one after another. A table in memory is a single batch."""

import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from somlens.progress import track
from somlens.rows.interface import Rows
from somlens.rows.memory import ArrayRows
from somlens.rows.spool import spooled
from somlens.tables.batches.interface import Batch, Batches, Encoder, Labeller, Merge
from somlens.tables.table import Table
from somlens.tables.writing.files import write_batches

T = TypeVar("T")


class Streamed(Batches):
    """The batches that each call of `read` yields. Their features are spooled in `folder`."""

    def __init__(
        self,
        read: Callable[[], Iterator[Batch]],
        folder: Path | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._read, self._folder, self._n_jobs = read, folder, n_jobs

    @property
    def outline(self) -> Table:
        return next(self._read()).table

    def reduce(self, task: Callable[[Batch], T], merge: Merge[T], stage: str) -> T:
        return functools.reduce(merge, map(task, track(self._read(), stage)))

    def map(self, task: Callable[[Batch], NDArray[Any]]) -> NDArray[Any]:
        first, *others = map(task, self._read())
        return np.concatenate([first, *others]) if others else first

    def rows(self, encode: Encoder) -> AbstractContextManager[Rows]:
        blocks = map(encode, track(self._read(), "Encoding the rows"))
        return spooled(blocks, self._folder, self._n_jobs)

    def write(self, task: Labeller[T], merge: Merge[T], path: Path) -> tuple[T, list[str]]:
        so_far: list[T] = []

        def labelled() -> Iterator[tuple[Table, pl.DataFrame]]:
            for batch in track(self._read(), "Writing the clusters"):
                added, result = task(batch)
                so_far[:] = [functools.reduce(merge, [*so_far, result])]
                yield batch.table, added

        notices = write_batches(labelled(), path)
        return so_far[0], notices


class Whole(Streamed):
    """A table in memory, whose features stay there too."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(lambda: iter([batch]))
        self.batch = batch

    def rows(self, encode: Encoder) -> AbstractContextManager[Rows]:
        return nullcontext(ArrayRows(*encode(self.batch), self.batch.n_jobs))
