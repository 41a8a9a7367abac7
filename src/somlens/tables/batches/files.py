"""Open a file as batches: whole if it fits, else as a stream, or on a cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from somlens.tables.batches.budget import fits
from somlens.tables.batches.interface import Batch, Batches
from somlens.tables.batches.local import Streamed, Whole
from somlens.tables.batches.remote import on_cluster
from somlens.tables.reading.files import open_table
from somlens.tables.reading.options import ReadOptions
from somlens.tables.reading.source import Source


@contextmanager
def open_batches(
    path: Path,
    options: ReadOptions,
    tell: Callable[..., None],
    memory: int | None = None,
    scheduler: str | None = None,
    folder: Path | None = None,
) -> Iterator[Batches]:
    """The table at `path`. `tell` gets each of the reader's notices once.

    `memory` is the most bytes to spend on having it whole. `folder` is for temporary files.
    """
    # Workers have current folders of their own.
    with open_table(path if scheduler is None else path.absolute(), options) as source:
        if scheduler is not None:
            with on_cluster(source, scheduler) as batches:
                tell(*batches.outline.notices)
                yield batches
        elif fits(source, memory):
            table = source.read()
            tell(*table.notices)
            yield Whole(Batch(table))
        else:
            yield Streamed(_reader(source, tell), folder)


def _reader(source: Source, tell: Callable[..., None]) -> Callable[[], Iterator[Batch]]:
    told: set[str] = set()

    def read() -> Iterator[Batch]:
        for table in source.batches():
            tell(*(notice for notice in table.notices if notice not in told))
            told.update(table.notices)
            yield Batch(table)

    return read
