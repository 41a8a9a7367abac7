"""Rows, and results by row, that are written once to a temporary file and read back in blocks."""

import operator
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from mmap import ACCESS_READ, ALLOCATIONGRANULARITY, mmap
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from threading import Lock
from typing import IO, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from somlens.arrays import Floats, Ints
from somlens.errors import InputError
from somlens.rows.interface import Block, as_values
from somlens.rows.local import ArrayRows, LocalRows


@contextmanager
def spooled(
    parts: Iterable[tuple[Floats, Floats | None]],
    folder: Path | None = None,
    n_jobs: int | None = None,
) -> Iterator["SpooledRows"]:
    """The rows of one or more (values, weights) parts, kept in nameless files in `folder`."""
    with ExitStack() as stack:
        with _reported(folder):
            values, weights = (
                stack.enter_context(TemporaryFile(buffering=0, dir=folder)) for _ in "ab"
            )
            n_rows = 0
            for part in parts:
                block = Block(*part, n_rows)
                n_rows += len(block.values)
                _append(values, block.values)
                _append(weights, block.kernel_weights)
        shape = n_rows, block.values.shape[1]
        kept = None if block.weights is None else weights
        yield SpooledRows(values, kept, shape, block.values.dtype, folder, n_jobs)


class SpooledRows(LocalRows):
    """Rows in a file. A block is mapped only while a task holds it, so memory does not grow."""

    def __init__(
        self,
        values: IO[bytes],
        weights: IO[bytes] | None,
        shape: tuple[int, int],
        dtype: DTypeLike,
        folder: Path | None,
        n_jobs: int | None,
    ) -> None:
        self._values, self._weights, self.folder = values, weights, folder
        self.n_rows, self.n_columns = shape
        self._row_type = np.dtype((dtype, (self.n_columns,)))
        self.weighted, self.n_jobs = weights is not None, n_jobs

    def take(self, numbers: Ints) -> ArrayRows:
        def in_block(block: Block) -> list[ArrayRows]:
            first, stop = numbers.searchsorted([block.start, block.span.stop])
            return [ArrayRows(block.values, block.weights).take(numbers[first:stop] - block.start)]

        return ArrayRows.joined(self.reduce(in_block, operator.add), self.n_jobs)

    def _block(self, start: int, stop: int) -> Block:
        values = as_values(_mapped(self._values, self._row_type, start, stop))
        if self._weights is None:
            return Block(values, None, start)
        # Kernels are compiled for weights that can be written to.
        return Block(values, _mapped(self._weights, np.dtype(float), start, stop).copy(), start)


class SpooledResults:
    """A value for each row, in a nameless file that lasts as long as this object.

    Any thread may write a stretch of the rows. They are read once all are written.
    """

    def __init__(self, dtype: DTypeLike, folder: Path | None) -> None:
        self.dtype, self._folder, self._lock = np.dtype(dtype), folder, Lock()
        with _reported(folder):
            self._file = TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def write(self, start: int, values: NDArray[Any]) -> None:
        with self._lock, _reported(self._folder):
            self._file.seek(start * self.dtype.itemsize)
            _append(self._file, values)

    def read(self, start: int, stop: int) -> NDArray[Any]:
        if start == stop:  # Nothing empty can be mapped.
            return np.empty(0, self.dtype)
        return _mapped(self._file, self.dtype, start, stop)


@contextmanager
def _reported(folder: Path | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot keep the rows in {folder or gettempdir()}: {error.strerror or error}. "
            "They need 4 bytes for each row and feature there, and 20 more for each row."
        ) from error


def _append(file: IO[bytes], values: NDArray[Any]) -> None:
    # A buffered file would fail a second time on closing, and `tofile` does not say why it failed.
    data = np.ravel(values).view(np.uint8).data
    while len(data):
        data = data[file.write(data) :]


def _mapped(file: IO[bytes], row_type: np.dtype[np.generic], start: int, stop: int) -> Floats:
    first, size = start * row_type.itemsize, (stop - start) * row_type.itemsize
    lead = first % ALLOCATIONGRANULARITY
    pages = mmap(file.fileno(), lead + size, access=ACCESS_READ, offset=first - lead)
    return np.frombuffer(pages, row_type, offset=lead)
