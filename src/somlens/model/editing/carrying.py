"""From an old plan to a new table's: the same columns count, and each counts as much as it did.

New levels and ranges are learned. What would only bend the space under the clusters is held: the
choice of columns, how their cells are read, their logarithms, and how far apart two values are.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.columns.kinds import Category, Flag, Kind, Number, Options, Skipped
from somlens.columns.overrides import Overrides, Request
from somlens.columns.plan import Column, Plan
from somlens.columns.scale import Scales
from somlens.columns.survey import Survey
from somlens.errors import InputError
from somlens.files.meaning.notation import Notation
from somlens.files.table import Table
from somlens.model.model import Model
from somlens.wording import listed


def present(columns: Overrides, old: Plan, table: Table) -> Overrides:
    """`columns` for a new table: positions become names, and what only lost columns match goes."""
    names, before = set(table.names), [column.name for column in old.columns]
    if lost := [name for name in old.used if name not in names]:
        raise InputError(
            f"{table.source or 'The table'} lacks {listed(lost, quote=True)}, which the model was "
            "fitted on. Give a table that has those columns under those names, or fit afresh."
        )
    gone = [name for name in before if name not in names]

    def kept(pattern: str | int) -> list[str | int]:
        if isinstance(pattern, int) and old.named and str(pattern) not in before:
            pattern = before[pattern]
        whole = str(pattern)
        parts = [whole] if whole in before else [part.strip() for part in whole.split(",")]
        live = [part for part in parts if _matches(part, names) or not _matches(part, gone)]
        return [pattern] if live == parts else [*live]

    changes: dict[str, Any] = {}
    for option, given in vars(columns).items():
        if option in ("missing", "ordinal"):
            changes[option] = tuple((part, own) for pattern, own in given for part in kept(pattern))
        elif isinstance(given, tuple):
            changes[option] = [part for pattern in given for part in kept(pattern)]
        elif option in ("truth", "label") and given in gone:
            changes[option] = None
    return replace(columns, **changes)


def _matches(pattern: str, names: Iterable[str]) -> bool:
    return any(name == pattern or fnmatchcase(name, pattern) for name in names)


@dataclass(frozen=True)
class _Reminded(Overrides):
    """Overrides under which a column stays what it was, unless the user now gives it a kind."""

    kinds: dict[str, Kind] = field(default_factory=dict)

    def requests(self, names: Sequence[str]) -> dict[str, Request]:
        requests = super().requests(names)
        for name in self.kinds.keys() & requests.keys():
            kind, own = self.kinds[name], requests[name]._replace(named=True)
            if isinstance(kind, Number):
                codes = kind.notation.codes if own.finds_codes else ()
                own = own._replace(earlier=replace(kind.notation, as_of=0.0, codes=codes))
            elif isinstance(kind, Category) and not (own.numeric or own.scale):
                own = own._replace(categorical=True)
            requests[name] = own
        return requests


def reminded(columns: Overrides, old: Plan) -> Overrides:
    """`columns`, for planning a table in which too little may show how a column is to be read."""
    return _Reminded(**vars(columns), kinds={c.name: c.kind for c in old.fitted + old.described})


def held(plan: Plan, old: Plan) -> Plan:
    """`plan`, fitting on no column that `old` did not, and with the logarithms of `old`."""
    before = {column.name: column for column in old.fitted}
    columns = (_held(c, before.get(c.name)) if c.use == "fit" else c for c in plan.columns)
    return replace(plan, columns=tuple(columns))


def _held(column: Column, old: Column | None) -> Column:
    if old is None:
        return replace(column, use="describe", reason="not in the earlier fit: profiled only")
    column = replace(column, repeats=old.repeats)
    if (
        isinstance(old.kind, Options)
        and getattr(column.kind, "separator", "") != old.kind.separator
    ):
        return (
            replace(column, kind=old.kind)
            if isinstance(column.kind, Category | Options)
            else column
        )
    if not (isinstance(column.kind, Number) and isinstance(old.kind, Number)):
        return column
    # A table of true numbers shows no decimal mark, and says nothing against the old one.
    decimal = column.kind.notation.decimal or old.kind.notation.decimal
    kind = replace(column.kind, notation=replace(column.kind.notation, decimal=decimal))
    scale, before = kind.scale, old.kind.scale
    floor = scale.floor if before.log_shift is None else max(scale.floor, before.floor)
    if floor < scale.high:
        scale = replace(scale, floor=floor, low=max(scale.low, floor), log_shift=before.log_shift)
    return replace(column, kind=replace(kind, scale=scale))


def held_whole(plan: Plan, old: Plan, survey: Survey) -> Plan:
    """`plan` with the ranges and levels of `old`, without which an absent cluster has no place."""
    before = {c.name: c for c in old.fitted if c.name in survey.dtypes}

    def whole(column: Column) -> Column:
        then, now = before.get(column.name), column.kind
        if then is None or survey.requests[column.name].use != "fit":
            return column
        if now.levels and set(now.levels) >= set(then.kind.levels):
            return column
        is_alike = (now.notation.form, bool(now.levels)) == (
            then.kind.notation.form,
            bool(then.kind.levels),
        )
        return (
            replace(then, blanks=column.blanks) if is_alike or isinstance(now, Skipped) else column
        )

    return replace(plan, columns=tuple(map(whole, plan.columns)))


def brought_forward(old: Model, plan: Plan) -> Model:
    """`old`, with the day, the order of dates and the codes for "missing" that `plan` has."""
    new = {c.name: c.kind.notation for c in plan.columns if isinstance(c.kind, Number)}

    def moved(column: Column) -> Column:
        kind, now = column.kind, new.get(column.name)
        if not (isinstance(kind, Number) and now and now.form == kind.notation.form):
            return column
        names = "as_of", "day_first", "keeps_all_dates", "missing", "codes"
        taken = {name: getattr(now, name) for name in names}
        return replace(column, kind=replace(kind, notation=replace(kind.notation, **taken)))

    return replace(old, plan=replace(old.plan, columns=tuple(map(moved, old.plan.columns))))


class Carrier:
    """Takes weights and points from an old model's features to those of a new plan."""

    def __init__(self, old: Model, plan: Plan) -> None:
        self._old, self._plan = old, plan
        kept = {c.name for c in plan.fitted if _means_the_same(old.plan[c.name].kind, c.kind)}
        places = {
            (f.column, f.name): at for at, f in enumerate(old.plan.features) if f.column in kept
        }
        self.sources: Ints = np.array([places.get((f.column, f.name), -1) for f in plan.features])
        """The old feature that each new one is, or -1."""

    def points(self, points: Floats, otherwise: Floats) -> Floats:
        """Old (points, features) as new ones, with `otherwise` for the features that are new."""
        starts, slopes = self._lines
        return np.where(self.sources >= 0, starts + slopes * points[:, self.sources], otherwise)

    @property
    def weights(self) -> Floats:
        """The feature weights under which two values are as far apart as they were.

        A new level weighs as its column did. A column of a new kind keeps its influence.
        """
        old, plan, power = self._old, self._plan, 1 if self._old.space.metric == "manhattan" else 2
        before, columns, known = old.feature_weights, plan.feature_columns, self.sources >= 0
        places = {column.name: at for at, column in enumerate(old.plan.fitted)}
        same, old_columns = [places[c.name] for c in plan.fitted], old.plan.feature_columns

        def by_column(values: Floats) -> Floats:
            return np.bincount(old_columns, values)[same].astype(np.float64)

        mean = by_column(before) / by_column(np.ones(len(before)))
        spread = np.bincount(columns, np.power(plan.variances, power / 2))
        fair = by_column(before * np.power(old.plan.variances, power / 2)) / np.where(
            spread, spread, 1
        )
        new = np.where(np.bincount(columns, known) > 0, mean, fair)[columns]
        return np.where(known, before[self.sources] / abs(self._lines[1]) ** power, new)

    @cached_property
    def _lines(self) -> tuple[Floats, Floats]:
        """Where each old feature's 0 lies on the new one, and how much further its 1 does."""
        ends = np.tile([0.0, 1.0], (len(self.sources), 1))
        for at, feature in enumerate(self._plan.features):
            then, now = self._old.plan[feature.column].kind, self._plan[feature.column].kind
            if self.sources[at] < 0 or not (isinstance(then, Number) and isinstance(now, Number)):
                continue
            if then.scale.log_shift == now.scale.log_shift:
                old_ends = np.array([[then.scale.low, then.scale.high]], np.float64)
                numbers = _renumbered(old_ends, then.notation, now.notation)
                ends[at] = Scales([now.scale]).forward(numbers, clip=())[0]
        return ends[:, 0], ends[:, 1] - ends[:, 0]


