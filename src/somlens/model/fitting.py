"""Running a recipe: plan the columns, weigh them, train the map, cut it, number the clusters."""

from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from somlens.arrays import Floats, Ints
from somlens.errors import InputError
from somlens.learn.choosing import KChoice, choose_k
from somlens.learn.som import Map
from somlens.model.baseline import measure_baseline
from somlens.model.census import Census, take_census
from somlens.model.fitted import Applied, Model
from somlens.model.methods import cut, train_map, weigh
from somlens.model.recipe import Recipe
from somlens.model.rule import ByCentre, Placement, Rule
from somlens.rows.interface import Rows
from somlens.rows.memory import ArrayRows
from somlens.rows.space import Space
from somlens.tables.encoding import Encoded
from somlens.tables.plan import Plan
from somlens.tables.planning import plan_columns
from somlens.tables.table import Table
from somlens.tables.typed import checked_weights, row_weights


def plan_for(
    table: Table, recipe: Recipe, weights: ArrayLike | None = None, n_jobs: int | None = None
) -> Plan:
    """The plan of a table's columns. The paper's procedure only scales them."""
    scaling = "minmax" if recipe.method == "chen2017" else "robust"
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


def weighted_plan(table: Table, recipe: Recipe) -> tuple[Plan, Floats | None]:
    """The plan and feature weights that a fit would use; no weights if no column is usable."""
    plan = plan_for(table, recipe)
    if not plan.fitted:
        return plan, None
    rows = rows_of(table, plan)[1]
    plan = plan.with_variances(rows.summary.variance)
    return plan, weigh(_with_weight(rows), plan, recipe)


def fit_model(
    table: Table, recipe: Recipe, weights: ArrayLike | None = None, n_jobs: int | None = None
) -> Applied:
    """Fit a whole table in memory, and place its rows."""
    plan = plan_for(table, recipe, weights, n_jobs)
    encoded, rows = rows_of(table, plan, weights, n_jobs)
    plan = plan.with_variances(rows.summary.variance)
    rule, choice = _learn(_with_weight(rows), plan, recipe)
    return _applied(table, encoded, rows, recipe, plan, rule, choice)


def recut(
    model: Model,
    table: Table,
    n_clusters: int | Literal["auto"],
    weights: ArrayLike | None = None,
    n_jobs: int | None = None,
) -> Applied:
    """Cluster a table again on the model's columns, weights and map."""
    recipe = replace(model.recipe, n_clusters=n_clusters)
    encoded, rows = rows_of(table, model.plan, weights, n_jobs)
    _check_enough(_with_weight(rows), recipe)
    rule, choice = _cut(_with_weight(rows), model.space, model.som, recipe)
    return _applied(table, encoded, rows, recipe, model.plan, rule, choice or model.choice)


def fit_rows(
    rows: Rows, plan: Plan, recipe: Recipe, feature_weights: Floats | None = None
) -> Model:
    """Fit encoded rows, wherever they live. The model has no baseline for drift."""
    plan = plan.with_variances(rows.summary.variance)
    rule, choice = _learn(rows, plan, recipe, feature_weights)
    return _numbered(rows, recipe, plan, rule, choice)[0]


def refit(model: Model, rows: Rows, seed: int, feature_weights: Floats | None = None) -> Model:
    """Fit other encoded rows with the model's plan, method and number of clusters."""
    recipe = replace(model.recipe, n_clusters=model.n_clusters, seed=seed)
    return fit_rows(rows, model.plan, recipe, feature_weights)


def _with_weight(rows: ArrayRows) -> ArrayRows:
    """Rows of weight 0 would still count towards the size of the map, and take up samples."""
    if rows.weights is None or rows.weights.all():
        return rows
    return rows.take(np.flatnonzero(rows.weights))


def _learn(
    rows: Rows, plan: Plan, recipe: Recipe, feature_weights: Floats | None = None
) -> tuple[Rule, KChoice | None]:
    _check_enough(rows, recipe)
    if feature_weights is None:
        feature_weights = weigh(rows, plan, recipe)
    space = Space(recipe.metric, feature_weights)
    return _cut(rows, space, train_map(rows, space, recipe), recipe)


def _cut(rows: Rows, space: Space, som: Map | None, recipe: Recipe) -> tuple[Rule, KChoice | None]:
    if recipe.n_clusters != "auto":
        return cut(rows, space, som, recipe, int(recipe.n_clusters)), None
    choice = choose_k(rows, space, recipe.rng("k"), som)
    return cut(rows, space, som, recipe, choice.k), choice


def _check_enough(rows: Rows, recipe: Recipe) -> None:
    if not rows.n_rows or not rows.summary.mass.any():
        raise InputError("There are no rows to cluster: all are blank, or have zero weight.")
    if recipe.n_clusters != "auto" and recipe.n_clusters > rows.n_rows:
        raise InputError(
            f"Cannot make {recipe.n_clusters:,} clusters of {rows.n_rows:,} rows "
            f"(n_samples={rows.n_rows}). Ask for fewer clusters."
        )


def _applied(
    table: Table,
    encoded: Encoded,
    rows: ArrayRows,
    recipe: Recipe,
    plan: Plan,
    rule: Rule,
    choice: KChoice | None,
) -> Applied:
    model, placed = _numbered(rows, recipe, plan, rule, choice, rule.place_rows(rows))
    placed = placed or model.rule.place_rows(rows)
    baseline = measure_baseline(plan, table, placed.cluster, model.n_clusters)
    return Applied(replace(model, baseline=baseline), table, encoded, placed, rows.weights)


def _numbered(
    rows: Rows,
    recipe: Recipe,
    plan: Plan,
    rule: Rule,
    choice: KChoice | None,
    placed: Placement | None = None,
) -> tuple[Model, Placement | None]:
    """The model whose clusters are the rule's non-empty parts, largest first."""
    census = take_census(rows, rule, placed)
    if not census.tally.mass.all():
        rule, placed = rule.keeping(np.flatnonzero(census.tally.mass)), None
        census = take_census(rows, rule)
    order = census.largest_first()
    numbers = np.argsort(order)
    rule = replace(rule, numbers=numbers)
    model = Model(
        recipe=recipe,
        plan=plan,
        rule=rule,
        centres=_centres(rule, census, rows)[order],
        sizes=census.sizes[order],
        n_rows=rows.n_rows,
        unit_clusters=_unit_clusters(rule, census.votes[:, order]),
        names=("",) * len(order),
        choice=choice,
    )
    return model, placed and placed.renumbered(numbers)


def _centres(rule: Rule, census: Census, rows: Rows) -> Floats:
    if isinstance(rule.partition, ByCentre):
        return rule.partition.centres
    return census.tally.means(otherwise=np.tile(rows.summary.mean, (len(rule.numbers), 1)))


def _unit_clusters(rule: Rule, votes: Floats) -> Ints | None:
    if rule.som is None:
        return None
    return np.where(votes.any(axis=1), votes.argmax(axis=1), rule.clusters(rule.som.codebook))
