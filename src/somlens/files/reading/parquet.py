"""A Parquet file, or a folder of them, read a slice at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import polars as pl

from somlens.errors import InputError
from somlens.files import limits
from somlens.files.reading.decimal_marks import DecimalMarks, find_decimal_marks
from somlens.files.reading.source import BYTES_PER_CELL, ReadOptions, Source
from somlens.files.table import Table, unique_names

BATCH_BYTES = 32 << 20
_SAMPLE_ROWS = 1000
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
        self._files = _files_in(path) if path.is_dir() else [path]
        self._root = path
        self._heights, schemas = [], []
        for file in self._files:
            limits.check_parquet_path(file)
            with self._reading(file):
                self._heights.append(self._scan(file).select(pl.len()).collect().item())
                schemas.append(self._scan(file).collect_schema())
        with self._reading(path):
            self._schema = self._common_schema(schemas)
        limits.check_width(len(self._schema), name)
        if not sum(self._heights) or not self._schema:
            raise InputError(f"{name} has no rows of data.")
        self._names, self._notices = unique_names(self._schema.names())
        sample = self.cells(next(self._slices(_SAMPLE_ROWS)))
        n_texts = sample.dtypes.count(pl.String())
        row_bytes = sample.estimated_size() / sample.height + BYTES_PER_CELL * n_texts
        self.memory_size = int(row_bytes * sum(self._heights))
        self.shape = sum(self._heights), sample.width
        self._batch_rows = max(1, int(BATCH_BYTES / max(row_bytes, 8 * sample.width)))
        given = options.decimal
        self._marks = DecimalMarks(given) if given else find_decimal_marks([Table(sample, name)])

    def batches(self) -> Iterator[Table]:
        start = 0
        for part in self.slices():
            yield self.table(self.cells(part), start)
            start += part.n_rows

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
        return self._marks.apply(Table(cells, self._name, start=start, notices=notices))

    def _slices(self, n_rows: int) -> Iterator[Slice]:
        for file, height in zip(self._files, self._heights, strict=True):
            for first in range(0, height, n_rows):
                yield Slice(file, first, min(n_rows, height - first))

    def _scan(self, file: Path) -> pl.LazyFrame:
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
            what = self._name if file == self._root else file
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"Cannot read {what} as Parquet ({cause}). Copy or export it again."
            ) from error


def _files_in(folder: Path) -> list[Path]:
    """A folder's Parquet files in order, without the bookkeeping that starts with `_` or `.`."""
    files = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in (".parquet", ".parq", ".pq")
        and not any(part.startswith(("_", ".")) for part in file.relative_to(folder).parts)
        and file.is_file()
    ]
    if not files:
        raise InputError(f"{folder} is a folder with no Parquet files. Name a file inside it.")
    # Numbers are padded, so that part.10 follows part.9.
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))
