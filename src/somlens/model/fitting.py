"""Running a recipe: plan the columns, weigh them, train the map, cut it, number the clusters."""

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from somlens.arrays import Floats
from somlens.columns.encoding import Encoded
from somlens.columns.plan import Plan
from somlens.columns.planning import plan_columns
from somlens.columns.scaling import Scaling
from somlens.columns.typed import row_weights
from somlens.columns.weights import checked_weights
from somlens.errors import InputError
from somlens.files.table import Table
from somlens.learn.choosing import KChoice, choose_k
from somlens.learn.som.map import Map
from somlens.model.baseline import measure_baseline
from somlens.model.fitted import Applied, Model
from somlens.model.methods import cut, train_map, weigh
from somlens.model.numbering import Draft
from somlens.model.recipe import Recipe
from somlens.model.rule import Rule
from somlens.rows.interface import Rows
from somlens.rows.local import ArrayRows
from somlens.rows.passes import Tally
from somlens.rows.search import Space


def scaling_of(recipe: Recipe) -> Scaling:
    """The paper's procedure only scales the columns."""
    return "minmax" if recipe.method == "chen2017" else "robust"


def plan_for(
    table: Table, recipe: Recipe, weights: ArrayLike | None = None, n_jobs: int | None = None
) -> Plan:
    """The plan of a table's columns."""
    scaling = scaling_of(recipe)
    return plan_columns(table, recipe.columns, weights=weights, scaling=scaling, n_jobs=n_jobs)


def rows_of(
    table: Table, plan: Plan, weights: ArrayLike | None = None, n_jobs: int | None = None
) -> tuple[Encoded, ArrayRows]:
    """A table's features, and the same as weighted rows to fit on."""
    encoded = plan.encode(table, n_jobs=n_jobs)
    checked = (
        row_weights(plan, table) if weights is None else checked_weights(weights, table.n_rows)
    )
    return encoded, ArrayRows(encoded.values, checked, n_jobs)


def fit_model(
    table: Table,
    recipe: Recipe,
    weights: ArrayLike | None = None,
    n_jobs: int | None = None,
    brief: bool = False,
) -> Applied:
    """Fit a whole table in memory, and place its rows; if `brief`, with no confidence."""
    plan = plan_for(table, recipe, weights, n_jobs)
    encoded, rows = rows_of(table, plan, weights, n_jobs)
    return _applied(draft(_with_weight(rows), plan, recipe), table, encoded, rows, brief)


def recut(
    model: Model,
    table: Table,
    n_clusters: int | Literal["auto"],
    weights: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Applied:
    """Cluster a table again on the model's columns, weights and map."""
    encoded, rows = rows_of(table, model.plan, weights, n_jobs)
    return _applied(redraft(_with_weight(rows), model, n_clusters), table, encoded, rows, True)


def fit_rows(
    rows: Rows, plan: Plan, recipe: Recipe, feature_weights: Floats | None = None
) -> Model:
    """Fit encoded rows, wherever they live. The model has no baseline for drift."""
    return draft(rows, plan, recipe, feature_weights).numbered(rows)[0]


def refit(model: Model, rows: Rows, seed: int, feature_weights: Floats | None = None) -> Model:
    """Fit other encoded rows with the model's plan, method and number of clusters."""
    recipe = replace(model.recipe, n_clusters=model.n_clusters, seed=seed)
    return fit_rows(rows, model.plan, recipe, feature_weights)


def draft(rows: Rows, plan: Plan, recipe: Recipe, feature_weights: Floats | None = None) -> Draft:
    """All of a fit but the numbering of its clusters."""
    _check_enough(rows, recipe)
    plan = plan.with_variances(rows.summary.variance)
    if feature_weights is None:
        feature_weights = weigh(rows, plan, recipe)
    space = Space(recipe.metric, feature_weights)
    som, tally = (None, None) if recipe.method == "kmeans" else train_map(rows, space, recipe)
    return Draft(recipe, plan, *_cut(rows, space, som, recipe, tally))


def redraft(rows: Rows, model: Model, n_clusters: int | Literal["auto"]) -> Draft:
    """Another cut of the model's map."""
    recipe = replace(model.recipe, n_clusters=n_clusters)
    _check_enough(rows, recipe)
    rule, choice = _cut(rows, model.space, model.som, recipe)
    return Draft(recipe, model.plan, rule, choice or model.choice)


def _with_weight(rows: ArrayRows) -> ArrayRows:
    """Rows of weight 0 would still count towards the size of the map, and take up samples."""
    if rows.weights is None or rows.weights.all():
        return rows
    return rows.take(np.flatnonzero(rows.weights))


def _cut(
    rows: Rows, space: Space, som: Map | None, recipe: Recipe, tally: Tally | None = None
) -> tuple[Rule, KChoice | None]:
    if recipe.n_clusters != "auto":
        return cut(rows, space, som, recipe, int(recipe.n_clusters), tally), None
    choice = choose_k(rows, space, recipe.rng("k"), som)
    return cut(rows, space, som, recipe, choice.k, tally), choice


def _check_enough(rows: Rows, recipe: Recipe) -> None:
    if not rows.n_rows or not rows.summary.mass.any():
        raise InputError("There are no rows to cluster: all are blank, or have zero weight.")
    if recipe.n_clusters != "auto" and recipe.n_clusters > rows.n_rows:
        raise InputError(
            f"Cannot make {recipe.n_clusters:,} clusters of {rows.n_rows:,} rows "
            f"(n_samples={rows.n_rows}). Ask for fewer clusters."
        )


def _applied(found: Draft, table: Table, encoded: Encoded, rows: ArrayRows, brief: bool) -> Applied:
    model, placed = found.numbered(rows, found.rule.place_rows(rows, brief))
    placed = placed or model.rule.place_rows(rows, brief)
    baseline = measure_baseline(model.plan, table, placed.cluster, model.n_clusters)
    return Applied(replace(model, baseline=baseline), table, encoded, placed, rows.weights)
