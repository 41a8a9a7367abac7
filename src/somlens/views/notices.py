"""The notices that say what was read, and what was done with it."""

from collections import defaultdict
from collections.abc import Iterator

from somlens.columns.plan import Plan
from somlens.model.model import Model
from somlens.wording import counted, listed

MOST_REMARKS = 5
# This many skipped columns of one kind are named, and the others counted.
MOST_NAMED = 3

_KINDS = {"blank": "mostly blank", "text": "free text", "unread": "left out", "other": "objects"}


def describe_fit(model: Model) -> Iterator[str]:
    plan = model.plan
    skipped = f". Skipped {'; '.join(kinds)}" if (kinds := list(_skipped(plan))) else ""
    yield (
        f"Read {counted(model.n_rows, 'row')}, {counted(len(plan.columns), 'column')}. "
        f"Clustering on {len(plan.fitted):,}{skipped}."
    )
    remarks = [f"{column.name}: {column.remark}." for column in plan.fitted if column.remark]
    yield from remarks[:MOST_REMARKS]
    if more := remarks[MOST_REMARKS:]:
        yield f"`somlens inspect` has such remarks on {counted(len(more), 'more column')}."
    weights = plan.column_weights(model.feature_weights)
    unweighted = [name for name, weight in weights.items() if not weight]
    if unweighted and model.recipe.weighting == "auto":
        yield f"No weight, for want of cluster structure: {listed(unweighted)}."
    if unplaced := model.n_rows - int(model.sizes.sum()):
        yield f"No cluster for {counted(unplaced, 'row')} with nothing usable."
    if model.shortfall:
        yield model.shortfall


def _skipped(plan: Plan) -> Iterator[str]:
    names = defaultdict(list)
    for column in plan.columns:
        if column.use == "skip":
            names[_KINDS.get(column.kind.name, column.kind.name)].append(column.name)
    for kind, group in names.items():
        yield f"{listed(group, MOST_NAMED)} ({kind})"
