"""The plan for a table's columns: what is fitted on, how it is encoded, and what it weighs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.columns.column import Column, Feature
from somlens.columns.encoding import Encoded, encode
from somlens.columns.overrides import Use, closest, find, listing, select
from somlens.columns.scale import Scales
from somlens.columns.weights import WEIGHT_RULE, distance_shares, even_weights, first_bad_weight
from somlens.errors import InputError
from somlens.files.table import Table

WEIGHTINGS = ("auto", "cv", "standard", "equal")


@dataclass(frozen=True)
class Plan:
    """One record for each column of the fitted table, in its order. Nothing is kept per row."""

    columns: tuple[Column, ...]
    n_rows: int
    named: bool = True
    """False if the table was an array, whose columns go by position."""

    def __post_init__(self) -> None:
        if len(self._by_name) < len(self.columns):
            raise ValueError("a plan's columns must have different names")

    def __getitem__(self, name: str) -> Column:
        return self._by_name[name]

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}

    def _used_for(self, use: Use) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.use == use)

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

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        """The columns of the encoded matrix."""
        return tuple(feature for column in self.fitted for feature in column.features)

    @property
    def feature_columns(self) -> Ints:
        """For each feature, the position of its column in `fitted`."""
        counts = [len(column.features) for column in self.fitted]
        return np.repeat(np.arange(len(counts)), np.array(counts, int))

    @property
    def two_valued(self) -> Flags:
        return np.array([self[feature.column].kind != "number" for feature in self.features], bool)

    @property
    def variances(self) -> Floats:
        return np.array([feature.variance for feature in self.features])

    def with_variances(self, variances: Floats) -> "Plan":
        """The plan with variances measured on all encoded rows, in place of the sample's."""
        measured = iter(variances.tolist())
        columns = (
            replace(c, features=tuple(replace(f, variance=next(measured)) for f in c.features))
            for c in self.columns
        )
        return replace(self, columns=tuple(columns))

    def weights(self, weighting: str | Mapping[Any, float] = "auto") -> Floats:
        """Each feature's weight on squared differences. "auto" is yet to be screened."""
        self._check_usable()
        if isinstance(weighting, Mapping):
            return self._given_weights(weighting)
        if not isinstance(weighting, str) or weighting not in WEIGHTINGS:
            raise InputError(
                f"Unknown weighting {weighting!r}. Choose from {listing(WEIGHTINGS)}, or give"
                " weights by column."
            )
        if weighting == "auto":
            return even_weights(self.two_valued, self.feature_columns)
        if weighting == "cv":
            return np.array([_raw_cv(feature) for feature in self.features])
        if weighting == "standard":
            return 1 / np.where(self.variances > 0, self.variances, 1)
        return np.ones(len(self.features))

    def shares(self, feature_weights: Floats, metric: str = "euclidean") -> dict[str, float]:
        """Each fitted column's share of the mean squared (or Manhattan) distance between rows."""
        spreads = self.variances
        if metric == "manhattan":
            # The mean absolute difference: exact for two values, and that of a normal otherwise.
            spreads = np.where(self.two_valued, 2 * spreads, 2 * np.sqrt(spreads / np.pi))
        return self._by_column(distance_shares(feature_weights, spreads, self.feature_columns))

    def column_weights(self, feature_weights: Floats) -> dict[str, float]:
        """Each fitted column's weight: for a category, the mean over its indicators."""
        columns = self.feature_columns
        return self._by_column(np.bincount(columns, feature_weights) / np.bincount(columns))

    def encode(
        self, table: Table, rename: Mapping[str, str] | None = None, n_jobs: int | None = None
    ) -> Encoded:
        """The features of any table with the fitted columns. `rename` maps its names to ours."""
        self._check_usable()
        return encode(self.fitted, self.match(table, rename), table, n_jobs)

    def decode(self, values: Floats) -> Floats:
        """Encoded (rows, features) in the columns' own units. An indicator stays a share."""
        decoded = np.array(values, np.float64)
        scales = {j: s for j, f in enumerate(self.features) if (s := self[f.column].scale)}
        if scales:
            positions = list(scales)
            decoded[:, positions] = Scales([*scales.values()]).backward(decoded[:, positions].T).T
        return decoded

    def match(self, table: Table, rename: Mapping[str, str] | None = None) -> dict[str, str]:
        """The table's name for each of our columns that it has. It must have the fitted ones."""
        names = table.names
        sources = {name: name for name in names if name not in (rename or {})}
        for old, new in (rename or {}).items():
            sources[find(new, list(self._by_name), "rename")] = find(old, names, "rename")
        missing = [column.name for column in self.fitted if column.name not in sources]
        if not table.is_named or (missing and not self.named):
            return self._match_positions(names)
        if missing:
            spare = [name for name in names if name not in self._by_name]
            raise InputError(_missing(missing, spare, names, table.source))
        return {name: sources[name] for name in self._by_name if name in sources}

    def _match_positions(self, names: list[str]) -> dict[str, str]:
        if len(names) != len(self.columns):
            raise InputError(
                f"The data has {len(names)} columns, but the model was fitted on"
                f" {len(self.columns)}. Without names, give the same columns in the same order."
            )
        return dict(zip(self._by_name, names, strict=True))

    def _by_column(self, values: Floats) -> dict[str, float]:
        return dict(zip((column.name for column in self.fitted), values.tolist(), strict=True))

    def _given_weights(self, given: Mapping[Any, float]) -> Floats:
        weights = dict.fromkeys((column.name for column in self.fitted), 1.0)
        outright: dict[str, float] = {}
        for key, weight in given.items():
            if not isinstance(weight, Real) or first_bad_weight(np.array([weight], float)) == 0:
                raise InputError(f"The weight of {key!r} is {weight!r}. {WEIGHT_RULE}")
            pattern = key if isinstance(key, int) else str(key)
            for name, named in select([pattern], list(self._by_name), "weighting").items():
                if named and name not in weights:
                    raise InputError(
                        f"Column {name!r} is given a weight but is not fitted on"
                        f" ({self[name].reason}). Drop its weight, or name it in --use."
                    )
                (outright if named else weights)[name] = float(weight)
        weights |= outright
        chosen = np.array([weights[feature.column] for feature in self.features])
        if not chosen.any():
            raise InputError("Every column has weight 0. Give at least one a positive weight.")
        return chosen

    def _check_usable(self) -> None:
        if not self.fitted:
            reasons = "; ".join(f"{c.name!r}: {c.reason}" for c in self.columns[:6])
            more = "; ..." if len(self.columns) > 6 else ""
            raise InputError(
                f"No column can be clustered on ({reasons}{more}). Clustering needs numbers or"
                " categories that vary; --use takes a skipped column by name."
            )


def _raw_cv(feature: Feature) -> float:
    if feature.cv is None:
        raise InputError(
            f"Column {feature.column!r} has a mean of zero, so its coefficient of variation is"
            " undefined. Choose the weighting 'standard' or 'equal', or ignore the column."
        )
    return feature.cv


def _missing(missing: list[str], spare: list[str], names: list[str], source: str) -> str:
    """A lone renamed column is among the `spare` ones, unknown to the plan, however unlike."""
    first, is_alone = missing[0], len(missing) == 1
    message = f"{source or 'The table'} lacks the column{'s' * (not is_alone)} {listing(missing)}."
    if nearest := closest(first, spare, likeness=0) if is_alone else closest(first, spare):
        fix = f"pass --rename '{nearest}={first}'" if source else "rename it"
        return (
            f"{message} The closest name to {first!r} is {nearest!r}: if they are the same, {fix}."
        )
    nearest = closest(first, names)
    hint = f" The closest name to {first!r} is {nearest!r}." if nearest else ""
    other = ", or use --rename OLD=NEW" if source else ""
    return f"{message}{hint} Add what is missing (blank cells will do){other}."
