"""The plan for a table's columns: the kind and use of each, and how any such table is encoded."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from math import inf
from typing import cast

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.columns.encoding import Encoded, encode
from somlens.columns.kinds import Feature, Kind, Number, Options, Skipped, Target, Values
from somlens.columns.overrides import Use, closest, day_of, find
from somlens.columns.weights import weights_in
from somlens.errors import InputError
from somlens.files.table import Table
from somlens.wording import counted, listed

_ROLES = {
    "describe": "described",
    "skip": "skipped",
    "truth": "truth",
    "weight": "weights",
    "label": "label",
}


@dataclass(frozen=True)
class Column:
    """What a column holds (`kind`), what is done with it (`use`), and why (`reason`)."""

    name: str
    kind: Kind
    use: Use
    reason: str = ""
    blanks: int = 0
    repeats: tuple[str, ...] = ()
    """The columns that it determines or is determined by, and so shares its weight with."""

    def __post_init__(self) -> None:
        if isinstance(self.kind, Skipped) == (self.use in ("fit", "describe")):
            raise ValueError(f"the kind and the use of column {self.name!r} must agree")

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        """What it becomes in the encoded matrix; nothing, unless it is fitted."""
        return self.kind.features(self.name) if self.use == "fit" else ()

    @property
    def role(self) -> str:
        """One word: the kind of a fitted column, or else its use."""
        return _ROLES.get(self.use, self.kind.name)

    @property
    def treatment(self) -> str:
        """How the cells become features, or why they don't."""
        return self.kind.describe() if self.use == "fit" else self.reason

    @property
    def remark(self) -> str:
        """What a reader should know about the cells, with what was assumed; often nothing."""
        repeats = [f"counts once with {listed(self.repeats)}"] if self.repeats else []
        return "; ".join(self.kind.guesses() + self.facts + repeats)

    @property
    def facts(self) -> list[str]:
        """How many cells of a fitted column are blank or extreme."""
        blanks = [counted(self.blanks, "blank")] if self.blanks else []
        return blanks + self.kind.remarks() if self.use == "fit" else []


