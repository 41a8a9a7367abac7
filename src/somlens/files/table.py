"""A table's cells as they were typed, and what is needed to understand them."""

import json
import re
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from somlens.arrays import CACHED_CELLS, Floats, Ints
from somlens.files.cells import Numbers, plain_values, read_numbers
from somlens.files.forks import check_threads
from somlens.files.typed_text import as_written, is_foreign
from somlens.wording import listed

NOT_CLUSTERED = "not clustered: "
"""This starts the note on a `NonDataRow` in a written table, by which it is known again."""
SHORT_ROWS = 1024
"""Up to this length, the work on a column is mostly overhead, and threads only add to it."""
Objects = list[Any] | NDArray[Any]
"""A column outside Polars: a list of Python objects, or an array of real numbers."""


@dataclass(frozen=True)
class NonDataRow:
    """A row that is not data, such as totals or units. It is written back but never clustered."""

    before: int
    """The row of `Table.cells` that it precedes, or their count if it comes last."""
    cells: tuple[str | None, ...]
    reason: str


@dataclass(frozen=True, eq=False)
class Table:
    """A whole table, or one batch of its rows."""

    data: pl.DataFrame | NDArray[Any] | dict[str, Objects]
    """The data rows: a frame with unique names, or a 2-D array of real numbers, left uncopied.

    A table that is only scored may have columns of objects instead, as `records.py` explains.
    """
    source: str = ""
    """What messages call the file. Empty for data from Python."""
    decimal: str = "."
    decimals: Mapping[str, str] = field(default_factory=dict)
    """The columns that have a decimal mark of their own."""
    start: int = 0
    """How many data rows the earlier batches hold."""
    file_rows: pl.Series | None = None
    """Each row's number in its file, as a spreadsheet shows it."""
    non_data: tuple[NonDataRow, ...] = ()
    """The rows that were set aside, in order."""
    notices: tuple[str, ...] = ()
    is_named: bool = True
    """False if the columns are known only by position. They are then called x0, x1 and so on."""
    orders: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The values of each ordered categorical, lowest first. Polars' own type forgets them."""
    index: frozenset[str] = frozenset()
    """The columns that pandas or Dask stored as the rows' index."""
    repeats: Mapping[str, str] = field(default_factory=dict)
    """The columns of a frame that were renamed because an earlier one has their name, with that."""
    _numbers: dict[str, Numbers] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        """One table of consecutive batches. No cell is copied."""
        first = batches[0]
        if len(batches) == 1:
            return first
        file_rows = [batch.file_rows for batch in batches if batch.file_rows is not None]
        return replace(
            first,
            data=pl.concat([batch.cells for batch in batches]),
            file_rows=pl.concat(file_rows) if file_rows else None,
            non_data=tuple(
                replace(row, before=batch.start - first.start + row.before)
                for batch in batches
                for row in batch.non_data
            ),
            notices=tuple(notice for batch in batches for notice in batch.notices),
        )

    @property
    def matrix(self) -> NDArray[Any] | None:
        """The array of real numbers that the table stands for, or None for a frame."""
        return self.data if isinstance(self.data, np.ndarray) else None

    @property
    def objects(self) -> dict[str, Objects] | None:
        """The columns, if they are outside Polars."""
        return self.data if isinstance(self.data, dict) else None

    @cached_property
    def cells(self) -> pl.DataFrame:
        """The rows as a frame: text from CSV, and native types where the source has them."""
        if isinstance(self.data, pl.DataFrame):
            return self.data
        check_threads()
        return pl.DataFrame(list(map(self.column, self.names)))

    @cached_property
    def positions(self) -> dict[str, int]:
        """Each column's position, by its name."""
        return {name: position for position, name in enumerate(self.names)}

    @property
    def n_rows(self) -> int:
        return len(next(iter(self.data.values()), ()) if isinstance(self.data, dict) else self.data)

    @property
    def names(self) -> list[str]:
        if isinstance(self.data, pl.DataFrame):
            return self.data.columns
        if isinstance(self.data, dict):
            return list(self.data)
        return positional_names(self.data.shape[1])

    def column(self, name: str) -> pl.Series:
        """A column to work with. pandas' periods and the like are text here, but not in `cells`."""
        if isinstance(self.data, pl.DataFrame):
            column = self.data[name]
            return as_written(column) if is_foreign(column.dtype) else column
        assert self.matrix is not None
        return real_series(name, self.matrix[:, self.positions[name]])

    def cells_at(self, name: str, rows: Ints) -> pl.Series | Objects:
        """Some cells of a column, in Polars or outside it, as the table keeps them."""
        if self.objects is None:
            return self.column(name).gather(rows)
        return [self.objects[name][row] for row in rows]

    def take(self, rows: Ints | pl.Series) -> "Table":
        """Some of the rows, which keep their numbers in messages."""
        if isinstance(self.data, np.ndarray):
            return Table(self.data[np.asarray(rows, np.intp)], is_named=False)
        rows = pl.Series(rows, dtype=pl.Int64)
        numbers = rows + self.row_number(0) if self.file_rows is None else self.file_rows[rows]
        return replace(self, data=self.cells[rows], file_rows=numbers, non_data=())

    def decimal_of(self, column: str) -> str:
        """The column's decimal mark."""
        return self.decimals.get(column, self.decimal)

    def numbers(self, column: str) -> Numbers:
        """A column read as numbers. Planning and encoding both ask, so it is parsed once."""
        if column not in self._numbers:
            numbers = read_numbers(self.column(column), self.decimal_of(column))
            # Values in several pieces would be copied each time that NumPy asks for them.
            self._numbers[column] = numbers._replace(values=numbers.values.rechunk())
        return self._numbers[column]

    @cached_property
    def bare_numbers(self) -> dict[str, Floats]:
        """Of a short table, the values of each column of text that has only numbers and nulls.

        They are parsed in stacks, since a call to Polars takes as long as a thousand cells do.
        """
        if not isinstance(self.data, pl.DataFrame) or not 0 < self.n_rows <= SHORT_ROWS:
            return {}
        columns = [c for c in self.data if c.dtype == pl.String]
        columns = [c for c in columns if self.decimal_of(c.name) == self.decimal]
        found: dict[str, Floats] = {}
        step = CACHED_CELLS // self.n_rows
        for some in (columns[start : start + step] for start in range(0, len(columns), step)):
            text = pl.concat(some, rechunk=True)
            values = plain_values(text, self.decimal)
            is_plain = (values.is_null() == text.is_null()).to_numpy().reshape(len(some), -1)
            stack = values.to_numpy().reshape(len(some), -1)
            found |= {some[at].name: stack[at] for at in np.flatnonzero(is_plain.all(axis=1))}
        return found

    def is_parsed(self, column: str) -> bool:
        """Whether `numbers` already has the column, and so costs nothing."""
        return column in self._numbers

    def row_number(self, row: int) -> int:
        """The user's number for a row of `cells`: files count from 1, and Python from 0."""
        if self.file_rows is not None:
            return int(self.file_rows[row])
        return self.start + row + bool(self.source)

    def place(self, row: int, column: str) -> str:
        """The words that name a cell in a message.

        >>> Table(pl.DataFrame({"age": [3, 4]}), "pets.parquet").place(1, "age")
        "pets.parquet, row 2, column 'age'"
        """
        place = f"row {self.row_number(row)}, column {column!r}"
        return f"{self.source}, {place}" if self.source else place


