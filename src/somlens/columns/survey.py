"""One look at a table: exact statistics and a bounded sample, which both merge across batches."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from somlens.arrays import Floats, Ints
from somlens.columns.levels import Levels, count_levels
from somlens.columns.moments import Moments, moments_of, pooled
from somlens.columns.numbers import NumberColumns, Tile, infinity_error, numbers_in
from somlens.columns.overrides import Overrides, Request
from somlens.columns.readings import PLAIN, Assumed
from somlens.columns.reservoir import lowest_keys, row_budget
from somlens.columns.weights import weights_in
from somlens.errors import InputError
from somlens.files.cells import Numbers, is_text, labels_of, parse_numbers
from somlens.files.limits import check_width
from somlens.files.meaning.dates import LAST_DAY
from somlens.files.meaning.notation import How, Notation
from somlens.files.table import SHORT_ROWS, Table
from somlens.files.typed_text import is_foreign
from somlens.rows.threads import run_all

T = TypeVar("T")

# This many rows hold several of any group above 0.02% of the table. Wide tables get fewer.
SAMPLE_ROWS = 32_768
SAMPLE_CELLS = 2**22
LEAST_SAMPLE_ROWS = 2048
# Text nearly always shows itself in this many rows, which spares parsing the rest as numbers.
SCREEN_ROWS = 64
# This many different cells are kept as examples of each thing that was assumed in a column.
MOST_EXAMPLES = 8
# Polars' Enum also serves to save memory, so one with more values than a scale has no order.
MOST_ENUM_POINTS = 11

_COUNTED_TYPES = (pl.Boolean, pl.Categorical, pl.Enum, pl.Null)

Examples = dict[tuple[How, str], str]
"""The place where each text was first met, by what was assumed of it."""


class SampledRows(NamedTuple):
    """The rows with the lowest keys (see `reservoir.py`), in the table's order."""

    rows: Ints
    weights: Floats | None
    numbers: Floats
    """(surveyed columns, rows), NaN where a cell is not a number."""
    text: pl.DataFrame
    """The cells of the surveyed columns that are typed as text or may be categories."""


@dataclass(frozen=True, eq=False)
class Survey:
    """All that a plan is made from. Rows of weight 0 count only in `n_read`."""

    requests: dict[str, Request]
    """What the user asks for every column. Only those to fit or describe are surveyed."""
    dtypes: dict[str, pl.DataType]
    """The type of each surveyed column."""
    named: bool
    decimals: dict[str, str]
    """The decimal mark of each column that is typed as text; empty for text from Python."""
    n_read: int
    """The number of rows, with those of weight 0."""
    n_rows: int
    mass: float
    moments: Moments
    levels: dict[str, Levels | None]
    """The levels of each column that may be a category, or None where there are too many."""
    orders: Mapping[str, tuple[str, ...]]
    """The values of each column whose type gives them an order, lowest first."""
    irregular: frozenset[str]
    """The columns of text with more in them than bare numbers and blanks."""
    notations: Mapping[str, Notation]
    """How the columns that need more than a cast were read; none on the first look."""
    assumed: dict[str, Examples]
    infinities: dict[str, str]
    """For a column with infinity in it, the message that names the first such cell."""
    sample: SampledRows

    @cached_property
    def positions(self) -> dict[str, int]:
        """Where each surveyed column is in `moments` and `sample.numbers`."""
        return {name: position for position, name in enumerate(self.dtypes)}

    @cached_property
    def marked(self) -> set[str]:
        """The columns with a point or a comma in their sampled text."""
        text = self.sample.text
        # The first row nearly always tells, which spares a clean column the search.
        first = zip(text.columns, text.row(0), strict=True) if text.width else ()
        found = {name for name, cell in first if cell and ("." in cell or "," in cell)}
        if rest := [name for name in text.columns if name not in found]:
            stacked = pl.concat([text[name] for name in rest])
            has_mark = stacked.str.contains_any([".", ","]).fill_null(False).to_numpy()
            found.update(rest[at] for at in np.flatnonzero(has_mark.reshape(len(rest), -1).any(1)))
        return found

    def sampled_numbers(self, name: str) -> Floats:
        """A column's sampled cells as numbers, with NaN for the rest."""
        return np.asarray(self.sample.numbers[self.positions[name]])

    def merge(self, other: "Survey") -> "Survey":
        """The survey of this one's rows followed by `other`'s."""
        if list(other.requests) != list(self.requests):
            raise InputError("The parts of the table have different columns. Give all the same.")
        n_read = self.n_read + other.n_read
        if not (self.n_rows and other.n_rows):
            return replace(self if self.n_rows else other, n_read=n_read)
        levels = {
            name: ours.merge(theirs) if ours and (theirs := other.levels.get(name)) else None
            for name, ours in self.levels.items()
        }
        assumed = {
            name: _first_examples([*self.assumed.get(name, {}).items(), *examples.items()])
            for name, examples in other.assumed.items()
        }
        return Survey(
            self.requests,
            {name: _wider(dtype, other.dtypes[name]) for name, dtype in self.dtypes.items()},
            self.named,
            other.decimals | self.decimals,
            n_read,
            self.n_rows + other.n_rows,
            self.mass + other.mass,
            pooled([self.moments, other.moments]),
            levels,
            self.orders,
            self.irregular | other.irregular,
            self.notations,
            self.assumed | assumed,
            other.infinities | self.infinities,
            _merge_samples(self.sample, other.sample),
        )

    def as_of(self, day: float | None) -> "Survey":
        """The survey with its dates counted back from `day`, or else from the latest of them.

        Until now they were counted back from 1970, so the least value is the latest date.
        """
        dated = {name: own for name, own in self.notations.items() if own.form == "date"}
        if not dated:
            return self
        at = [self.positions[name] for name in dated]
        if day is None:
            day = min(-float(np.nan_to_num(np.fmin.reduce(self.moments.low[at]))), LAST_DAY)
        shift, old = np.zeros(len(self.dtypes)), self.moments
        shift[at] = day
        moved = {name: replace(own, as_of=day) for name, own in dated.items()}
        return replace(
            self,
            notations={**self.notations, **moved},
            moments=old._replace(low=old.low + shift, high=old.high + shift, mean=old.mean + shift),
            sample=self.sample._replace(numbers=self.sample.numbers + shift[:, None]),
        )


