"""The notices that say what was read, and what was done with it."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from somlens.columns.detection.identifiers import REPEATS
from somlens.columns.plan import Plan
from somlens.model.model import Model
from somlens.model.recipe import Recipe
from somlens.model.weighing import screened_out
from somlens.wording import counted, listed

MOST_REMARKS, MOST_GUESSES = 5, 12
# This many skipped columns of one kind are named, and the others counted.
MOST_NAMED = 3

_KINDS = {"blank": "mostly blank", "text": "free text", "unread": "left out", "other": "objects"}
_KINDS |= {"result": "results of an earlier run"}


def describe_fit(model: Model) -> Iterator[str]:
    plan = model.plan
    skipped = f". Skipped {'; '.join(kinds)}" if (kinds := list(_skipped(plan))) else ""
    yield (
        f"Read {counted(model.n_rows, 'row')}, {counted(len(plan.columns), 'column')}. "
        f"Clustering on {len(plan.used):,}{skipped}."
    )
    yield from _advice(plan)
    yield from describe_guesses(plan, model.recipe)
    remarks = [f"{c.name}: {'; '.join(c.facts)}." for c in plan.fitted if c.facts]
    yield from remarks[:MOST_REMARKS]
    if more := remarks[MOST_REMARKS:]:
        yield f"`somlens inspect` has such remarks on {counted(len(more), 'more column')}."
    yield from islice(_repeats(plan), MOST_REMARKS)
    if screened := screened_out(plan, model.recipe):
        yield f"No weight, for want of cluster structure: {listed(screened)}."
    if unplaced := model.n_rows - int(model.sizes.sum()):
        yield f"No cluster for {counted(unplaced, 'row')} with nothing usable."
    if model.migration:
        names = filter(None, model.migration.old_names)
        if lost := [old for old in names if not any(old in new for new in model.names)]:
            yield f"No cluster is much like {listed(lost, quote=True)} now, so the name is dropped."
    if model.shortfall:
        yield model.shortfall


def guessed_codes(plan: Plan, recipe: Recipe) -> Iterator[str]:
    """The notice of the numbers that were taken for blanks without being declared, if any were."""
    columns = plan.columns
    if not any(column.kind.notation.codes for column in columns):
        return
    requests = recipe.columns.requests([column.name for column in columns])
    found = [
        (column.name, code)
        for column in columns
        for code in requests[column.name].guessed(column.kind.notation.codes)
    ]
    if found:
        codes = listed(f"{code:.15g}" for code in sorted({code for _, code in found}))
        names = listed(dict.fromkeys(name for name, _ in found), MOST_NAMED)
        yield (
            f"Took {codes} for 'missing' in {names}, as a code that lies apart from the other"
            " values. If it is real, pass `missing=False`."
        )


def describe_guesses(plan: Plan, recipe: Recipe) -> Iterator[str]:
    """What was assumed in reading the cells: each thing once, with its columns."""
    names = defaultdict(list)
    for column in plan.columns:
        for guess in column.kind.guesses():
            names[guess].append(column.name)
    for guess, group in list(names.items())[:MOST_GUESSES]:
        yield f"{listed(group, MOST_NAMED)}: {guess}."
    if more := {name for group in list(names.values())[MOST_GUESSES:] for name in group}:
        yield f"`somlens inspect` shows what was assumed in {counted(len(more), 'more column')}."
    yield from guessed_codes(plan, recipe)


def _advice(plan: Plan) -> Iterator[str]:
    """What to do about skipped columns that may hold what the user came for."""
    skipped = [column for column in plan.columns if column.use == "skip"]
    if dated := [column.name for column in skipped if column.kind.name == "date"]:
        yield f"To cluster on how long ago a date was, pass `numeric={dated[:1]!r}`."
    if repeated := [column.name for column in skipped if REPEATS in column.reason]:
        yield (
            f"An identifier repeats: {listed(repeated, MOST_NAMED)}. Each row is clustered by"
            " itself; to cluster customers or the like, first make one row for each."
        )


def _repeats(plan: Plan) -> Iterator[str]:
    """A notice for each group of repeats, led by the column that has the most of them."""
    named: set[str] = set()
    for column in sorted(plan.fitted, key=lambda column: -len(column.repeats)):
        if column.repeats and column.name not in named:
            named.update(group := (column.name, *column.repeats))
            yield f"Counted once, since one determines another: {listed(group)}."


def _skipped(plan: Plan) -> Iterator[str]:
    names = defaultdict(list)
    for column in plan.columns:
        if column.use == "skip":
            names[_KINDS.get(column.kind.name, column.kind.name)].append(column.name)
    for kind, group in names.items():
        yield f"{listed(group, MOST_NAMED)} ({kind})"
