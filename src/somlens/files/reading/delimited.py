"""CSV and its relatives, read a block at a time."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path

import polars as pl

from somlens.errors import InputError
from somlens.files import limits
from somlens.files.formulas import unguarded
from somlens.files.reading.body import Body, empty_rows
from somlens.files.reading.decimal_marks import find_decimal_marks
from somlens.files.reading.decoding import TextFile
from somlens.files.reading.dialect import EndlessRowError, bare_lines, find_separator, strict_blocks
from somlens.files.reading.header import HEAD_ROWS, Header, find_header
from somlens.files.reading.source import BYTES_PER_CELL, ReadOptions, Source
from somlens.files.table import Table, compacted, result_columns


class DelimitedFile(Source):
    """A text file, whose separator, header and decimal marks are settled when it is opened."""

    _header: Header
    _width: int

    def __init__(self, path: Path, name: str, options: ReadOptions) -> None:
        self._name = name
        self._text = TextFile(path, name, options.encoding)
        self._short_row: int | None = None
        self._separator = options.separator or find_separator(self._first_text(), name)
        # The first block is asked for twice, or three times if the header is sought in all of it.
        self._parse = lru_cache(1)(partial(_parsed, self._separator))
        block = self._next_block(strict_blocks(self._text, self._separator), 1)
        self._find_header(block, options)
        n_rows, share = block.count("\n"), self._text.share_read
        self.memory_size = int((len(block) + BYTES_PER_CELL * n_rows * self._width) / share)
        self.shape = int(n_rows / share), self._width
        self._is_ours = bool(result_columns(self._header.names))
        if self._is_ours:
            names = tuple(unguarded(pl.Series(self._header.names)))
            self._header = replace(self._header, names=names)
        first = next(blocks := self._rows())
        self._body = Body(first, self._header, name, options.keep_all_rows)
        tables = map(self._body.table, chain([first], blocks))
        self._marks = find_decimal_marks(tables, options, self._separator)

    def batches(self) -> Iterator[Table]:
        tables = (self._marks.apply(self._body.table(rows)) for rows in self._rows())
        notices, is_told = self._text.notices, False
        for table in self._body.batches(tables):
            if self._short_row and not is_told:
                is_told = True
                notices += (
                    f"Row {self._short_row} is the first with too few cells. "
                    "The last columns of such rows were read as blank.",
                )
            yield replace(table, notices=table.notices + notices)
            notices = ()

    def _first_text(self) -> str:
        """The first chunk, unless the file is not text at all."""
        text = next(iter(self._text))
        if text.count("\0", 0, 200) > 2:
            raise InputError(
                f"{self._name} is not a table in CSV, Excel or Parquet form. "
                "If it is text in UTF-16 or the like, name that with --encoding."
            )
        return text

    def _find_header(self, block: str, options: ReadOptions) -> None:
        """Settle the header, and how many cells and how many names a row has."""
        n_rows = min(HEAD_ROWS + (options.header_row or 0), len(block))
        match = re.match(rf'(?:(?:[^"\n]++|"[^"]*+")*+\n){{0,{n_rows}}}', block)
        head = match[0] if match else ""
        lines = bare_lines(head)
        width = max((line.count(self._separator) + 1 for line in lines), default=1)
        limits.check_width(width, self._name)
        self._header = find_header(self._parse(head, width), self._name, options)
        self._width = self._named_width = width
        if self._header.row:
            names = lines[self._header.row - 1 : self._header.first_row - 1]
            self._width = max(line.count(self._separator) for line in names) + 1
            self._named_width = max(map(self._n_cells, names))
            # R gives its column of row names no cell in the header. Between commas, one cell too
            # many is more likely a decimal comma.
            widths = {self._n_cells(line) for line in lines[self._header.row :] if line.strip()}
            if self._separator != "," and widths == {self._width + 1}:
                self._header = replace(self._header, names=("", *self._header.names[:-1]))
                self._width = self._named_width = self._width + 1

    def _next_block(self, blocks: Iterator[str], first_row: int) -> str:
        try:
            return next(blocks, "")
        except EndlessRowError:
            raise InputError(
                f"{self._name}, row {first_row} has a quotation mark that is never closed, or is "
                f"longer than the limit of {limits.MAX_ROW_LENGTH:,} characters. Correct the row."
            ) from None

    def _rows(self) -> Iterator[pl.DataFrame]:
        """Each block as a frame of text, whose first column is the row's number in the file."""
        first_row = 1
        blocks = strict_blocks(self._text, self._separator)
        while block := self._next_block(blocks, first_row):
            limits.check_padding(block.count("\n") * self._width, len(block), self._name)
            try:
                cells = self._parse(block, self._width)
            except pl.exceptions.ComputeError:
                self._check_extra_cells(block, first_row)
                cells = self._parse(block, self._width, cut=True)
            limits.check_cell_lengths(cells, first_row, self._name)
            if self._is_ours and "'" in block:
                cells = pl.DataFrame(list(map(unguarded, cells)))
            rows = cells.with_row_index("row", first_row)
            if not self._short_row and cells.to_series(self._named_width - 1).has_nulls():
                self._short_row = self._first_short_row(block, first_row)
            # In a file of one column, a blank line is how an empty cell is saved.
            if self._width > 1 and not empty_rows(cells).is_empty():
                rows = rows.filter(pl.Series(bare_lines(block)).str.strip_chars(" \r") != "")
            first_row += cells.height
            yield rows
        self._parse.cache_clear()

    def _check_extra_cells(self, block: str, first_row: int) -> None:
        """Refuse a row with more cells than names. Mere separators at its end are harmless."""
        for row, line in enumerate(bare_lines(block), first_row):
            is_long = row >= self._header.first_row and line.count(self._separator) >= self._width
            if is_long and self._n_cells(line) > self._named_width:
                raise InputError(
                    f"{self._name}, row {row} has {self._n_cells(line)} cells, but the table has "
                    f"{self._named_width} columns. Put quotes around any cell that holds "
                    f"{self._separator!r}, or check --separator and --header-row."
                )

    def _first_short_row(self, block: str, first_row: int) -> int | None:
        """The first row with too few cells. A line with no separator is empty or a remark."""
        counts = pl.Series(bare_lines(block)).str.count_matches(self._separator, literal=True)
        short = ((counts > 0) & (counts < self._named_width - 1)).arg_true() + first_row
        return next(iter(short.filter(short >= self._header.first_row)), None)

    def _n_cells(self, line: str) -> int:
        """How many cells a line has up to its last filled one."""
        return line.rstrip(self._separator + " \r").count(self._separator) + 1


def _parsed(separator: str, block: str, width: int, *, cut: bool = False) -> pl.DataFrame:
    # Under a header of our own, Polars never takes a block's first bytes for a BOM or a zip.
    header = separator.join(f"c{column}" for column in range(width))
    cells = pl.read_csv(
        f"{header}\n{block}".encode(errors="replace"),  # UTF-7 can hold half a character.
        separator=separator,
        infer_schema=False,
        null_values=[""] if '"' in block else None,  # It slows the parser by half.
        truncate_ragged_lines=cut,
    )
    return compacted(cells)