def survey_of(
    table: Table,
    overrides: Overrides,
    weights: Floats | None = None,
    *,
    notations: Mapping[str, Notation] = {},
    whole: bool = False,
    n_jobs: int | None = None,
) -> Survey:
    """The survey of a batch that starts at row `table.start`. `whole` says it is the only one."""
    check_width(len(table.names), table.source or "The table")
    requests = overrides.requests(table.names)
    for name in table.index:
        if requests[name].use == "fit" and not requests[name].named:
            requests[name] = Request("skip", "the index of a data frame")
    weights = _row_weights(table, requests, weights)
    counting = np.arange(table.n_rows) if weights is None else np.flatnonzero(weights)
    surveyed = [name for name, request in requests.items() if request.use in ("fit", "describe")]
    dtypes = _dtypes(table, surveyed)
    text = [name for name, dtype in dtypes.items() if is_text(dtype)]
    unknown = [name for name in text if name not in notations]
    threads = n_jobs if table.n_rows > SHORT_ROWS else 1
    found = run_all(lambda j: _is_irregular(table, unknown[j]), range(len(unknown)), threads)
    irregular = frozenset(name for name, is_so in zip(unknown, found, strict=True) if is_so)

    numeric = [n for n in dtypes if n in notations or (_is_plain(dtypes[n]) and n not in irregular)]
    places = {name: position for position, name in enumerate(dtypes)}
    positions = [places[name] for name in numeric]
    numbers = NumberColumns(table, numeric, [notations.get(n, PLAIN) for n in numeric], n_jobs)
    moments = _moments(numbers, positions, len(dtypes), weights)

    # A batch of numeric codes may be followed by one of words, and then its levels are needed.
    counted = {*irregular, *(() if whole else unknown)}
    counted |= {n for n in dtypes if requests[n].categorical or dtypes[n] in _COUNTED_TYPES}
    levels = {name: count_levels(table.column(name), weights) for name in counted}

    rows = counting[_sampled(counting + table.start, len(dtypes))]
    sampled = np.full((len(dtypes), len(rows)), np.nan)
    for group, values in zip(numbers.groups, numbers.take(rows), strict=True):
        sampled[positions[group]] = values
    typed = [*text, *(name for name in dtypes if dtypes[name] == pl.Time and name not in counted)]
    # Polars gathers from one frame in the time that it takes for one column.
    texts = pl.DataFrame(list(map(table.column, typed)))
    texts = texts[rows] if typed and len(rows) < table.n_rows else texts
    cells = [own if own.dtype == pl.String else own.cast(pl.String) for own in texts]
    cells += [labels_of(table.column(n)[rows]) for n in counted.difference(text) if levels[n]]
    sampled_weights = None if weights is None else weights[rows]
    return Survey(
        requests=requests,
        dtypes=dtypes,
        named=table.is_named,
        decimals={name: table.decimal_of(name) if table.source else "" for name in text},
        n_read=table.n_rows,
        n_rows=len(counting),
        mass=len(counting) if weights is None else float(weights.sum()),
        moments=moments,
        levels=levels,
        orders={**_enum_orders(dtypes), **table.orders},
        irregular=irregular,
        notations=notations,
        assumed={
            numeric[j]: _examples(table, numeric[j], own, weights)
            for j, own in numbers.assumed.items()
            if len(own.rows)
        },
        infinities=_infinities(table, surveyed, moments, weights),
        sample=SampledRows(rows + table.start, sampled_weights, sampled, pl.DataFrame(cells)),
    )


