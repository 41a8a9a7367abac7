"""Open a file of any supported kind: whole, in batches, or on a cluster."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from somlens.errors import InputError
from somlens.files.allocators import hand_back, pool_less
from somlens.files.atomic import claimed, hidden_folder
from somlens.files.batches import Batch, Batches, Streamed, Whole
from somlens.files.reading.delimited import DelimitedFile
from somlens.files.reading.parquet import ParquetFiles
from somlens.files.reading.source import ReadOptions, Source
from somlens.files.table import Table

_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
# These have commas and lines too, and would be read as a table of nonsense.
_MARKUP = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:(?:\[\s*)?\{\s*"|<\?xml|<html|<!doctype)', re.I)

# Beside its cells, a table in memory needs their parsed numbers and features, and row results.
_BYTES_PER_CELL, _BYTES_PER_ROW = 20, 100
# Only a share of the free memory is used: nobody yet knows how many features the categories make.
_FREE_SHARE = 0.25
# By default a larger table is read in batches, since it gains little speed from being whole.
_MOST_BYTES = 2 * 10**9
# The process takes more than this anyway, so for such a table the system is not even asked.
_ALWAYS_FITS = 10**8
_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def read_table(path: str | os.PathLike[str], options: ReadOptions | None = None) -> Table:
    """Read a whole file. `-` is standard input."""
    with open_table(path, options) as source:
        return source.read()


@contextmanager
def open_table(
    path: str | os.PathLike[str], options: ReadOptions | None = None
) -> Iterator[Source]:
    """Open a file, or a folder of Parquet files, to be read whole or in batches."""
    is_stdin = os.fspath(path) == "-"
    file, name = Path(path), "standard input" if is_stdin else os.fspath(path)
    with ExitStack() as stack:
        try:
            if is_stdin or not (file.is_file() or file.is_dir()):
                # A pipe can be read only once, and a table is read several times.
                pipe = sys.stdin.buffer if is_stdin else stack.enter_context(file.open("rb"))
                place = Path(tempfile.gettempdir(), os.urandom(8).hex())
                stack.enter_context(claimed([place]))
                file = stack.enter_context(hidden_folder(place, 0o700)) / "input"
                with file.open("wb") as copy:
                    shutil.copyfileobj(pipe, copy)
            source = _source(file, name, (options or ReadOptions()).checked())
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror or error}.") from error
        yield source


def _source(file: Path, name: str, options: ReadOptions) -> Source:
    """The reader for a file, chosen by its first bytes. Its name is often wrong."""
    signature = b"PAR1"
    if not file.is_dir():
        with file.open("rb") as opened:
            signature = opened.read(64)
    if _MARKUP.match(signature):
        raise InputError(f"{name} is JSON, XML or HTML. Save its table as CSV, Parquet or .xlsx.")
    if signature[:4] in _WORKBOOK_SIGNATURES:
        # Only workbooks pay for importing calamine.
        from somlens.files.reading.workbook import Workbook

        return Workbook(file, name, options)
    if options.sheet is not None:
        raise InputError(f"{name} is not a workbook, so it has no sheets. Leave out --sheet.")
    is_parquet = signature[:4] == b"PAR1" and signature[4:5] not in (b",", b";", b"\t")
    return (ParquetFiles if is_parquet else DelimitedFile)(file, name, options)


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
            with _on_cluster(source, scheduler) as batches:
                tell(*batches.outline.notices)
                yield batches
        elif fits(source, memory):
            pool_less()
            table = source.read()
            hand_back()
            tell(*table.notices)
            yield Whole(Batch(table))
        else:
            yield Streamed(_reader(source, tell), folder)


def _on_cluster(source: Source, address: str) -> AbstractContextManager[Batches]:
    if not isinstance(source, ParquetFiles):
        raise InputError(
            "--scheduler needs a Parquet file or a folder of them. Convert the table, or leave "
            "the option out: one machine reads a CSV of any size."
        )
    if not find_spec("distributed"):
        raise InputError("--scheduler needs Dask. Install it with: pip install 'somlens[dask]'")
    from somlens.files.dask_batches import on_cluster

    return on_cluster(source, address)


def _reader(source: Source, tell: Callable[..., None]) -> Callable[[], Iterator[Batch]]:
    """A function that reads the batches anew, and tells each notice only the first time."""
    told: set[str] = set()

    def read() -> Iterator[Batch]:
        for table in _read_ahead(source.batches()):
            tell(*(notice for notice in table.notices if notice not in told))
            told.update(table.notices)
            yield Batch(table)

    return read


def _read_ahead(tables: Iterator[Table]) -> Iterator[Table]:
    """The same tables, each read on another thread while the one before is worked on."""
    with ThreadPoolExecutor(1) as thread:
        table = next(tables, None)
        while table is not None:
            coming = thread.submit(next, tables, None)
            yield table
            table = coming.result()


def fits(source: Source, memory: int | None) -> bool:
    """Whether clustering the whole of `source` takes at most `memory` bytes, or the default."""
    n_rows, n_columns = source.shape
    needed = source.memory_size + n_rows * (n_columns * _BYTES_PER_CELL + _BYTES_PER_ROW)
    if memory is not None:
        return needed <= memory
    return needed <= _ALWAYS_FITS or needed <= min(_FREE_SHARE * _free_bytes(), _MOST_BYTES)


def _free_bytes() -> int:
    import psutil

    free = [int(psutil.virtual_memory().available)]
    for limit in _CONTAINER_LIMITS:  # In a container, the system's figure is that of the host.
        with suppress(OSError, ValueError):
            free.append(int(Path(limit).read_bytes()))
    return min(free)
