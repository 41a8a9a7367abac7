"""From a survey of a table to the plan for each of its columns."""

from dataclasses import replace
from math import sqrt

from numpy.typing import ArrayLike

from somlens.columns.column import Column, Feature, Kind
from somlens.columns.levels import Levels, in_natural_order
from somlens.columns.overrides import Overrides
from somlens.columns.plan import Plan
from somlens.columns.roles import Evidence, role_of
from somlens.columns.scaling import Scaling, plain_scale, robust_scale, spread_of
from somlens.columns.survey import NO_UNIT, Survey, survey
from somlens.columns.weights import coefficient_of_variation
from somlens.errors import InputError
from somlens.files.table import Table

# Each indicator costs as much time as a column of numbers, and rarer levels add little distance.
MAX_INDICATORS = 30

_AUTOMATIC = Overrides()


def plan_columns(
    table: Table,
    overrides: Overrides = _AUTOMATIC,
    *,
    weights: ArrayLike | None = None,
    scaling: Scaling = "robust",
    n_jobs: int | None = None,
) -> Plan:
    """Decide what to do with each column of a whole table. `weights` has one entry a row.

    >>> from somlens.files.frames import table_of
    >>> table = table_of({"id": [1, 2, 3], "kg": [4.5, 9.0, 6.2], "pet": ["cat", "dog", "cat"]})
    >>> [(column.role, column.treatment) for column in plan_columns(table).columns]
    ... # doctest: +NORMALIZE_WHITESPACE
    [('skipped', 'an identifier, by its name'), ('number', 'scaled to 0..1'),
     ('flag', 'cat as 0, dog as 1')]
    """
    return plan_from(survey(table, overrides, weights, whole=True, n_jobs=n_jobs), scaling)


def plan_from(found: Survey, scaling: Scaling = "robust") -> Plan:
    """The plan for a table whose batches have all been surveyed and merged."""
    if not found.wishes:
        raise InputError("The table has no columns.")
    if not found.n_rows:
        raise InputError("There are no rows to fit: the table is empty, or all weights are zero.")
    surveyed = {
        name: _column(Evidence(found, name, position), scaling)
        for position, name in enumerate(found.dtypes)
    }
    columns = tuple(
        surveyed.get(name) or Column(name, "unread", wish.use, wish.reason)
        for name, wish in found.wishes.items()
    )
    return Plan(columns, found.n_rows, found.named)


def _column(evidence: Evidence, scaling: Scaling) -> Column:
    role, wish = role_of(evidence), evidence.wish
    if role.reason:
        return Column(evidence.name, role.kind, "skip", role.reason, constant=role.constant)
    if role.levels:
        column = _leveled(evidence.name, role.kind, role.levels)
    else:
        column = _scaled(evidence, role.kind, scaling)
    if wish.use == "describe":
        return replace(column, use="describe", reason=wish.reason, features=())
    return column


def _leveled(name: str, kind: Kind, levels: Levels) -> Column:
    masses, names = levels.masses, in_natural_order(list(levels.masses))
    commonest = set(sorted(names, key=lambda level: -masses[level])[:MAX_INDICATORS])
    indicated = names[1:] if kind == "flag" else [n for n in names if n in commonest]
    counts = tuple(float(masses[level]) for level in names)
    total = sum(counts)

    def indicator(level: str) -> Feature:
        share = masses[level] / total
        variance = share * (1 - share)
        label = name if kind == "flag" else f"{name}={level}"
        return Feature(label, name, level, variance, sqrt(variance) / share)

    features = tuple(map(indicator, indicated))
    return Column(name, kind, "fit", "", levels.blanks, None, names, counts, features)


def _scaled(evidence: Evidence, kind: Kind, scaling: Scaling) -> Column:
    found, (least, greatest) = evidence.survey, evidence.ends
    moments, position = found.moments, evidence.position
    count, mean, sd = int(moments.filled[position]), moments.mean[position], moments.sd[position]
    mean, sd = float(mean), float(sd)
    scale = plain_scale(least, greatest)
    variance = (sd / 2 / (greatest / 2 - least / 2)) ** 2
    if scaling == "robust" and kind == "number":
        spread = spread_of(evidence.numbers, found.sample.weights)
        scale = robust_scale(spread, least, greatest, count)
        if scale.capped or scale.log_shift is not None:
            variance = spread.shape(scale)[1] or variance
    cv = coefficient_of_variation(mean, sd)
    feature = Feature(evidence.name, evidence.name, None, variance, cv)
    column = Column(
        evidence.name, kind, "fit", "", found.n_rows - count, scale, features=(feature,)
    )
    return replace(column, unit=found.units.get(evidence.name, NO_UNIT).name)
