"""The distinct values of a category: naming them, counting them, and finding them again."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from somlens.arrays import Floats, Ints
from somlens.columns.overrides import find
from somlens.errors import InputError
from somlens.files.cells import DOUBTFUL, is_doubtful, labels_of, parse_numbers
from somlens.files.table import Table

# With more levels than this a column holds names or notes, and its model file would be large.
MAX_LEVELS = 1000

BLANK = -1
UNSEEN = -2

_TRUTHS = {"false": "0", "no": "0", "n": "0", "f": "0", "true": "1", "yes": "1", "y": "1", "t": "1"}
_TIDY_FORMS = {"’": "'", "–": "-", "\0": "", "\u200b": "", "\ufeff": ""}
# Beside more other values than this, None stands for "no remark" and counts as a blank.
_MOST_BESIDE_NONE = 30
# Each spelling of NA is a value (North America, sodium) beside other values of this form.
_LIKE_NA = {"NA": "[A-Z]{2}|EMEA|APAC|LATAM|Europe|Asia", "Na": "[A-Z][a-z]", "na": "[a-z]{2}"}


class Levels(NamedTuple):
    """How the rows of a column divide among its values."""

    masses: dict[str, float]
    blanks: int
    doubtful: Counter[str]
    """The number of rows at each level, such as `None`, that may turn out to mean "missing"."""

    def merge(self, other: "Levels") -> "Levels | None":
        """The levels of both sets of rows, or None if there are too many."""
        masses = self.masses | {
            level: mass + self.masses.get(level, 0) for level, mass in other.masses.items()
        }
        merged = Levels(masses, self.blanks + other.blanks, self.doubtful + other.doubtful)
        return merged if len(masses) <= MAX_LEVELS else None

    def settled(self, marks_blanks: Callable[[str], bool]) -> "Levels":
        """The levels with spellings merged, and each doubtful one kept or counted as blank.

        `marks_blanks` says whether the table uses a word for "missing" elsewhere.
        """
        others = [level for level in self.masses if level not in self.doubtful]
        lost = [w for w in self.doubtful if not _is_value(w, others) or marks_blanks(w)]
        masses = {level: mass for level, mass in self.masses.items() if level not in lost}
        n_blank = self.blanks + sum(self.doubtful[word] for word in lost)
        return Levels(_merge_spellings(masses), n_blank, Counter())


def _is_value(word: str, others: list[str]) -> bool:
    """Whether a doubtful word is a value: `None` beside a few others, `NA` beside codes like it."""
    if not others or {_TRUTHS.get(level.lower()) for level in others} == {"0", "1"}:
        return False
    if word.lower() == "na":
        return any(re.fullmatch(_LIKE_NA.get(word, word), level) for level in others)
    return len(others) <= _MOST_BESIDE_NONE


def holds_objects(dtype: pl.DataType) -> bool:
    """Whether cells of this type are lists, bytes or the like, which cannot be levels."""
    return dtype.is_nested() or dtype in (pl.Binary, pl.Object)


def count_levels(cells: pl.Series, weights: Floats | None) -> Levels | None:
    """A column's exact levels, or None if there are over `MAX_LEVELS` or it holds objects."""
    if holds_objects(cells.dtype):
        return None
    if weights is not None and not weights.all():
        cells, weights = cells.filter(weights > 0), weights[weights > 0]
    if labels_of(cells.head(2 * MAX_LEVELS)).drop_nulls().n_unique() > MAX_LEVELS:
        return None
    levels = _all_levels(cells, weights)
    return levels if len(levels.masses) <= MAX_LEVELS else None


def _all_levels(cells: pl.Series, weights: Floats | None = None) -> Levels:
    """A column's levels, however many there are."""
    if weights is None:
        groups = cells.alias("cell").value_counts(name="rows").with_columns(mass="rows")
    else:
        frame = pl.DataFrame({"cell": cells, "mass": weights})
        groups = frame.group_by("cell").agg(pl.len().alias("rows"), pl.col("mass").sum())
    labels = labels_of(groups["cell"])
    masses: dict[str, float] = {}
    n_blank, doubtful = 0, Counter[str]()
    for label, rows, mass in zip(labels, groups["rows"], groups["mass"], strict=True):
        if label is None:
            n_blank += rows
        else:
            masses[label] = masses.get(label, 0.0) + mass
            if label.lower() in DOUBTFUL:
                doubtful[label] += rows
    return Levels(masses, n_blank, doubtful)


