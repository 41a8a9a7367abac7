"""The distinct values of a category: naming them, counting them, and finding them again."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from somlens.arrays import Floats, Ints
from somlens.errors import InputError
from somlens.tables.cells import blanks, parse_numbers
from somlens.tables.table import Table

# Beyond this a column holds names or notes, not groups; and a model file stores every level.
MAX_LEVELS = 1000

BLANK = -1
UNSEEN = -2


class Levels(NamedTuple):
    """How the rows of a column divide among its values."""

    masses: dict[str, float]
    blanks: int

    def merge(self, other: "Levels") -> "Levels | None":
        """The levels of both sets of rows, or None if there are too many."""
        masses = self.masses | {
            level: mass + self.masses.get(level, 0) for level, mass in other.masses.items()
        }
        return Levels(masses, self.blanks + other.blanks) if len(masses) <= MAX_LEVELS else None


def holds_objects(dtype: pl.DataType) -> bool:
    return dtype.is_nested() or dtype in (pl.Binary, pl.Object)


def labels_of(cells: pl.Series) -> pl.Series:
    """Each cell as the name of a level, null if blank. A code is "7" whether typed 7 or 7.0."""
    if cells.dtype.is_float():
        labels = cells.cast(pl.String).str.strip_suffix(".0").replace("-0", "0")
    else:
        labels = cells.cast(pl.String).str.strip_chars()
    return labels.set(blanks(cells), None)


def count_levels(cells: pl.Series, weights: Floats | None) -> Levels | None:
    """Count a column's levels exactly. None if there are over `MAX_LEVELS`, or it holds objects."""
    if holds_objects(cells.dtype):
        return None
    if weights is not None and not weights.all():
        cells, weights = cells.filter(weights > 0), weights[weights > 0]
    if labels_of(cells.head(2 * MAX_LEVELS)).drop_nulls().n_unique() > MAX_LEVELS:
        return None
    if weights is None:
        groups = cells.alias("cell").value_counts(name="rows").with_columns(mass="rows")
    else:
        frame = pl.DataFrame({"cell": cells, "mass": weights})
        groups = frame.group_by("cell").agg(pl.len().alias("rows"), pl.col("mass").sum())
    labels = labels_of(groups["cell"])
    if labels.drop_nulls().n_unique() > MAX_LEVELS:
        return None
    masses: dict[str, float] = {}
    n_blank = 0
    for label, rows, mass in zip(labels, groups["rows"], groups["mass"], strict=True):
        if label is None:
            n_blank += rows
        else:
            masses[label] = masses.get(label, 0.0) + mass
    return Levels(masses, n_blank)


def in_natural_order(labels: Sequence[str]) -> tuple[str, ...]:
    """Numeric codes by value, then words by the alphabet.

    >>> in_natural_order(["b", "10", "A", "9"])
    ('9', '10', 'A', 'b')
    """
    numbers = pl.Series(labels, dtype=pl.String).cast(pl.Float64, strict=False).fill_null(np.inf)
    keys = zip(numbers.fill_nan(np.inf), map(str.casefold, labels), labels, strict=True)
    return tuple(label for *_, label in sorted(keys))


def merge_spellings(masses: Mapping[str, float]) -> dict[str, float]:
    """Count the spellings of one value under the commonest of them.

    Case matters only in a column of short codes, such as the genotypes AA, Aa and aa, and not
    even there if ignoring it leaves a pair, such as m and f.

    >>> merge_spellings({"male": 1, "Male": 7, "MALE.": 1, "Female": 8})
    {'Female': 8, 'Male': 9}
    """
    labels = pl.Series(sorted(masses, key=lambda label: (-masses[label], label)), dtype=pl.String)
    keys = _lowered(labels)
    if keys.n_unique() != 2 and (keys.str.len_chars() <= 2).all():
        keys = _tidied(labels)
    commonest: dict[str, str] = {}
    merged: dict[str, float] = {}
    for label, key in zip(labels, keys, strict=True):
        level = commonest.setdefault(key, label)
        merged[level] = merged.get(level, 0) + masses[label]
    return merged


def codes_in(table: Table, name: str, levels: tuple[str, ...]) -> Ints:
    """A column's cells as positions in `levels`."""
    return level_codes(simple_column(table, name), levels, table.decimal_of(name))


def simple_column(table: Table, name: str) -> pl.Series:
    """A column whose cells can be levels."""
    cells = table.column(name)
    if holds_objects(cells.dtype):
        raise InputError(f"Column {name!r} must hold words or numbers, not lists or other objects.")
    return cells


def level_codes(cells: pl.Series, levels: Sequence[str], decimal: str = ".") -> Ints:
    """Each cell's position in `levels`, or `BLANK`, or `UNSEEN`.

    A cell that matches no level as typed takes the level, if there is just one, that it matches
    more loosely: another program may have saved TRUE or 1 for true, and 7 for 007.

    >>> level_codes(pl.Series(["7.0", " b", "B", "NA", "c"]), ["7", "b"])
    array([ 0,  1,  1, -1, -2], dtype=int32)
    """
    cells = cells.fill_nan(None) if cells.dtype.is_float() else cells.cast(pl.String)
    distinct = cells.drop_nulls().unique()
    if distinct.is_empty():
        return np.full(len(cells), BLANK, np.int32)
    labels, known = labels_of(distinct), pl.Series(levels, dtype=pl.String)
    codes = np.where(labels.is_null(), BLANK, UNSEEN)
    for key in (pl.Series.clone, _tidied, _lowered, partial(_as_numbers, decimal=decimal)):
        if not len(unmatched := np.flatnonzero(codes == UNSEEN)):
            break
        keys = key(known).to_list()
        uses = Counter(keys)
        positions = {k: code for code, k in enumerate(keys) if uses[k] == 1 and k is not None}
        codes[unmatched] = [positions.get(k, UNSEEN) for k in key(labels.gather(unmatched))]
    coded = cells.replace_strict(distinct, pl.Series(codes), default=BLANK, return_dtype=pl.Int32)
    return coded.to_numpy()


def _tidied(labels: pl.Series) -> pl.Series:
    """Without what the keyboard or the program decides: accents' form, width, spacing, a stop."""
    labels = labels.str.normalize("NFKC").str.replace_many(["’", "–"], ["'", "-"])
    return labels.str.replace_all(r"\s+", " ").str.replace(r"(?:^(-?\d+)\.0+|\.)$", "$1")


def _lowered(labels: pl.Series) -> pl.Series:
    return _tidied(labels).str.to_lowercase()


def _as_numbers(labels: pl.Series, decimal: str) -> pl.Series:
    digits = labels.str.to_lowercase().replace(["false", "true"], ["0", "1"])
    return parse_numbers(digits, decimal).values
