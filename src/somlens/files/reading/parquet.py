"""A Parquet file, or a folder of them, read a slice at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import polars as pl

from somlens.errors import InputError
from somlens.files import limits
from somlens.files.frames import orders_of
from somlens.files.reading.body import noted_rows, with_rows_set_aside
from somlens.files.reading.decimal_marks import SAMPLE_ROWS, find_decimal_marks
from somlens.files.reading.parquet_folder import files_in
from somlens.files.reading.source import BYTES_PER_CELL, ReadOptions, Snapshot, Source
from somlens.files.table import Table, index_names, unique_names

BATCH_BYTES = 32 << 20
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"


class Slice(NamedTuple):
    """The rows of one file that make a batch."""

    file: Path
    first: int
    n_rows: int


class ParquetFiles(Source):
    """Files with the same columns, in the order of their names. `key=value` folders add columns."""

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        self._name = name
        self._files = files_in(path) if path.is_dir() else [path]
        self._root, self._keep_all_rows = path, options.keep_all_rows
        self._snapshots = {file: Snapshot(file, self._name_of(file)) for file in self._files}
        self._heights, schemas = [], []
        for file in self._files:
            limits.check_parquet_path(file)
            with self._reading(file):
                self._heights.append(self._scan(file).select(pl.len()).collect().item())
                schemas.append(self._scan(file).collect_schema())
        with self._reading(path):
            self._schema = self._common_schema(schemas)
            metadata = pl.read_parquet_metadata(self._files[0]).get("pandas")
        limits.check_width(len(self._schema), name)
        if not sum(self._heights) or not self._schema:
            raise InputError(f"{name} has no rows of data.")
        self._names, self._notices = unique_names(self._schema.names())
        self._index = index_names(self._names, metadata)
        self._orders = self._read_orders() if '"ordered": true' in (metadata or "") else {}
        sample = self.cells(next(self._slices(SAMPLE_ROWS)))
        n_texts = sample.dtypes.count(pl.String())
        row_bytes = sample.estimated_size() / sample.height + BYTES_PER_CELL * n_texts
        self.memory_size = int(row_bytes * sum(self._heights))
        self.shape = sum(self._heights), sample.width
        self._batch_rows = max(1, int(BATCH_BYTES / max(row_bytes, 8 * sample.width)))
        self._marks = find_decimal_marks([Table(sample, name)], options)

    def batches(self) -> Iterator[Table]:
        n_read = n_data = 0
        for part in self.slices():
            table = self.table(self.cells(part), n_read)
            if n_data < n_read and table.file_rows is None:
                # Earlier rows were set aside, so `start` no longer gives these rows' numbers.
                numbers = pl.int_range(table.n_rows, eager=True) + table.row_number(0)
                table = replace(table, file_rows=numbers)
            yield replace(table, start=n_data)
            n_read, n_data = n_read + part.n_rows, n_data + table.n_rows

    def slices(self) -> list[Slice]:
        """The batches, in a form that any process that sees the files can read."""
        return list(self._slices(self._batch_rows))

    def cells(self, part: Slice) -> pl.DataFrame:
        with self._reading(part.file):
            cells = self._scan(part.file).slice(part.first, part.n_rows).collect()
            columns = [cells[name].cast(dtype) for name, dtype in self._schema.items()]
        return pl.DataFrame(dict(zip(self._names, columns, strict=True)))

    def table(self, cells: pl.DataFrame, start: int) -> Table:
        """The batch of these cells, which follow `start` rows."""
        notices = () if start else self._notices
        table = Table(cells, self._name, start=start, notices=notices)
        table = replace(table, orders=self._orders, index=self._index)
        reasons = {} if self._keep_all_rows else noted_rows(table)
        return with_rows_set_aside(self._marks.apply(table), reasons)

    def _read_orders(self) -> dict[str, tuple[str, ...]]:
        """The values of pandas' ordered categoricals, whose order Polars does not read."""
        if not find_spec("pyarrow"):
            self._notices += (
                "Ordered categories keep their order only if pyarrow is installed. "
                "Install it, or give the order with --ordinal.",
            )
            return {}
        from pyarrow.parquet import ParquetFile

        with ParquetFile(next(self._slices(1)).file) as file:
            names = [own.name for own in file.schema_arrow if getattr(own.type, "ordered", False)]
            return orders_of(file.read_row_group(0, names), names)

    def _slices(self, n_rows: int) -> Iterator[Slice]:
        for file, height in zip(self._files, self._heights, strict=True):
            for first in range(0, height, n_rows):
                yield Slice(file, first, min(n_rows, height - first))

    def _scan(self, file: Path) -> pl.LazyFrame:
        # Polars would panic on a time zone such as +05:30, which it has no name for.
        os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
        # Polars' own Hive reading keeps the order of a list of files, but then also makes columns
        # of the folders above the one that the user named. It also turns the key 007 into 7.
        folders = (part.partition("=") for part in file.relative_to(self._root).parent.parts)
        keys = [
            pl.lit(None if value == _NO_KEY else unquote(value), pl.String).alias(unquote(key))
            for key, equals, value in folders
            if equals
        ]
        return pl.scan_parquet(file, glob=False, hive_partitioning=False).with_columns(keys)

    def _common_schema(self, schemas: list[pl.Schema]) -> pl.Schema:
        """The types that fit every file. Files differ when only some have blanks or fractions."""
        for file, schema in zip(self._files, schemas, strict=True):
            if odd := sorted(set(schema) ^ set(schemas[0])):
                raise InputError(
                    f"Only one of {self._files[0]} and {file} has the column {odd[0]!r}. "
                    "Keep the files of one table in a folder of their own."
                )
        return pl.concat([schema.to_frame() for schema in schemas], how="diagonal_relaxed").schema

    @contextmanager
    def _reading(self, file: Path) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            what = self._name_of(file)
            cause = str(error).partition("\n")[0]
            if "month_day_millisecond_interval" in cause:
                raise InputError(
                    f"{what} has a column of SQL's type INTERVAL, which Polars cannot read. Export"
                    " it as a number of seconds, or leave it out."
                ) from error
            raise InputError(
                f"Cannot read {what} as Parquet ({cause}). Copy or export it again."
            ) from error
        finally:
            if file in self._snapshots:
                self._snapshots[file].check()

    def _name_of(self, file: Path) -> str:
        return self._name if file == self._root else str(file)
