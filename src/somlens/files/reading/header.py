"""Find the row of column names among titles, group names, units and data."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from somlens.arrays import Flags, Floats
from somlens.errors import InputError
from somlens.files.cells import parse_numbers, split_units
from somlens.files.notation import KNOWN_UNIT
from somlens.wording import counted

HEAD_ROWS = 200
"""The header is sought in this many rows, of which the lower half is taken to be data."""
_MAX_UNIT_ROWS = 3
_NUMBER_WITH_SUFFIX = re.compile(r"[-+−]?\d.*[^\d.,]")
_UNIT = re.compile(rf"[(\[].*[)\]]|-|{KNOWN_UNIT}|[$€£¥]|usd|eur|gbp|count|units?", re.IGNORECASE)


@dataclass(frozen=True)
class Excerpt:
    """A few rows of text, with the kind of each cell: the evidence for a table's layout.

    Every field has the shape (rows, columns). A spelling of "missing" is `filled`, but no word.
    """

    cells: list[list[str]]
    """Without spaces around them, and "" if empty."""
    filled: Flags
    words: Flags
    values: Floats
    """NaN where the cell is no number under either decimal mark."""

    @classmethod
    def of(cls, rows: pl.DataFrame) -> Self:
        text = pl.Series([cell for row in rows.rows() for cell in row], dtype=pl.String)
        text = text.str.strip_chars().fill_null("")
        values, invalid, *_ = parse_numbers(text, ".")
        with_comma = parse_numbers(text.gather(invalid), ",")
        words = np.zeros(len(text), dtype=bool)
        words[invalid.gather(with_comma.invalid).to_numpy()] = True
        return cls(
            np.array(text.to_list(), dtype=object).reshape(rows.shape).tolist(),
            (text != "").to_numpy().reshape(rows.shape),
            words.reshape(rows.shape),
            values.scatter(invalid, with_comma.values).to_numpy().reshape(rows.shape),
        )

    @property
    def numbers(self) -> Flags:
        return ~np.isnan(self.values)

    def numeric_columns(self, rows: slice) -> Flags:
        """Which columns hold more numbers than words in these rows."""
        flags: Flags = self.numbers[rows].sum(axis=0) > self.words[rows].sum(axis=0)
        return flags


@dataclass(frozen=True)
class Header:
    """Where a table starts. Rows are numbered from 1, as a spreadsheet shows them."""

    row: int
    """0 if there is no header."""
    names: tuple[str, ...]
    first_row: int
    """The first row below the titles and the header."""
    unit_rows: tuple[int, ...]
    numeric: tuple[bool, ...]
    """For each column, whether the first rows hold more numbers than words."""
    notices: tuple[str, ...]


def find_header(head: pl.DataFrame, source: str, header_row: int | None) -> Header:
    """Find the header in the first rows of a file, or take the one that the user named."""
    whole = Excerpt.of(head)
    used = np.flatnonzero(whole.filled.any(axis=1))
    if not len(used):
        raise InputError(f"{source} is empty.")
    rows = [int(row) + 1 for row in used]
    cells = [whole.cells[row] for row in used]
    excerpt = Excerpt(cells, whole.filled[used], whole.words[used], whole.values[used])
    top = _FirstRows(excerpt, rows)
    notices: tuple[str, ...] = ()
    if header_row is None:
        first = top.first_row()
        place = f"{source}, row {rows[first]}"
        has_names = not top.holds_quantities(first) and (
            top.holds_names(first) or _numbers_are_names(top, first, place)
        )
        if guesses := " ".join(_guesses(top, first, has_names)):
            notices = (f"{guesses} If that is wrong, use --header-row.",)
    elif header_row and header_row not in rows:
        raise InputError(f"{source} has nothing in row {header_row}. Correct --header-row.")
    else:
        first, has_names = rows.index(header_row) if header_row else 0, bool(header_row)
    numeric = tuple(top.numeric.tolist())
    if not has_names:
        return Header(0, (), rows[first], (), numeric, notices)
    units = tuple(rows[row] for row in top.unit_rows(first))
    return Header(rows[first], tuple(cells[first]), rows[first] + 1, units, numeric, notices)


class _FirstRows:
    """Questions about the first rows of a file that are not empty, suffixed from 0."""

    def __init__(self, excerpt: Excerpt, file_rows: list[int]) -> None:
        self.excerpt, self.file_rows = excerpt, file_rows
        lower_half = slice(len(file_rows) // 2, None)
        self.numeric = excerpt.numeric_columns(lower_half)
        self.used_columns = np.flatnonzero(excerpt.filled[lower_half].any(axis=0))
        self.n_numbers = excerpt.numbers[:, self.numeric].sum(axis=1)
        self.n_words = excerpt.words[:, self.numeric].sum(axis=1)

    def first_row(self) -> int:
        """The header, or the first data row if there is none."""
        filled = self.excerpt.filled[:, self.used_columns]
        n_filled = filled.sum(axis=1)
        # Data frames leave the name of their first column empty.
        wide = 2 * (n_filled + (~filled[:, 0] & filled[:, 1:].all(axis=1))) > n_filled.max()
        if not self.numeric.any():
            return int(wide.argmax())
        is_data = wide & (2 * self.n_numbers > self.numeric.sum())
        data = int(is_data.argmax()) if is_data.any() else len(wide)
        named = [row for row in range(data) if wide[row] and self.n_words[row]]
        if named:
            return max(named, key=self._header_score)
        # Names may be few or spelled like blanks, and the first data rows may be nearly empty.
        first = int((self.n_numbers > 0).argmax())
        above = first and (wide[first - 1] or self.n_words[first - 1] > 1)
        return first - 1 if above else first

    def _header_score(self, row: int) -> tuple[bool, bool, int, bool]:
        """A key by which the likeliest header sorts last.

        The names of groups of columns repeat or leave gaps, so the header is the most varied row.
        """
        names = [name for at in self.used_columns if (name := self.excerpt.cells[row][at])] or [""]
        is_remark = names[0].endswith(":") or (names[0].startswith("# ") and len(names) <= 2)
        is_above_units = not (row and self._holds_units(row))
        adjoins = self.file_rows[row] + 1 in self.file_rows
        mostly_words = self.n_words[row] >= self.n_numbers[row]
        return bool(mostly_words and is_above_units), not is_remark, len(set(names)), adjoins

    def holds_names(self, row: int) -> bool:
        """Whether the row has a word, or else no number, above the columns of numbers."""
        return bool(self.n_words[row] or not self.n_numbers[row])

    def holds_quantities(self, row: int) -> bool:
        """Whether the row's words include one such as `36.7 mm`, in the unit of those below it."""
        cells = self.excerpt.cells[row:]
        suffixed = [at for at, cell in enumerate(cells[0]) if _NUMBER_WITH_SUFFIX.match(cell)]
        if self.n_words[row] or len(cells) < 2 or not suffixed:
            return False
        units = split_units(pl.Series([line[at] for line in cells for at in suffixed]))[1]
        own, *below = units.fill_null("").to_numpy().reshape(len(cells), -1)
        return bool(np.any((own != "") & (2 * np.sum(below == own, axis=0) > len(below))))

    def unit_rows(self, header: int) -> list[int]:
        """The rows right under the header that describe the number columns."""
        rows = []
        for row in range(header + 1, len(self.n_words) - 1)[:_MAX_UNIT_ROWS]:
            describes = self.n_words[row] > max(1, self.numeric.sum() / 2)
            if self.n_numbers[row] or not (describes or self._holds_units(row)):
                break
            rows.append(row)
        return rows

    def _holds_units(self, row: int) -> bool:
        cells = np.array(self.excerpt.cells[row], dtype=object)
        if not self.n_words[row] and self.excerpt.words[row].any():
            return False  # This is a data row whose numbers are all missing.
        units = [bool(_UNIT.fullmatch(cell)) for cell in cells[self.numeric] if cell]
        return 2 * sum(units) > len(units)


