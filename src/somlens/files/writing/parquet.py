"""One Parquet file from many batches."""

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import polars as pl

from somlens.files.limits import check_parquet_path


def write_parquet(batches: Iterable[tuple[object, pl.DataFrame]], path: Path) -> list[str]:
    """Polars cannot append to a file, so batches wait beside it and are then streamed into it."""
    check_parquet_path(path.parent)
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        scans: list[pl.LazyFrame] = []
        for _, rows in batches:
            part = path.parent / Path(folder).name / str(len(scans))
            _sink(rows.lazy(), part, "lz4")
            scans.append(pl.scan_parquet(part, glob=False, hive_partitioning=False))
        _sink(pl.concat(scans, how="vertical_relaxed"), path, "zstd")
    return []


def _sink(rows: pl.LazyFrame, path: Path, compression: Literal["lz4", "zstd"]) -> None:
    try:
        rows.sink_parquet(path, compression=compression)
    except (pl.exceptions.ComputeError, OSError) as error:
        # Polars reports a full disk as a fault in the Parquet format.
        if code := re.search(r"os error (\d+)", str(error)):
            raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
        raise
