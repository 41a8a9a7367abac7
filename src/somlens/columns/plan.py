"""The plan for a table's columns: the kind and use of each, and how any such table is encoded."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from math import inf

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.columns.detection import detect
from somlens.columns.encoding import Encoded, encode
from somlens.columns.kinds import Feature, Kind, Skipped, Target, Values
from somlens.columns.overrides import Use, closest, find
from somlens.columns.scale import Scaling
from somlens.columns.survey import Survey
from somlens.columns.weights import weights_in
from somlens.errors import InputError
from somlens.files.table import Table
from somlens.wording import counted, listed

_ROLES = {"describe": "described", "skip": "skipped", "truth": "truth", "weight": "weights"}


@dataclass(frozen=True)
class Column:
    """What a column holds (`kind`), what is done with it (`use`), and why (`reason`)."""

    name: str
    kind: Kind
    use: Use
    reason: str = ""
    blanks: int = 0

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
        """What a reader should know about the cells of a fitted column; often nothing."""
        blanks = [counted(self.blanks, "blank")] if self.blanks else []
        return "; ".join(blanks + self.kind.remarks()) if self.use == "fit" else ""


@dataclass(frozen=True)
class Plan:
    """One record for each column of the fitted table, in its order. Nothing is kept per row."""

    columns: tuple[Column, ...]
    n_rows: int
    named: bool = True
    """False if the table was an array, whose columns go by position."""
    variances: tuple[float, ...] = ()
    """Of each feature over the fitted rows; empty until those have been encoded."""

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
    def described(self) -> tuple[Column, ...]:
        return self._used_for("describe")

    @property
    def truth(self) -> str | None:
        return next((column.name for column in self._used_for("truth")), None)

    @property
    def sample_weight(self) -> str | None:
        return next((column.name for column in self._used_for("weight")), None)

    @property
    def decimals(self) -> dict[str, str]:
        """The decimal mark of each column of numbers that was fitted or described as text."""
        return {column.name: column.kind.decimal for column in self.columns if column.kind.decimal}

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        """The columns of the encoded matrix."""
        return tuple(feature for column in self.fitted for feature in column.features)

    @property
    def feature_columns(self) -> Ints:
        """For each feature, the position of its column in `fitted`."""
        return np.repeat(np.arange(len(self.fitted)), np.diff(self._starts))

    @property
    def two_valued(self) -> Flags:
        """Which features are 0 or 1."""
        return np.array([feature.level is not None for feature in self.features], bool)

    def with_variances(self, variances: Floats) -> "Plan":
        """The plan with the variances that were measured on the encoded rows."""
        return replace(self, variances=tuple(variances.tolist()))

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
        sources, placed = self.match(table, rename), zip(self.fitted, self._starts, strict=False)
        targets = [Target(column.kind, sources[column.name], start) for column, start in placed]
        return encode(targets, len(self.features), table, n_jobs)

    def decode(self, values: Floats) -> Floats:
        """Encoded (rows, features) in the columns' own terms. An indicator stays a share."""
        parts = np.split(np.array(values, np.float64), self._starts[1:-1], axis=1)
        return np.hstack([c.kind.decode(part) for c, part in zip(self.fitted, parts, strict=True)])

    def row_weights(self, table: Table) -> Floats | None:
        """The rows' weights, if the plan names a column of them."""
        return None if self.sample_weight is None else weights_in(table, self.sample_weight)

    def match(self, table: Table, rename: Mapping[str, str] | None = None) -> dict[str, str]:
        """The table's name for each of our columns that it has. It must have the fitted ones."""
        names = table.names
        sources = {name: name for name in names if name not in (rename or {})}
        for old, new in (rename or {}).items():
            sources[find(new, list(self._by_name), "--rename")] = find(old, names, "--rename")
        missing = [column.name for column in self.fitted if column.name not in sources]
        if not table.is_named or (missing and not self.named):
            return self._match_positions(names)
        if missing:
            unknown = [name for name in names if name not in self._by_name]
            raise _missing_error(table, missing, unknown)
        return {name: sources[name] for name in self._by_name if name in sources}

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def _starts(self) -> list[int]:
        """The position of each fitted column's first feature, and then the number of features."""
        return list(accumulate((len(column.features) for column in self.fitted), initial=0))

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


def plan_from(survey: Survey, scaling: Scaling = "robust") -> Plan:
    """The plan for a table whose batches have all been surveyed and merged.

    >>> from somlens.columns.overrides import Overrides
    >>> from somlens.columns.survey import survey_of
    >>> from somlens.files.frames import table_of
    >>> table = table_of({"id": [1, 2, 3], "kg": [4.5, 9.0, 6.2], "pet": ["cat", "dog", "cat"]})
    >>> for column in plan_from(survey_of(table, Overrides())).columns:
    ...     print(f"{column.role}: {column.treatment}")
    skipped: an identifier, by its name
    number: scaled to 0..1
    flag: cat as 0, dog as 1
    """
    if not survey.requests:
        raise InputError("The table has no columns.")
    if not survey.n_rows:
        raise InputError("There are no rows to fit: the table is empty, or all weights are zero.")
    columns = tuple(_column(survey, name, scaling) for name in survey.requests)
    return Plan(columns, survey.n_rows, survey.named)


def _column(survey: Survey, name: str, scaling: Scaling) -> Column:
    request = survey.requests[name]
    if name not in survey.dtypes:
        return Column(name, Skipped("unread"), request.use, request.reason)
    kind, reason, blanks = detect(survey, name, scaling)
    return Column(name, kind, "skip" if reason else request.use, reason or request.reason, blanks)


def _missing_error(table: Table, missing: list[str], unknown: list[str]) -> InputError:
    """The error for a table that lacks fitted columns, and has the `unknown` ones instead."""
    first, is_alone = missing[0], len(missing) == 1
    columns = f"column{'s' * (not is_alone)} {listed(missing, 8, quote=True)}"
    message = f"{table.source or 'The table'} lacks the {columns}."
    # A lone missing column was most likely renamed, however unlike its new name is.
    if nearest := closest(first, unknown, likeness=0) if is_alone else closest(first, unknown):
        fix = f"pass --rename '{nearest}={first}'" if table.source else "rename it"
        return InputError(
            f"{message} The closest name to {first!r} is {nearest!r}: if they are the same, {fix}."
        )
    nearest = closest(first, table.names)
    hint = f" The closest name to {first!r} is {nearest!r}." if nearest else ""
    other = ", or use --rename OLD=NEW" if table.source else ""
    return InputError(f"{message}{hint} Add what is missing (blank cells will do){other}.")
