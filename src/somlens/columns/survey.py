"""One look at a table: exact statistics and a bounded sample, which both merge across batches."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from somlens.arrays import Floats, Ints
from somlens.columns.levels import Levels, count_levels
from somlens.columns.moments import Moments, moments_of, pooled
from somlens.columns.overrides import Overrides, Wish
from somlens.columns.reservoir import lowest_keys, row_budget
from somlens.columns.tiles import (
    UNIT_FIX,
    NumberColumns,
    Tile,
    infinity_error,
    misfit_error,
    numbers_in,
)
from somlens.columns.typed import weights_in
from somlens.errors import InputError
from somlens.files.cells import Numbers, blanks, is_text, read_numbers, split_units
from somlens.files.limits import check_width
from somlens.files.table import Table
from somlens.rows.threads import run_all

# Enough rows to hold several of any group above 0.02% of the table. Wide tables take fewer.
SAMPLE_ROWS = 32_768
SAMPLE_CELLS = 2**22
LEAST_SAMPLE_ROWS = 2048
# Text nearly always shows itself this early, which spares parsing the rest as numbers.
SCREEN_ROWS = 64

_COUNTED_TYPES = (pl.Boolean, pl.Categorical, pl.Enum, pl.Null)

NUMBER_FIX = "Correct it, or pass the column to --ignore or --categorical."


class Unit(NamedTuple):
    """What the numbers of a column carry, and the place of the first cell that does."""

    name: str
    place: str


NO_UNIT = Unit("", "")


class Sample(NamedTuple):
    """The rows that come first in a fixed scramble of the row numbers, in the table's order."""

    rows: Ints
    weights: Floats | None
    numbers: Floats
    """(surveyed columns, rows), NaN where a cell is not a number."""
    text: pl.DataFrame
    """The cells of the surveyed columns that are typed as text."""


@dataclass(frozen=True, eq=False)
class Survey:
    """All that a plan is made from. Rows of weight 0 leave no trace in it."""

    wishes: dict[str, Wish]
    """For every column. Those to fit or describe are the surveyed ones."""
    dtypes: dict[str, pl.DataType]
    """Of the surveyed columns, in the order of `moments` and `sample.numbers`."""
    named: bool
    decimals: dict[str, str]
    """The decimal mark of each column that is typed as text."""
    n_rows: int
    mass: float
    moments: Moments
    levels: dict[str, Levels | None]
    """Of the columns that may be categories. None where there are too many."""
    misfits: dict[str, str]
    """For a column with text in it, the message that names the first such cell."""
    infinities: dict[str, str]
    units: dict[str, Unit]
    sample: Sample

    def merge(self, other: "Survey") -> "Survey":
        """The survey of this one's rows followed by `other`'s."""
        if list(other.wishes) != list(self.wishes):
            raise InputError("The parts of the table have different columns. Give all the same.")
        if not (self.n_rows and other.n_rows):
            return self if self.n_rows else other
        levels = {
            name: ours.merge(theirs) if ours and (theirs := other.levels.get(name)) else None
            for name, ours in self.levels.items()
        }
        clashes = {
            name: f"{unit.place} is in {unit.name}, not {self.units[name].name}. {UNIT_FIX}"
            for name, unit in other.units.items()
            if self.units.get(name, unit).name != unit.name
        }
        return Survey(
            self.wishes,
            {name: _wider(dtype, other.dtypes[name]) for name, dtype in self.dtypes.items()},
            self.named,
            other.decimals | self.decimals,
            self.n_rows + other.n_rows,
            self.mass + other.mass,
            pooled([self.moments, other.moments]),
            levels,
            clashes | other.misfits | self.misfits,
            other.infinities | self.infinities,
            other.units | self.units,
            _merge_samples(self.sample, other.sample),
        )


def survey(
    table: Table,
    overrides: Overrides,
    weights: ArrayLike | None = None,
    *,
    whole: bool = False,
    n_jobs: int | None = None,
) -> Survey:
    """Survey a batch, which starts at row `table.start`, or with `whole` the entire table."""
    check_width(len(table.names), table.source or "The table")
    wishes = overrides.wishes(table.names)
    row_weights = _row_weights(table, wishes, weights)
    live = np.arange(table.n_rows) if row_weights is None else np.flatnonzero(row_weights)
    dtypes = _dtypes(table, [n for n, wish in wishes.items() if wish.use in ("fit", "describe")])
    text = [name for name, dtype in dtypes.items() if is_text(dtype)]
    found = run_all(lambda j: _first_misfit(table, text[j], row_weights), range(len(text)), n_jobs)
    misfits = {name: message for name, message in zip(text, found, strict=True) if message}

    numeric = {n: j for j, n in enumerate(dtypes) if _is_plain(dtypes[n]) and n not in misfits}
    numbers = NumberColumns(table, list(numeric))
    moments = _moments(numbers, list(numeric.values()), len(dtypes), row_weights, n_jobs)

    rows = live[_first_in_scramble(live + table.start, len(dtypes))]
    sampled = np.full((len(dtypes), len(rows)), np.nan)
    sampled[list(numeric.values())] = numbers.take(rows)
    cells = table.cells[text][rows].cast(pl.String) if text else pl.DataFrame()
    sampled_weights = None if row_weights is None else row_weights[rows]

    # A batch of numeric codes may be followed by one of words, and then its levels are needed.
    counted = {*misfits, *(() if whole else text)}
    counted |= {n for n in dtypes if wishes[n].categorical or dtypes[n] in _COUNTED_TYPES}
    return Survey(
        wishes=wishes,
        dtypes=dtypes,
        named=table.is_named,
        decimals={name: table.decimal_of(name) for name in text},
        n_rows=len(live),
        mass=len(live) if row_weights is None else float(row_weights.sum()),
        moments=moments,
        levels={name: count_levels(table.column(name), row_weights) for name in counted},
        misfits=misfits,
        infinities=_infinities(table, list(dtypes), moments, row_weights),
        units=_units(table, [name for name in text if name not in misfits]),
        sample=Sample(rows + table.start, sampled_weights, sampled, cells),
    )


