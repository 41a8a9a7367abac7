"""One Parquet file from a stream of batches, compressed while the next batch is being made."""

import io
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path
from queue import SimpleQueue
from threading import Semaphore
from typing import Any

import polars as pl
from polars.io.plugins import register_io_source

from somlens.files.atomic import hidden_folder
from somlens.files.limits import check_parquet_path
from somlens.files.table import Table


def write_parquet(batches: Iterable[tuple[Table, pl.DataFrame]], path: Path) -> list[str]:
    """Write each table's finished rows. There are no notices."""
    check_parquet_path(path.parent)
    with hidden_folder(path) as folder:
        # A row that is not data can turn its batch's column into text. The parts are then joined.
        parts: list[Path] = []
        for schema, frames in groupby((rows for _, rows in batches), lambda rows: rows.schema):
            parts.append(folder / str(len(parts)))
            _stream(frames, schema, parts[-1])
        if len(parts) == 1:
            parts[0].replace(path)
        else:
            scans = [pl.scan_parquet(part, glob=False, hive_partitioning=False) for part in parts]
            _sink(pl.concat(scans, how="vertical_relaxed"), path)
    return []


def _stream(frames: Iterable[pl.DataFrame], schema: pl.Schema, path: Path) -> None:
    """Hand frames to a sink on another thread. They are made on this one, which meets Ctrl-C."""
    waiting: SimpleQueue[pl.DataFrame | None] = SimpleQueue()
    room = Semaphore()

    def source(*_: object) -> Iterator[pl.DataFrame]:
        while (frame := waiting.get()) is not None:
            room.release()
            yield frame

    with ThreadPoolExecutor(1) as thread:
        try:
            writing = thread.submit(_sink, register_io_source(source, schema=schema), path)
            writing.add_done_callback(lambda _: room.release())
            for frame in frames:
                room.acquire()
                if writing.done():
                    break
                waiting.put(frame)
        finally:
            waiting.put(None)
        writing.result()


def _sink(rows: pl.LazyFrame, path: Path) -> None:
    with _WatchedFile(io.FileIO(path, "w")) as file:
        try:
            # The default level takes a third longer, for a file of much the same size.
            rows.sink_parquet(file, compression_level=1)
        except pl.exceptions.ComputeError as error:
            raise file.error or error from None


class _WatchedFile(io.BufferedWriter):
    """Keeps the system's error, such as a full disk, which Polars reports as a fault of format."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.error = error
            raise