def in_natural_order(labels: Sequence[str]) -> tuple[str, ...]:
    """The labels sorted: numeric codes by value, and then words by the alphabet.

    >>> in_natural_order(["b", "10", "A", "9"])
    ('9', '10', 'A', 'b')
    """
    numbers = pl.Series(labels, dtype=pl.String).cast(pl.Float64, strict=False).fill_null(np.inf)
    keys = zip(numbers.fill_nan(np.inf), map(str.casefold, labels), labels, strict=True)
    return tuple(label for *_, label in sorted(keys))


def _merge_spellings(masses: Mapping[str, float]) -> dict[str, float]:
    """The masses with all the spellings of one value counted under the commonest of them.

    Case matters only in a column of short codes, such as the genotypes AA, Aa and aa, and not
    even there if ignoring it leaves a pair, such as m and f.

    >>> _merge_spellings({"male": 1, "Male": 7, "MALE.": 1, "Female": 8})
    {'Female': 8, 'Male': 9}
    """
    labels = pl.Series(sorted(masses, key=lambda label: (-masses[label], label)), dtype=pl.String)
    keys = _lowered(labels)
    if keys.is_in(list(_TRUTHS)).all() and keys.replace(_TRUTHS).n_unique() == 2:
        keys = keys.replace(_TRUTHS)
    elif keys.n_unique() != 2 and (keys.str.len_chars() <= 2).all():
        keys = _tidied(labels)
    commonest: dict[str, str] = {}
    merged: dict[str, float] = {}
    for label, key in zip(labels, keys, strict=True):
        level = commonest.setdefault(key, label)
        merged[level] = merged.get(level, 0) + masses[label]
    return merged


def codes_in(table: Table, name: str, levels: tuple[str, ...]) -> Ints:
    """A column's cells as positions in `levels`."""
    return level_codes(_plain_column(table, name), levels, table.decimal_of(name))


def truth_labels(table: Table, name: str) -> tuple[Ints, tuple[str, ...]]:
    """Each row's known class as a position among the classes' names (-1 if blank), and those."""
    cells = _plain_column(table, find(name, table.names, "--truth"))
    classes = in_natural_order(list(_all_levels(cells).settled(lambda word: False).masses))
    return level_codes(cells, classes), classes


def _plain_column(table: Table, name: str) -> pl.Series:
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
    is_flag = all(level.lower() in (*_TRUTHS, "0", "1") for level in levels)
    as_numbers = partial(_as_numbers, decimal=decimal, truths=is_flag)
    for key in (pl.Series.clone, _tidied, _lowered, as_numbers):
        if not len(unmatched := np.flatnonzero(codes == UNSEEN)):
            break
        keys = key(known).to_list()
        uses = Counter(keys)
        positions = {k: code for code, k in enumerate(keys) if uses[k] == 1 and k is not None}
        codes[unmatched] = [positions.get(k, UNSEEN) for k in key(labels.gather(unmatched))]
    codes[(codes == UNSEEN) & is_doubtful(labels).to_numpy()] = BLANK
    coded = cells.replace_strict(distinct, pl.Series(codes), default=BLANK, return_dtype=pl.Int32)
    return coded.to_numpy()


def _tidied(labels: pl.Series) -> pl.Series:
    """The labels in one Unicode form, with single spaces and no final full stop or ".0"."""
    labels = labels.str.normalize("NFKC").str.replace_many(_TIDY_FORMS)
    return labels.str.replace_all(r"\s+", " ").str.replace(r"(?:^(-?\d+)\.0+|\.)$", "$1")


def _lowered(labels: pl.Series) -> pl.Series:
    return _tidied(labels).str.to_lowercase()


def _as_numbers(labels: pl.Series, decimal: str, truths: bool) -> pl.Series:
    digits = labels.str.to_lowercase().replace(_TRUTHS) if truths else labels
    return parse_numbers(digits, decimal).values
