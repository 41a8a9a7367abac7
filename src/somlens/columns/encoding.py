"""A table as the matrix of features that the algorithms see, with notes on its odd rows."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import polars as pl

from somlens.arrays import Floats, Ints
from somlens.columns.column import Column
from somlens.columns.levels import UNSEEN, codes_in
from somlens.columns.moments import extremes
from somlens.columns.scale import Scale, Scales
from somlens.columns.tiles import (
    NumberColumns,
    Tile,
    infinity_error,
    is_numeric,
    misfit_error,
    run_of,
)
from somlens.errors import InputError
from somlens.files.cells import is_sign, labels_of
from somlens.files.forks import check_threads
from somlens.files.table import Table
from somlens.rows.threads import run_all

NOTHING_USABLE = "no usable values"
# A note is read in one spreadsheet cell.
NOTES_PER_ROW = 5
NOTED_CHARACTERS = 40
# Indicators are written in blocks, so that no second matrix is ever made.
INDICATOR_ROWS = 8192


class Oddity(NamedTuple):
    """Rows whose cell in one column is an unseen level, or a number far out of range."""

    name: str
    rows: Ints
    cells: pl.Series
    unseen: bool


@dataclass(frozen=True, eq=False)
class Encoded:
    values: Floats
    """(rows, features), float32, C-ordered, with NaN blanks."""
    oddities: tuple[Oddity, ...] = ()

    @cached_property
    def notes(self) -> pl.Series:
        """For each row, what is odd about it, or null."""
        check_threads()
        notes = pl.Series("note", dtype=pl.String).extend_constant(None, len(self.values))
        parts = [_noted(oddity) for oddity in sorted(self.oddities, key=lambda odd: odd.name)]
        empty = np.flatnonzero(np.isnan(self.values[:, 0]))
        if len(empty := empty[np.isnan(self.values[empty]).all(axis=1)]):
            parts.insert(0, pl.DataFrame({"row": empty}).with_columns(note=pl.lit(NOTHING_USABLE)))
        if not parts:
            return notes
        note, rest = pl.col("note"), pl.len().cast(pl.Int64) - NOTES_PER_ROW
        more = pl.when(rest > 0).then(pl.format("; and {} more", rest)).otherwise(pl.lit(""))
        rows = pl.concat(parts).group_by("row").agg(note.head(NOTES_PER_ROW), more.alias("more"))
        joined = rows.select("row", note.list.join("; ") + pl.col("more")).sort("row")
        return notes.scatter(joined["row"], joined["note"])


def encode(
    columns: Sequence[Column], sources: Mapping[str, str], table: Table, n_jobs: int | None
) -> Encoded:
    """Encode the fitted `columns`, which `table` calls by the names in `sources`."""
    *firsts, width = accumulate((len(column.features) for column in columns), initial=0)
    values = np.empty((table.n_rows, width), np.float32)
    placed = list(zip(columns, firsts, strict=True))
    scaled = [
        _Target(sources[c.name], c.scale, first, c.kind == "flag", c.unit)
        for c, first in placed
        if c.scale
    ]
    oddities = _write_numbers(scaled, table, values, n_jobs)
    for column, first in placed:
        if not column.scale:
            oddities += _write_indicators(column, sources[column.name], table, values[:, first:])
    return Encoded(values, tuple(oddities))


class _Target(NamedTuple):
    name: str
    scale: Scale
    feature: int
    flag: bool
    unit: str

    @property
    def expected(self) -> tuple[float, float]:
        """The fitted, fenced range and its width again on each side; for a flag, far less."""
        low, high, largest = self.scale.low, self.scale.high, sys.float_info.max
        margin = (high - low) / (4 if self.flag else 1)
        return max(low - margin, -largest), min(high + margin, largest)


def _write_numbers(
    targets: list[_Target], table: Table, values: Floats, n_jobs: int | None
) -> list[Oddity]:
    names = [target.name for target in targets]
    _check_numbers(table, targets, n_jobs)
    numbers = NumberColumns(table, names)
    groups = {
        group.start: (
            Scales([target.scale for target in targets[group]]),
            run_of([target.feature for target in targets[group]]),
        )
        for group in numbers.groups
    }

    def write(tile: Tile) -> list[tuple[int, Ints, Floats]]:
        scales, features = groups[tile.columns.start]
        least, greatest = extremes(tile.values)
        outside = np.flatnonzero((least < scales.low) | (greatest > scales.high)).tolist()
        far = []
        for column in outside:
            position, cells = tile.columns.start + column, tile.values[column]
            low, high = targets[position].expected
            if least[column] < low or greatest[column] > high:
                rows = np.flatnonzero((cells < low) | (cells > high))
                far.append((position, rows + tile.rows.start, cells[rows]))
        values[tile.rows, features] = scales.forward(tile.values, outside).T
        return far

    found: dict[int, list[tuple[Ints, Floats]]] = {}
    for group in numbers.map(write, n_jobs):
        for position, rows, cells in (part for tile in group for part in tile):
            found.setdefault(position, []).append((rows, cells))
    oddities = []
    for position, parts in found.items():
        rows, cells = map(np.concatenate, zip(*parts, strict=True))
        name = names[position]
        if np.isinf(cells).any():
            raise infinity_error(table, int(rows[np.isinf(cells).argmax()]), name)
        oddities.append(Oddity(name, rows, pl.Series(cells), unseen=False))
    return oddities


def _check_numbers(table: Table, targets: list[_Target], n_jobs: int | None) -> None:
    if table.matrix is None:
        typed = [target for target in targets if not is_numeric(table.column(target.name).dtype)]
        run_all(lambda at: _check_cells(table, typed[at]), range(len(typed)), n_jobs)


def _check_cells(table: Table, target: _Target) -> None:
    """Bare numbers pass in any unit: a workbook keeps units in the format, not in the cell."""
    name, (_, misfits, dressed, unit) = target.name, table.numbers(target.name)
    if len(misfits):
        raise misfit_error(table, misfits[0], name, "Correct it or leave it blank.")
    if unit not in ("", target.unit) and (target.unit or not is_sign(unit)):
        raise InputError(
            f"{table.place(dressed[0], name)} is in {unit}, but the model was fitted on"
            f" {target.unit or 'bare numbers'}. Write the column as it was written then."
        )


def _write_indicators(column: Column, name: str, table: Table, values: Floats) -> list[Oddity]:
    cells = table.column(name)
    codes = codes_in(table, name, column.levels)
    indicators = np.array(column.levels, object)[:, None] == [f.level for f in column.features]
    # The codes for blank and unseen are -1 and -2, so they pick the two rows of NaN.
    rows = np.vstack([indicators, np.full((2, len(column.features)), np.nan)]).astype(np.float32)
    for start in range(0, len(codes), INDICATOR_ROWS):
        block = slice(start, start + INDICATOR_ROWS)
        values[block, : len(column.features)] = rows.take(codes[block], axis=0)
    unseen = np.flatnonzero(codes == UNSEEN)
    return [Oddity(name, unseen, cells.gather(unseen), unseen=True)] if len(unseen) else []


def _noted(oddity: Oddity) -> pl.DataFrame:
    cells = labels_of(oddity.cells).str.slice(0, NOTED_CHARACTERS)
    before, after = ("unseen value '", "'") if oddity.unseen else ("far out of range: ", "")
    note = pl.lit(before) + pl.col("note") + pl.lit(f"{after} in {oddity.name}")
    return pl.DataFrame({"row": oddity.rows, "note": cells}).with_columns(note=note)