def _means_the_same(then: Kind, now: Kind) -> bool:
    """Whether features of one name measure the same. A flag's name does not say which word is 1."""
    if isinstance(then, Number) and isinstance(now, Number):
        is_scale = then.notation.form == "scale"
        is_alike = then.notation.form == now.notation.form
        return is_alike and (not is_scale or bool(_shared_points(then.notation, now.notation)))
    if isinstance(then, Flag) and isinstance(now, Flag):
        return any(a.lower() == b.lower() for a, b in zip(then.levels, now.levels, strict=True))
    return not isinstance(then, Number) and not isinstance(now, Number)


def _shared_points(then: Notation, now: Notation) -> list[tuple[float, float]]:
    """The old and the new number of each answer that two scales share."""
    old = dict(zip(map(str.lower, then.labels), then.values, strict=True))
    new = zip(map(str.lower, now.labels), now.values, strict=True)
    return [(old[answer], value) for answer, value in new if answer in old]


def _renumbered(values: Floats, then: Notation, now: Notation) -> Floats:
    """Numbers on an old scale as on a new one, where a new answer may have pushed the others up."""
    if then.form != "scale":
        return values
    before, after = np.transpose(_shared_points(then, now))
    slope = np.cov(before, after, bias=True)[0, 1] / (before.var() or 1) or 1
    return np.asarray(after.mean() + slope * (values - before.mean()))
