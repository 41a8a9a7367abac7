"""One Parquet file from many batches."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import polars as pl


def write_parquet(batches: Iterable[pl.DataFrame], path: Path) -> None:
    """Polars cannot append to a file, so batches wait beside it and are then streamed into it."""
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        parts = []
        for rows in batches:
            parts.append(Path(folder, str(len(parts))))
            rows.write_parquet(parts[-1], compression="lz4", statistics=False)
        scans = [pl.scan_parquet(part, glob=False, hive_partitioning=False) for part in parts]
        pl.concat(scans, how="vertical_relaxed").sink_parquet(path)
