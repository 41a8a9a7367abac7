"""How the fitted rows were spread along each column, so that later rows can be tested for drift."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from somlens.arrays import Ints
from somlens.columns.kinds import Cuts
from somlens.columns.plan import Plan
from somlens.columns.survey import Survey
from somlens.files.table import Table

BINS = 10


@dataclass(frozen=True)
class Counts:
    """The rows in each of one column's bins, and last its blanks."""

    name: str
    cuts: Cuts
    counts: Ints
    mean: float | None

    def merge(self, other: "Counts") -> "Counts":
        """The counts of both sets of rows."""
        counts, mean = self.counts + other.counts, self.mean
        if other.mean is not None:
            share = float(other.counts[:-1].sum() / counts[:-1].sum())
            mean = (self.mean or 0) * (1 - share) + other.mean * share
        return replace(self, counts=counts, mean=mean)


Baseline = tuple[Counts, ...]
"""The counts of each fitted column."""


def baseline_of(plan: Plan, survey: Survey) -> Baseline:
    """The counts of the rows that the survey sampled."""
    baseline = []
    for column in plan.fitted:
        values = column.kind.parse_sample(survey, column.name)
        cuts = column.kind.cuts(values, BINS)
        baseline.append(Counts(column.name, cuts, *column.kind.count(values, cuts)))
    return tuple(baseline)


def recount(
    baseline: Baseline, plan: Plan, table: Table, rename: Mapping[str, str] | None = None
) -> Baseline:
    """The counts of another table's rows in the same bins."""
    values = plan.parse(table, rename)
    return tuple(
        Counts(old.name, old.cuts, *plan[old.name].kind.count(values[old.name], old.cuts))
        for old in baseline
        if old.name in values
    )
