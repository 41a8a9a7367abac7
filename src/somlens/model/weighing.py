"""A recipe's feature weights: a named weighting, screened if automatic, with the user's changes."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from somlens.arrays import Floats
from somlens.columns.plan import Plan
from somlens.columns.weights import base_and_changes, given_weights, weights_for
from somlens.learn.relevance import relevance
from somlens.model.recipe import Recipe
from somlens.rows.interface import Rows


def weighed(rows: Rows, plan: Plan, recipe: Recipe) -> tuple[Plan, Floats]:
    """The plan, with what weighing showed of its columns, and each feature's weight."""
    base, changes = base_and_changes(recipe.weighting)
    base = recipe.own.weighting if base == "auto" else base
    given = given_weights(plan, changes)
    free = np.isnan(given)
    weights = np.where(free, weights_for(plan, base), given)
    if base == "auto":
        requests = recipe.columns.requests([column.name for column in plan.columns])
        wanted = ~free | [requests[feature.column].named for feature in plan.features]
        found = relevance(rows, weights, plan.feature_variables, wanted, recipe.rng("weights"))
        weights, plan = np.where(free, found.weights, given), _with_repeats(plan, found.repeats)
    return plan.with_weights(weights), weights


def _with_repeats(plan: Plan, repeats: list[set[int]]) -> Plan:
    """The plan whose columns name their repeats, which are given by variable."""
    firsts = np.unique(plan.feature_variables, return_index=True)[1]
    names = [plan.features[first].column for first in firsts]
    others: dict[str, dict[str, None]] = defaultdict(dict)
    for name, own in zip(names, repeats, strict=True):
        others[name] |= {names[at]: None for at in sorted(own) if names[at] != name}
    columns = (
        replace(column, repeats=named)
        if (named := tuple(others[column.name])) != column.repeats
        else column
        for column in plan.columns
    )
    return replace(plan, columns=tuple(columns))


def screened_out(plan: Plan, recipe: Recipe) -> list[str]:
    """The columns of weight 0 that the user did not give that weight."""
    given = plan.column_weights(given_weights(plan, base_and_changes(recipe.weighting)[1]))
    return [name for name, weight in given.items() if name in plan.weightless and weight != 0]