def compacted(cells: pl.DataFrame) -> pl.DataFrame:
    """The frame, with each column in one piece if the pieces would outweigh their cells."""
    return cells.rechunk() if cells.height < cells.width else cells


def positional_names(count: int) -> list[str]:
    """The names of an array's columns, which are those that scikit-learn gives."""
    return [f"x{position}" for position in range(count)]


def index_names(names: Sequence[str], metadata: str | bytes | None) -> frozenset[str]:
    """The columns that hold an index, by their names or by pandas' note on a stored table."""
    found = {name for name in names if name.startswith(("__index_level_", "__null_dask_index__"))}
    if metadata:
        with suppress(ValueError, KeyError, TypeError):
            stored = json.loads(metadata)["index_columns"]
            found.update(name for name in names if name in stored)
    return frozenset(found)


def real_series(name: str, values: NDArray[Any]) -> pl.Series:
    """A 1-D array of real numbers as a column, in a precision and byte order that Polars has."""
    if values.dtype.kind == "f" and values.itemsize != 4:
        values = values.astype(np.float64, copy=False)
    return pl.Series(name, values.astype(values.dtype.newbyteorder("="), copy=False))


_SELECTOR = re.compile(r"\*|\^.*\$", re.DOTALL)
"""Polars takes such a name for a selection of columns."""
RESULT_NAME = re.compile(r"(cluster|cluster_name|runner_up|confidence|map_x|map_y|note)(?:_\d+)?")


def free_name(name: str, taken: Set[str]) -> str:
    """`name`, with a number if it is taken.

    >>> free_name("cluster", {"cluster", "cluster_2"})
    'cluster_3'
    """
    free, number = name, 1
    while free in taken:
        number += 1
        free = f"{name}_{number}"
    return free


def result_names(table: Table, added: Sequence[str]) -> dict[str, str]:
    """New names for the `added` columns whose own names the table already has.

    Case is ignored, as spreadsheets and databases ignore it.
    """
    typed = {name.lower() for name in table.names}
    return {name: free_name(name, typed | set(added)) for name in added if name.lower() in typed}


def result_columns(names: Sequence[str]) -> dict[str, str]:
    """The columns that somlens added to a table that it wrote, each with its usual name.

    >>> result_columns(["note", "x", "cluster", "map_x", "note_2"])
    {'cluster': 'cluster', 'map_x': 'map_x', 'note_2': 'note'}
    """
    found = [match for name in names if (match := RESULT_NAME.fullmatch(name))]
    usual = [match[1] for match in found]
    first = usual.index("cluster") if "cluster" in usual else len(usual)
    return {match[0]: match[1] for match in found[first:]} if "note" in usual[first:] else {}


def unique_names(typed: Sequence[str], *, quiet: bool = False) -> tuple[list[str], tuple[str, ...]]:
    """The names with empty and repeated ones replaced, and a notice of what changed.

    >>> unique_names(["", "a", " a", "a_2"])[0]
    ['column_1', 'a', 'a_3', 'a_2']
    """
    wanted = [name.strip() for name in typed]
    taken, seen = set(wanted), set()
    names, made_up = [], []
    for position, name in enumerate(wanted, 1):
        is_first = name and name not in seen
        seen.add(name)
        if not is_first or _SELECTOR.fullmatch(name):
            name = free_name(f"{name or 'column'}_{'' if is_first else position}", taken)
            taken.add(name)
            made_up.append(name)
        names.append(name)
    if quiet or not made_up:
        return names, ()
    shown = listed(made_up, 5)
    return names, (f"Columns with an empty, repeated or reserved name are now called {shown}.",)