def _guesses(top: _FirstRows, first: int, has_names: bool) -> Iterator[str]:
    """A sentence for each guess about the header that the user should know of."""
    row = top.file_rows[first]
    if first:
        yield f"The table starts in row {row}: skipped {counted(first, 'row')} above it."
    if not has_names:
        yield "Found no header, so the columns are named by position."
    elif not top.holds_names(first):
        yield f"Took the numbers in row {row} as column names."


def _numbers_are_names(top: _FirstRows, first: int, place: str) -> bool:
    """Whether a first row with numbers above the number columns is a header, as years are."""
    values, below = top.excerpt.values[first, top.numeric], slice(first + 1, None)
    others = top.excerpt.values[below][:, top.numeric]
    if _is_axis(values) and not any(_is_axis(row) for row in others):
        return True
    cells = top.excerpt.cells
    words = np.flatnonzero(top.excerpt.words[first])
    repeats = any(row[column] == cells[first][column] for column in words for row in cells[below])
    alone_in_years = _are_years(values) and not any(_are_years(row) for row in others)
    alone_in_order = _is_ordered(values) and 10 * sum(map(_is_ordered, others)) < len(others)
    own_label = len(words) > 0 and bool(np.all(values == np.round(values)))
    if not repeats and (alone_in_years or alone_in_order or own_label):
        raise InputError(
            f"{place} could be data or a header of numbers. If it names the columns, give its "
            "number with --header-row. If there is no header, use --header-row 0."
        )
    return False


def _are_years(values: Floats) -> bool:
    return bool(np.isin(values, np.arange(1800, 2200)).all())


def _is_ordered(values: Floats) -> bool:
    return len(values) > 3 and bool(np.all(values[1:] > values[:-1]))


def _is_axis(values: Floats) -> bool:
    """Whether these are years in order, or many even steps, such as wavelengths or 0, 1, 2."""
    if len(values) < 2 or not np.all(np.abs(values) < 1e15):
        return False
    steps = np.diff(values)
    if _are_years(values):
        return bool(np.all(steps > 0) or np.all(steps < 0))
    return len(values) > 4 and steps[0] != 0 and np.allclose(steps, steps[0], atol=0)
