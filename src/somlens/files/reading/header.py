"""Find the row of column names among titles, group names, units and data."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from somlens.arrays import Floats
from somlens.errors import InputError
from somlens.files.cells import split_symbols
from somlens.files.meaning.quantities import UNIT_OF_MEASURE
from somlens.files.reading.excerpt import Excerpt, Row
from somlens.files.reading.source import ReadOptions
from somlens.files.table import result_columns
from somlens.wording import counted

HEAD_ROWS = 200
"""The header is sought in this many rows, of which the lower half is taken to be data."""
_MAX_ROWS_BELOW = 3
_NUMBER_WITH_SUFFIX = re.compile(r"[-+−]?\d.*[^\d.,]")
_UNIT = re.compile(
    rf"[(\[].*[)\]]|-|{UNIT_OF_MEASURE}|[$€£¥]|usd|eur|gbp|count|units?", re.IGNORECASE
)
# Qualtrics and Orange end their headers with such marks, and SurveyMonkey pads its own with this.
_EXPORT_MARK = re.compile(r"""\{["']ImportId.*|class|meta|ignore|weight|[cmiw]""")
_FILLER = re.compile(r"(?:Open-Ended )?Response")
_LIMITS_LABEL = re.compile(
    r"(?i)(?:l?lo[dqr]|m?dl|(?:\w+ )?(?:detection|reporting) limits?|limits? of \w+ion)"
    r"(?: ?\(.*\))?"
)


@dataclass(frozen=True)
class Header:
    """Where a table starts. Rows are numbered from 1, as a spreadsheet shows them."""

    row: int
    """The header's first row, or 0 if there is none."""
    names: tuple[str, ...]
    first_row: int
    """The first row below the titles and the header."""
    asides: dict[int, str]
    """The rows right under the header that are not data, each with the reason."""
    lines: tuple[list[str], ...]
    """The cells of the header's rows and of those, as joined files repeat them."""
    numeric: tuple[bool, ...]
    """For each column, whether the first rows hold more numbers than words."""
    notices: tuple[str, ...]


def find_header(head: pl.DataFrame, source: str, options: ReadOptions) -> Header:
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
    header_row, is_ours = options.header_row, bool(result_columns(cells[0]))
    if is_ours and header_row is None:
        header_row = rows[0]
    if header_row is None:
        first = top.first_row()
        place = f"{source}, row {rows[first]}"
        while first and top.continues(first):
            first -= 1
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
        return Header(0, (), rows[first], {}, (), numeric, notices)
    last = first
    if not (is_ours or (header_row and options.keep_all_rows)):
        last = top.last_row_of_names(first)
    if last > first:
        notices += (f"Took the column names from rows {rows[first]} to {rows[last]}.",)
    below = [] if is_ours or options.keep_all_rows else top.rows_that_describe(last)
    asides = {rows[row]: "units" if top.holds_units(row) else "descriptions" for row in below}
    names = _joined(cells[first : last + 1])
    lines = tuple(map(list, cells[first : last + 1 + len(below)]))
    return Header(rows[first], names, rows[last] + 1, asides, lines, numeric, notices)


def _joined(rows: list[Row]) -> tuple[str, ...]:
    """Each column's name. That of a group also goes for the gaps to its right, as if merged.

    >>> _joined([["id", "Depth", "", "Cu", ""], ["", "from", "to", "", ""]])
    ('id', 'Depth from', 'Depth to', 'Cu', '')
    """
    if len(rows) == 1:
        return tuple(rows[0])
    names, left = [], [""] * len(rows)
    for own in zip(*rows, strict=True):
        level = next((at for at, cell in enumerate(own) if cell), 0)
        left = [*left[:level], *own[level:]]
        parts = [
            part for at, part in enumerate(left) if part and not (at and _FILLER.fullmatch(part))
        ]
        names.append(" ".join(dict.fromkeys(parts)))
    return tuple(names)


class _FirstRows:
    """Questions about the first rows of a file that are not empty, numbered from 0."""

    def __init__(self, excerpt: Excerpt, file_rows: list[int]) -> None:
        self.excerpt, self.file_rows = excerpt, file_rows
        lower_half = slice(len(file_rows) // 2, None)
        self.numeric = excerpt.numeric_columns(lower_half)
        self.used_columns: list[int] = np.flatnonzero(excerpt.filled[lower_half].any(0)).tolist()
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
        # Details such as "Updated, 2024-01-31" may stand apart above a header of years.
        if named and data < len(wide) and not self._adjoins(data):
            is_wider = n_filled[data] > n_filled[named].max()
            if is_wider and _is_axis(self.excerpt.values[data, self.numeric]):
                return data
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
        is_above_units = not (row and self.holds_units(row))
        adjoins = self.file_rows[row] + 1 in self.file_rows
        mostly_words = self.n_words[row] >= self.n_numbers[row]
        may_be_names = bool(mostly_words and is_above_units)
        return may_be_names, not _is_remark(names), len(set(names)), adjoins

    def holds_names(self, row: int) -> bool:
        """Whether the row has a word, or else no number, above the columns of numbers."""
        return bool(self.n_words[row] or not self.n_numbers[row])

    def holds_quantities(self, row: int) -> bool:
        """Whether the row's words include one such as `36.7 mm`, in the unit of those below it."""
        cells = self.excerpt.cells[row:]
        suffixed = [at for at, cell in enumerate(cells[0]) if _NUMBER_WITH_SUFFIX.match(cell)]
        if self.n_words[row] or len(cells) < 2 or not suffixed:
            return False
        units = split_symbols(pl.Series([line[at] for line in cells for at in suffixed]))[1]
        own, *below = units.fill_null("").to_numpy().reshape(len(cells), -1)
        return bool(np.any((own != "") & (2 * np.sum(below == own, axis=0) > len(below))))

    def continues(self, row: int) -> bool:
        """Whether this row and the one above it are both part of the header."""
        above, own = self.excerpt.cells[row - 1 : row + 1]
        groups = [cell for at in self.used_columns if (cell := above[at])]
        is_title = len(groups) < 2 and bool(above[self.used_columns[0]])
        if not groups or is_title or _is_remark(groups) or not self._adjoins(row):
            return False
        # A first row of data under too few names has its label, or fractions.
        if self.n_numbers[row] and not self._holds_subheadings(row):
            return False
        return self._n_flaws([above, own]) < self._n_flaws([own])

    def last_row_of_names(self, first: int) -> int:
        """The last row of a header whose first leaves some names empty or repeated."""
        cells, last = self.excerpt.cells, first
        for row in range(first + 1, len(cells) - 1)[:_MAX_ROWS_BELOW]:
            if not self._adjoins(row):
                break
            if self._completes(first, row) or (row - 1 > first and self._names_index(first, row)):
                last = row
            elif not self._describes(row):
                break
        return last

    def rows_that_describe(self, header: int) -> list[int]:
        """The rows right under the header that give units, limits, questions or types."""
        rows: list[int] = []
        for row in range(header + 1, len(self.n_words) - 1)[:_MAX_ROWS_BELOW]:
            if (
                self._describes(row)
                or _LIMITS_LABEL.fullmatch(self.excerpt.cells[row][self.used_columns[0]])
                or self._holds_marks(row + 1, "{")
                or (rows and self._holds_marks(row))
            ):
                rows.append(row)
            else:
                break
        return rows

    def _describes(self, row: int) -> bool:
        """Whether a row under the header is unlike the data below it."""
        if self.n_numbers[row]:
            return False
        n_rows = len(self.file_rows)
        data = slice(max(row + 1, min(n_rows // 2, row + _MAX_ROWS_BELOW)), None)
        needed = 1 if self._lacks_label(row) else 2
        return self.holds_units(row) or self.excerpt.count_misfits(row, data) >= needed

    def _completes(self, first: int, row: int) -> bool:
        """Whether `row` tells apart columns that the rows from `first` down to it do not."""
        cells = self.excerpt.cells[first : row + 1]
        # Data frames leave the name of their first column empty.
        if not (n_flaws := self._n_flaws(cells[:-1], 1)) or self._n_flaws(cells, 1) >= n_flaws:
            return False
        return self._describes(row) or self._holds_subheadings(row)

    def _holds_subheadings(self, row: int) -> bool:
        """Whether the row has no label, and any numbers in it are whole, as years are."""
        values = self.excerpt.values[row, self.excerpt.numbers[row]]
        return self._lacks_label(row) and bool(np.all(values == np.round(values)))

    def _names_index(self, first: int, row: int) -> bool:
        """Whether the row holds only the first column's name, as pandas writes it."""
        own = self.excerpt.filled[row]
        if own[self.numeric][1:].any() or own[-1]:
            return False
        below = slice(row + 1, None)
        return not self.excerpt.filled[first, 0] or self.excerpt.count_misfits(row, below) > 0

    def _lacks_label(self, row: int) -> bool:
        """Whether the row leaves the first column empty, as the data never does."""
        filled = self.excerpt.filled[:, self.used_columns[0]]
        return bool(not filled[row] and filled[max(row + 1, len(filled) // 2) :].all())

    def _holds_marks(self, row: int, start: str = "") -> bool:
        """Whether each filled cell is a mark of a survey tool that begins with `start`."""
        marks = [cell for cell in self.excerpt.cells[row] if cell]
        return all(mark.startswith(start) and _EXPORT_MARK.fullmatch(mark) for mark in marks)

    def _n_flaws(self, rows: list[Row], start: int = 0) -> int:
        """How many names that these rows give are empty or repeated, from column `start` on."""
        joined = _joined(rows)
        names = [joined[at] for at in self.used_columns[start:]]
        return len(names) - len(set(names) - {""})

    def _adjoins(self, row: int) -> bool:
        """Whether no empty row parts this row from the one above it."""
        return self.file_rows[row] == self.file_rows[row - 1] + 1

    def holds_units(self, row: int) -> bool:
        """Whether most of the row's cells above the columns of numbers are units of measure."""
        cells = np.array(self.excerpt.cells[row], dtype=object)
        if not self.n_words[row] and self.excerpt.words[row].any():
            return False  # This is a data row whose numbers are all missing.
        units = [bool(_UNIT.fullmatch(cell)) for cell in cells[self.numeric] if cell]
        return 2 * sum(units) > len(units)


def _is_remark(cells: list[str]) -> bool:
    return cells[0].endswith(":") or (cells[0].startswith("# ") and len(cells) <= 2)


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
    words = np.flatnonzero(top.excerpt.words[first]).tolist()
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