def _is_plain(dtype: pl.DataType) -> bool:
    """Whether this type is numbers, booleans or text, any of which may be read as numbers."""
    return dtype.is_numeric() or dtype == pl.Boolean or is_text(dtype)


def _wider(first: pl.DataType, second: pl.DataType) -> pl.DataType:
    """The type of a column whose batches differ: any over none, text over numbers."""
    if first == pl.Null or is_text(second) or (second == pl.Float64 and first.is_numeric()):
        return second
    return first


def _row_weights(table: Table, requests: dict[str, Request], given: Floats | None) -> Floats | None:
    column = next((name for name, request in requests.items() if request.use == "weight"), None)
    if column is None:
        return given
    if given is not None:
        raise InputError(f"Sample weights are given twice: as an array and as column {column!r}.")
    return weights_in(table, column)


def _dtypes(table: Table, names: list[str]) -> dict[str, pl.DataType]:
    if table.matrix is not None:
        single = table.matrix.dtype == np.float32
        return dict.fromkeys(names, pl.Float32() if single else pl.Float64())
    schema = table.cells.schema
    return {n: table.column(n).dtype if is_foreign(schema[n]) else schema[n] for n in names}


def _enum_orders(dtypes: dict[str, pl.DataType]) -> dict[str, tuple[str, ...]]:
    """The values of each short Enum that somebody has put in an order other than the alphabet's."""
    enums = {name: list(own.categories) for name, own in dtypes.items() if isinstance(own, pl.Enum)}
    return {
        name: tuple(values)
        for name, values in enums.items()
        if 2 < len(values) <= MOST_ENUM_POINTS and values != sorted(values)
    }


def _is_irregular(table: Table, name: str) -> bool:
    """Whether a column of text has more in it than bare numbers and blanks."""

    def has_more(numbers: Numbers) -> bool:
        return len(numbers.invalid) + len(numbers.formatted) > 0

    if name in table.bare_numbers:
        return False
    if table.n_rows > SHORT_ROWS:
        head = table.column(name).head(SCREEN_ROWS)
        if has_more(parse_numbers(head, table.decimal_of(name))):
            return True
    return has_more(table.numbers(name))


def _examples(table: Table, name: str, assumed: Assumed, weights: Floats | None) -> Examples:
    counts = slice(None) if weights is None else weights[assumed.rows] > 0
    rows, which = assumed.rows[counts], assumed.which[counts]
    firsts = np.sort(np.unique(which, return_index=True)[1])
    kept = _first_examples([(assumed.readings[which[at]][1:], rows[at]) for at in firsts])
    return {key: table.place(int(row), name) for key, row in kept.items()}


def _first_examples(pairs: list[tuple[tuple[How, str], T]]) -> dict[tuple[How, str], T]:
    kept: dict[tuple[How, str], T] = {}
    counts = Counter[str]()
    for key, place in pairs:
        if key not in kept and counts[key[0]] < MOST_EXAMPLES:
            kept[key] = place
            counts[key[0]] += 1
    return kept


def _moments(
    numbers: NumberColumns, positions: list[int], width: int, weights: Floats | None
) -> Moments:
    """The moments of `width` columns: `numbers` at `positions`, and all blank elsewhere."""

    def measure(tile: Tile) -> Moments:
        return moments_of(tile.values, None if weights is None else weights[tile.rows])

    moments = moments_of(np.empty((width, 0)))
    if numbers.n_rows:
        for group, parts in zip(numbers.groups, numbers.map(measure), strict=True):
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


def _sampled(rows: Ints, n_columns: int) -> Ints:
    """The positions in `rows` of those to keep in the sample."""
    return lowest_keys(rows, row_budget(n_columns, SAMPLE_CELLS, LEAST_SAMPLE_ROWS, SAMPLE_ROWS))


def _merge_samples(first: SampledRows, second: SampledRows) -> SampledRows:
    rows = np.concatenate([first.rows, second.rows])
    kept = _sampled(rows, len(first.numbers))
    kept = kept[np.argsort(rows[kept], kind="stable")]
    weights = None
    if first.weights is not None and second.weights is not None:
        weights = np.concatenate([first.weights, second.weights])[kept]
    numbers = np.concatenate([first.numbers, second.numbers], axis=1).take(kept, axis=1)
    text = [
        pl.concat([_text(first, name), _text(second, name)]).gather(kept)
        for name in dict.fromkeys([*first.text.columns, *second.text.columns])
    ]
    return SampledRows(rows[kept], weights, numbers, pl.DataFrame(text))


def _text(sample: SampledRows, name: str) -> pl.Series:
    """A column's sampled text. It is all null if this batch held the column as numbers."""
    blank = pl.Series(name, dtype=pl.String).extend_constant(None, len(sample.rows))
    return sample.text.get_column(name, default=blank)