@dataclass(frozen=True)
class Plan:
    """One record for each column of the fitted table, in its order. Nothing is kept per row."""

    columns: tuple[Column, ...]
    n_rows: int
    named: bool = True
    """False if the table was an array, whose columns go by position."""
    variances: tuple[float, ...] = ()
    """Of each feature over the fitted rows; empty until those have been encoded."""
    weightless: frozenset[str] = frozenset()
    """The fitted columns of weight 0, which new tables can do without."""

    def __post_init__(self) -> None:
        if len(self._by_name) < len(self.columns):
            raise ValueError("a plan's columns must have different names")
        if self.variances and len(self.variances) != len(self.features):
            raise ValueError("a plan must have a variance for each feature")
        if not all(0 <= variance < inf for variance in self.variances):
            raise ValueError("a plan's variances must be finite and not negative")

    def __getitem__(self, name: str) -> Column:
        return self._by_name[name]

    @cached_property
    def fitted(self) -> tuple[Column, ...]:
        return self._used_for("fit")

    @property
    def used(self) -> list[str]:
        """The names of the fitted columns that have weight."""
        return [column.name for column in self.fitted if column.name not in self.weightless]

    @property
    def described(self) -> tuple[Column, ...]:
        return self._used_for("describe")

    @property
    def truth(self) -> str | None:
        return next((column.name for column in self._used_for("truth")), None)

    @property
    def label(self) -> str | None:
        return next((column.name for column in self._used_for("label")), None)

    @property
    def sample_weight(self) -> str | None:
        return next((column.name for column in self._used_for("weight")), None)

    @property
    def decimals(self) -> dict[str, str]:
        """The decimal mark of each column of numbers that was fitted or described as text."""
        return {c.name: c.kind.notation.decimal for c in self.columns if c.kind.notation.decimal}

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        """The columns of the encoded matrix."""
        return tuple(feature for column in self.fitted for feature in column.features)

    @cached_property
    def feature_columns(self) -> Ints:
        """For each feature, the position of its column in `fitted`."""
        return np.repeat(np.arange(len(self.fitted)), np.diff(self._starts))

    @property
    def feature_variables(self) -> Ints:
        """For each feature, the variable that it measures: its column, or one option of a list."""
        is_list = np.array([isinstance(column.kind, Options) for column in self.fitted], bool)
        columns = self.feature_columns
        variables: Ints = np.cumsum((np.diff(columns, prepend=-1) > 0) | is_list[columns]) - 1
        return variables

    @property
    def two_valued(self) -> Flags:
        """Which features are 0 or 1."""
        return np.array([feature.level is not None for feature in self.features], bool)

    def with_variances(self, variances: Floats) -> "Plan":
        """The plan with the variances that were measured on the encoded rows."""
        return replace(self, variances=tuple(variances.tolist()))

    def as_of(self, date: object) -> "Plan":
        """The plan that counts its dates back from another day."""
        day, columns = day_of(date), list(self.columns)
        dated = [at for at, column in enumerate(columns) if column.kind.notation.form == "date"]
        if not dated:
            raise InputError("`as_of=` has no effect: the model uses no column of dates.")
        for at in dated:
            kind = cast(Number, columns[at].kind)
            moved = replace(kind, notation=replace(kind.notation, as_of=day))
            columns[at] = replace(columns[at], kind=moved)
        return replace(self, columns=tuple(columns))

    def with_weights(self, weights: Floats) -> "Plan":
        """The plan that knows which columns these feature weights leave out."""
        by_column = self.column_weights(weights).items()
        return replace(self, weightless=frozenset(name for name, own in by_column if not own))

    def column_weights(self, weights: Floats) -> dict[str, float]:
        """Each fitted column's weight: the mean of its features' `weights`."""
        columns = self.feature_columns
        return self._by_column(np.bincount(columns, weights) / np.bincount(columns))

    def shares(self, weights: Floats, metric: str = "euclidean") -> dict[str, float]:
        """Each fitted column's share of the mean squared (or Manhattan) distance between rows."""
        spreads = np.array(self.variances)
        if metric == "manhattan":
            # This mean absolute difference is exact for two values, and else that of a normal.
            spreads = np.where(self.two_valued, 2 * spreads, 2 * np.sqrt(spreads / np.pi))
        parts = np.bincount(self.feature_columns, weights * spreads).astype(np.float64)
        return self._by_column(parts / (parts.sum() or 1.0))

    def parse(self, table: Table, rename: Mapping[str, str] | None = None) -> dict[str, Values]:
        """The values of the fitted and described columns that `table` has, by the plan's names."""
        return {
            name: self[name].kind.parse(table, source)
            for name, source in self.match(table, rename).items()
            if self[name].use in ("fit", "describe")
        }

    def encode(
        self, table: Table, rename: Mapping[str, str] | None = None, n_jobs: int | None = None
    ) -> Encoded:
        """The features of any table with the fitted columns. `rename` maps its names to ours."""
        self._check_usable()
        targets = self._targets
        if rename or table.repeats or table.names != list(self._by_name):
            sources = self.match(table, rename)
            targets = [Target(k, sources[name], at) for k, name, at in targets if name in sources]
        fills_all = len(targets) == len(self.fitted)
        return encode(targets, len(self.features), table, n_jobs, fills_all=fills_all)

    def decode(self, values: Floats) -> Floats:
        """Encoded (rows, features) in the columns' own terms. An indicator stays a share."""
        parts = np.split(np.array(values, np.float64), self._starts[1:-1], axis=1)
        return np.hstack([c.kind.decode(part) for c, part in zip(self.fitted, parts, strict=True)])

    def row_weights(self, table: Table) -> Floats | None:
        """The rows' weights, if the plan names a column of them."""
        return None if self.sample_weight is None else weights_in(table, self.sample_weight)

    def match(self, table: Table, rename: Mapping[str, str] | None = None) -> dict[str, str]:
        """The table's name for each of our columns that it has. It must have the used ones."""
        names = table.names
        sources = {name: name for name in names if name not in (rename or {})}
        for old, new in (rename or {}).items():
            sources[find(new, list(self._by_name), "--rename")] = find(old, names, "--rename")
        for renamed, name in table.repeats.items():
            if renamed not in self._by_name and name in (column.name for column in self.fitted):
                raise InputError(
                    f"Several columns are called {name!r}. Drop or rename all but one."
                )
        needed = self.used if self.named else [column.name for column in self.fitted]
        missing = [name for name in needed if name not in sources]
        if not table.is_named or (missing and not self.named):
            return self._match_positions(names)
        if missing:
            unknown = [name for name in names if name not in self._by_name]
            raise _missing_error(table, missing, unknown, can_rename=rename is not None)
        return {name: sources[name] for name in self._by_name if name in sources}

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def _starts(self) -> list[int]:
        """The position of each fitted column's first feature, and then the number of features."""
        return list(accumulate((len(column.features) for column in self.fitted), initial=0))

    @cached_property
    def _targets(self) -> list[Target[Kind]]:
        """What is encoded of a table with the plan's own columns."""
        placed = zip(self.fitted, self._starts, strict=False)
        return [Target(column.kind, column.name, first) for column, first in placed]

    def _used_for(self, use: Use) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.use == use)

    def _by_column(self, values: Floats) -> dict[str, float]:
        return dict(zip((column.name for column in self.fitted), values.tolist(), strict=True))

    def _match_positions(self, names: list[str]) -> dict[str, str]:
        if len(names) != len(self.columns):
            raise InputError(
                f"The data has {len(names)} columns, but the model was fitted on"
                f" {len(self.columns)}. Without names, give the same columns in the same order."
            )
        return dict(zip(self._by_name, names, strict=True))

    def _check_usable(self) -> None:
        if not self.fitted:
            reasons = listed(f"{column.name!r}: {column.reason}" for column in self.columns)
            raise InputError(
                f"No column can be clustered on ({reasons}). Clustering needs numbers or"
                " categories that vary; `use=` takes a skipped column by name."
            )


def _missing_error(
    table: Table, missing: list[str], unknown: list[str], can_rename: bool
) -> InputError:
    """The error for a table that lacks fitted columns, and has the `unknown` ones instead."""
    first, is_alone = missing[0], len(missing) == 1
    columns = f"column{'s' * (not is_alone)} {listed(missing, 8, quote=True)}"
    message = f"{table.source or 'The table'} lacks the {columns}."
    # A lone missing column was most likely renamed, however unlike its new name is.
    if nearest := closest(first, unknown, likeness=0) if is_alone else closest(first, unknown):
        fix = f"pass --rename '{nearest}={first}'" if can_rename else "rename it"
        return InputError(
            f"{message} The closest name to {first!r} is {nearest!r}: if they are the same, {fix}."
        )
    nearest = closest(first, table.names)
    hint = f" The closest name to {first!r} is {nearest!r}." if nearest else ""
    other = ", or use --rename OLD=NEW" if can_rename else ""
    return InputError(f"{message}{hint} Add what is missing (blank cells will do){other}.")
