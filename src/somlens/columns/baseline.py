"""How the fitted rows were spread along each column, to judge later rows against."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from somlens.arrays import CACHED_CELLS, Ints
from somlens.columns.kinds import Cuts, Values
from somlens.columns.plan import Plan
from somlens.columns.survey import Survey
from somlens.columns.usual import Usual, usual_in

BINS = 10


@dataclass(frozen=True)
class Counts:
    """The rows in each of one column's bins, and last its blanks."""

    name: str
    cuts: Cuts
    counts: Ints
    mean: float | None
    usual: Usual | None = None
    """None unless the column holds amounts."""

    def merge(self, other: "Counts") -> "Counts":
        """The counts of both sets of rows."""
        counts, mean = self.counts + other.counts, self.mean
        if other.mean is not None:
            share = float(other.counts[:-1].sum() / counts[:-1].sum())
            mean = (self.mean or 0) * (1 - share) + other.mean * share
        return replace(self, counts=counts, mean=mean)


Baseline = tuple[Counts, ...]
"""The counts of each fitted column, and then of each described one."""


def baseline_of(plan: Plan, survey: Survey) -> Baseline:
    """The counts of the rows that the survey sampled."""
    baseline, columns = [], (*plan.fitted, *plan.described)
    amounts = [column.name for column in columns if column.kind.is_amount]
    usual: dict[str, Usual | None] = {}
    step = CACHED_CELLS // len(survey.sample.rows) + 1
    for some in (amounts[start : start + step] for start in range(0, len(amounts), step)):
        usual |= zip(some, usual_in(np.array(list(map(survey.sampled_numbers, some)))), strict=True)
    for column in columns:
        name, kind = column.name, column.kind
        values = kind.parse_sample(survey, name)
        cuts = kind.cuts(values, BINS)
        baseline.append(Counts(name, cuts, *kind.count(values, cuts), usual.get(name)))
    return tuple(baseline)


def recount(baseline: Baseline, plan: Plan, values: Mapping[str, Values]) -> Baseline:
    """The counts of another table's parsed `values` in the same bins, for the columns it has."""
    return tuple(
        Counts(old.name, old.cuts, *plan[old.name].kind.count(values[old.name], old.cuts))
        for old in baseline
        if old.name in values
    )
