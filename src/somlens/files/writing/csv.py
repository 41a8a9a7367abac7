"""CSV that a spreadsheet opens safely and in the right encoding."""

import codecs
import gzip
import io
import re
import shutil
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import polars as pl

from somlens.files.formulas import guarded
from somlens.files.table import Table
from somlens.files.typed_text import as_written
from somlens.wording import counted

_CELLS_AT_ONCE = 2_000_000
_COLUMNS_AT_ONCE = 2000  # Polars takes kilobytes of memory to write each.
_LINE = re.compile(rb'((?:[^"\n]++|"[^"]*+")*+)\n')
_GZIP_LEVEL = 4  # Higher levels take far longer and save little.


def write_csv(
    batches: Iterable[tuple[Table, pl.DataFrame]], path: Path, separator: str
) -> list[str]:
    """Write each table's finished rows, and return notices."""
    is_packed = path.suffix.lower() == ".gz"
    with gzip.open(path, "wb", _GZIP_LEVEL) if is_packed else path.open("w+b") as file:
        return stream_csv(batches, file, separator, None if is_packed else path.parent)


def stream_csv(
    batches: Iterable[tuple[Table, pl.DataFrame]],
    file: Any,
    separator: str,
    folder: Path | None = None,
) -> list[str]:
    """Write to an open file. To add a byte-order mark, it needs a `folder` for a copy of it."""
    n_guarded = 0
    for number, (table, rows) in enumerate(batches):
        header = [] if number else [guarded(pl.Series(rows.columns))]
        columns = [
            _guarded(as_written(column), _only_numbers(table, column.name)) for column in rows
        ]
        n_guarded += sum(count for _, count in header + columns)
        frames = [names.to_frame().transpose() for names, _ in header]
        frames.append(pl.DataFrame([column for column, _ in columns]))
        for data in _encoded(frames, separator):
            # Excel reads UTF-8 only after a byte-order mark. Other programs trip on the mark,
            # so a file gets it only once it turns out not to be ASCII.
            if folder and not data.isascii():
                _start_with_bom(file, folder)
                folder = None
            while data:  # Unbuffered standard output may take only a part.
                data = data[file.write(data) :]
    file.flush()
    if not n_guarded:
        return []
    cells = counted(n_guarded, "cell")
    return [
        f"Put an apostrophe before {cells} that a spreadsheet would run as a formula. "
        "Parquet and xlsx output keep such text unchanged."
    ]


def _only_numbers(table: Table, name: str) -> bool:
    """Whether a column is known to hold no formula, which saves looking at every cell again."""
    if table.non_data:
        return False
    if not table.is_parsed(name):
        return name in table.bare_numbers
    return table.numbers(name).invalid.is_empty() and not table.numbers(name).symbol


def _guarded(column: pl.Series, is_safe: bool) -> tuple[pl.Series, int]:
    return (column, 0) if is_safe or column.dtype != pl.String else guarded(column)


def _encoded(frames: Iterable[pl.DataFrame], separator: str) -> Iterator[bytes]:
    for frame in frames:
        if frame.width <= _COLUMNS_AT_ONCE:
            for rows in frame.iter_slices(_CELLS_AT_ONCE // frame.width + 1):
                data = io.BytesIO()
                rows.write_csv(data, include_header=False, separator=separator, time_format="%T%.f")
                yield data.getvalue()
        else:
            yield from _side_by_side(frame, separator)


def _side_by_side(frame: pl.DataFrame, separator: str) -> Iterator[bytes]:
    """The lines of a wide frame, joined from those of its narrower parts."""
    columns, n_parts = frame.get_columns(), -(-frame.width // _COLUMNS_AT_ONCE)
    ends = pairwise(frame.width * part // n_parts for part in range(n_parts + 1))
    parts = (_encoded([pl.DataFrame(columns[first:last])], separator) for first, last in ends)
    for pieces in zip(*(_LINE.findall(b"".join(part)) for part in parts), strict=True):
        yield separator.encode().join(pieces) + b"\n"


def _start_with_bom(file: Any, folder: Path) -> None:
    """Put a byte-order mark at the start of an open file, and leave the file at its end."""
    with TemporaryFile(dir=folder) as written:
        file.seek(0)
        shutil.copyfileobj(file, written)
        file.seek(0)
        file.write(codecs.BOM_UTF8)
        written.seek(0)
        shutil.copyfileobj(written, file)