def _is_plain(dtype: pl.DataType) -> bool:
    return dtype.is_numeric() or dtype == pl.Boolean or is_text(dtype)


def _wider(first: pl.DataType, second: pl.DataType) -> pl.DataType:
    """The type of a column whose batches differ: any over none, text over numbers."""
    if first == pl.Null or is_text(second) or (second == pl.Float64 and first.is_numeric()):
        return second
    return first


def _row_weights(table: Table, wishes: dict[str, Wish], given: ArrayLike | None) -> Floats | None:
    column = next((name for name, wish in wishes.items() if wish.use == "weight"), None)
    if column is None:
        return None if given is None else np.asarray(given, np.float64)
    if given is not None:
        raise InputError(f"Sample weights are given twice: as an array and as column {column!r}.")
    return weights_in(table, column)


def _dtypes(table: Table, names: list[str]) -> dict[str, pl.DataType]:
    if table.matrix is not None:
        single = table.matrix.dtype == np.float32
        return dict.fromkeys(names, pl.Float32() if single else pl.Float64())
    schema = table.cells.schema
    return {name: schema[name] for name in names}


def _first_misfit(table: Table, name: str, weights: Floats | None) -> str | None:
    def first(numbers: Numbers) -> str | None:
        misfits = numbers.invalid
        if weights is not None:
            misfits = misfits.filter(weights[misfits.to_numpy()] > 0)
        if len(misfits) > numbers.values.count() and (clash := _unit_clash(table, name, misfits)):
            return clash
        return str(misfit_error(table, misfits[0], name, NUMBER_FIX)) if len(misfits) else None

    if table.n_rows > 16 * SCREEN_ROWS:
        head = table.column(name).head(SCREEN_ROWS)
        if message := first(read_numbers(head, table.decimal_of(name))):
            return message
    return first(table.numbers(name))


def _unit_clash(table: Table, name: str, misfits: pl.Series) -> str | None:
    """In a column of quantities, the cell to name is the first that lacks the first one's unit."""
    cells = table.column(name).head(misfits[-1] + SCREEN_ROWS).cast(pl.String)
    if unit := split_units(cells.gather(misfits[0]))[1].item():
        for row in (split_units(cells)[1].ne_missing(unit) & ~blanks(cells)).arg_true().head(1):
            return f"{table.place(row, name)}: {cells[row][:60]!r} is not in {unit}. {UNIT_FIX}"
    return None


def _units(table: Table, names: list[str]) -> dict[str, Unit]:
    return {
        name: Unit(numbers.symbol, table.place(numbers.formatted[0], name))
        for name in names
        if (numbers := table.numbers(name)).symbol
    }


def _moments(
    numbers: NumberColumns,
    positions: list[int],
    width: int,
    weights: Floats | None,
    n_jobs: int | None,
) -> Moments:
    """The moments of `width` columns: `numbers` at `positions`, and all blank elsewhere."""

    def measure(tile: Tile) -> Moments:
        return moments_of(tile.values, None if weights is None else weights[tile.rows])

    moments = moments_of(np.empty((width, 0)))
    if numbers.n_rows:
        for group, parts in zip(numbers.groups, numbers.map(measure, n_jobs), strict=True):
            for field, values in zip(moments, pooled(parts), strict=True):
                field[positions[group]] = values
    return moments


def _infinities(
    table: Table, names: list[str], moments: Moments, weights: Floats | None
) -> dict[str, str]:
    messages = {}
    for position in np.flatnonzero(np.isinf(moments.low) | np.isinf(moments.high)):
        name = names[position]
        infinite = np.isinf(numbers_in(table, name))
        row = int(np.argmax(infinite if weights is None else infinite & (weights > 0)))
        messages[name] = str(infinity_error(table, row, name))
    return messages


def _first_in_scramble(rows: Ints, n_columns: int) -> Ints:
    """Where in `rows` the sampled ones are. A row's chance depends on its number alone."""
    return lowest_keys(rows, row_budget(n_columns, SAMPLE_CELLS, LEAST_SAMPLE_ROWS, SAMPLE_ROWS))


def _merge_samples(first: Sample, second: Sample) -> Sample:
    rows = np.concatenate([first.rows, second.rows])
    kept = _first_in_scramble(rows, len(first.numbers))
    kept = kept[np.argsort(rows[kept], kind="stable")]
    weights = None
    if first.weights is not None and second.weights is not None:
        weights = np.concatenate([first.weights, second.weights])[kept]
    numbers = np.concatenate([first.numbers, second.numbers], axis=1).take(kept, axis=1)
    text = pl.DataFrame(
        pl.concat([_text(first, name), _text(second, name)]).gather(kept)
        for name in dict.fromkeys([*first.text.columns, *second.text.columns])
    )
    return Sample(rows[kept], weights, numbers, text)


def _text(sample: Sample, name: str) -> pl.Series:
    blank = pl.Series(name, dtype=pl.String).extend_constant(None, len(sample.rows))
    return sample.text.get_column(name, default=blank)
