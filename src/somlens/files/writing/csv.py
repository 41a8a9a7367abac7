"""CSV that a spreadsheet opens safely and in the right encoding."""

import codecs
import gzip
import io
import json
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import polars as pl

from somlens.files.cells import parse_numbers
from somlens.files.table import Table
from somlens.wording import counted

_FORMULA = r"(\s*[=+\-@]|[\t\r]\s*\S)"
_CELLS_AT_ONCE = 2_000_000
_GZIP_LEVEL = 4  # Higher levels take far longer and save little.


def write_csv(
    batches: Iterable[tuple[Table, pl.DataFrame]], path: Path, separator: str
) -> list[str]:
    """Write each table's finished rows, and return notices."""
    is_packed = path.suffix.lower() == ".gz"
    n_guarded, may_need_bom = 0, not is_packed
    with gzip.open(path, "wb", _GZIP_LEVEL) if is_packed else path.open("w+b") as file:
        for number, (table, rows) in enumerate(batches):
            header = [] if number else [_guarded(pl.Series(rows.columns))]
            columns = [
                _guarded(as_text(column), _only_numbers(table, column.name)) for column in rows
            ]
            n_guarded += sum(count for _, count in header + columns)
            frames = [names.to_frame().transpose() for names, _ in header]
            frames.append(pl.DataFrame([column for column, _ in columns]))
            for data in _encoded(frames, separator):
                # Excel reads UTF-8 only after a byte-order mark. Other programs trip on the mark,
                # so a file gets it only once it turns out not to be ASCII.
                if may_need_bom and not data.isascii():
                    _start_with_bom(file, path.parent)
                    may_need_bom = False
                file.write(data)
    if not n_guarded:
        return []
    cells = counted(n_guarded, "cell")
    return [
        f"Put an apostrophe before {cells} that a spreadsheet would run as a formula. "
        "Parquet and xlsx output keep such text unchanged."
    ]


def as_text(column: pl.Series) -> pl.Series:
    """The column as text if neither CSV nor a spreadsheet has its type, and else as it is."""
    if column.dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    if column.dtype.is_nested():
        text = [json.dumps(cell, ensure_ascii=False, default=str) for cell in column.to_list()]
        return pl.Series(column.name, text, pl.String).set(column.is_null(), None)
    return column


def _only_numbers(table: Table, name: str) -> bool:
    """Whether a column is known to hold no formula, which saves looking at every cell again."""
    if table.non_data or not table.is_parsed(name):
        return False
    return table.numbers(name).invalid.is_empty() and not table.numbers(name).symbol


def _guarded(column: pl.Series, is_safe: bool = False) -> tuple[pl.Series, int]:
    """The column with an apostrophe before each formula, and how many there were."""
    if is_safe or column.dtype != pl.String:
        return column, 0
    rows = column.str.contains(f"^{_FORMULA}").arg_true()
    for decimal in ".,":
        if rows.is_empty():
            break
        rows = rows.gather(parse_numbers(column.gather(rows), decimal).invalid)
    if rows.is_empty():
        return column, 0
    return column.clone().scatter(rows, "'" + column.gather(rows)), len(rows)


def _encoded(frames: Iterable[pl.DataFrame], separator: str) -> Iterator[bytes]:
    for frame in frames:
        for rows in frame.iter_slices(_CELLS_AT_ONCE // frame.width + 1):
            data = io.BytesIO()
            rows.write_csv(data, include_header=False, separator=separator)
            yield data.getvalue()


def _start_with_bom(file: Any, folder: Path) -> None:
    """Put a byte-order mark at the start of an open file, and leave the file at its end."""
    with TemporaryFile(dir=folder) as written:
        file.seek(0)
        shutil.copyfileobj(file, written)
        file.seek(0)
        file.write(codecs.BOM_UTF8)
        written.seek(0)
        shutil.copyfileobj(written, file)
