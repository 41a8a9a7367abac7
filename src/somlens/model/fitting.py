"""Running a recipe: plan the columns, weigh them, train the map, divide the rows, number them.

There is one path for every table. One pass over its batches surveys the columns, and one encodes
them into `Rows`, on which the rest runs. A table in memory is a single batch.
"""

import operator
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from somlens.arrays import Floats
from somlens.columns.baseline import baseline_of
from somlens.columns.detection.planner import planned
from somlens.columns.plan import Plan
from somlens.columns.survey import Survey, survey_of
from somlens.errors import InputError
from somlens.files.batches import Batch, Batches
from somlens.files.meaning.notation import Notation
from somlens.learn.choosing import KChoice, choose_k
from somlens.learn.refined import Sketch
from somlens.learn.sampling import sample
from somlens.learn.som.settings import automatic_units
from somlens.learn.som.training import fit_som
from somlens.model.methods import UNITS_PER_CLUSTER, Mapped
from somlens.model.model import Applied, Model
from somlens.model.numbering import numbered
from somlens.model.recipe import ClusterCount, Recipe
from somlens.model.rule import KeptPlacement, Rule
from somlens.model.weighing import weighed
from somlens.rows.interface import Rows
from somlens.rows.search import Space

# The clusters of an alternative are numbered by their sizes in a sample of this many cells.
_MOST_COUNTED = 500_000


class Fit(NamedTuple):
    """A model and, if they could be kept, its rows' places, which the fit found anyway."""

    model: Model
    placement: KeptPlacement
    sketch: Sketch | None = None
    """The sample on which it sought its clusters, if another k can still be sought there."""

    def apply(self, batch: Batch) -> Applied:
        """`Model.apply` for a batch of the fitted table, with the weights that it was fitted by."""
        weighted = batch._replace(weights=_sample_weights(self.model.plan, batch))
        placement = self.placement[batch.span] if self.placement else None
        return self.model.apply(weighted, placement=placement)


def fit(batches: Batches, recipe: Recipe, confidence: bool = False) -> Fit:
    """Fit a table. `confidence` says whether a placement that is kept must have it."""
    plan, survey = plan_of(batches, recipe)
    baseline = baseline_of(plan, survey)
    del survey  # Its sample can be as large as the features.
    found = on_rows(batches, plan, partial(fit_rows, plan, recipe, confidence=confidence))
    return found._replace(model=replace(found.model, baseline=baseline))


def recut(model: Model, rows: Rows, every_row: Rows, k: ClusterCount, confidence: bool) -> Fit:
    """Divide rows again, on the model's columns, weights and map."""
    recipe = replace(model.recipe, n_clusters=k)
    _check_enough(rows, recipe)
    mapped = Mapped(rows, model.space, partial(recipe.rng, "k"), model.som)
    found = _divided(mapped, every_row, model.plan, recipe, model.choice, confidence)
    return found._replace(model=replace(found.model, baseline=model.baseline))


def fit_rows(
    plan: Plan,
    recipe: Recipe,
    rows: Rows,
    every_row: Rows | None = None,
    *,
    feature_weights: Floats | None = None,
    confidence: bool = False,
) -> Fit:
    """Fit rows that `plan` has encoded. `every_row`, if given, also has those of weight 0."""
    _check_enough(rows, recipe)
    plan = plan.with_variances(rows.summary.variance)
    if feature_weights is None:
        plan, feature_weights = weighed(rows, plan, recipe)
    mapped = _mapped(rows, Space(recipe.metric, feature_weights), recipe)
    return _divided(mapped, every_row or rows, plan, recipe, confidence=confidence, new_map=True)


def weighted_plan(batches: Batches, recipe: Recipe) -> tuple[Plan, Floats | None, int]:
    """The plan and feature weights (if any column is usable) that a fit would use, and its rows."""
    plan, survey = plan_of(batches, recipe)
    if not plan.fitted:
        return plan, None, survey.n_read
    with batches.rows(partial(_encode_weighty, plan)) as rows:
        plan = plan.with_variances(rows.summary.variance)
        return *weighed(rows, plan, recipe), survey.n_read


def plan_of(batches: Batches, recipe: Recipe) -> tuple[Plan, Survey]:
    """The plan of a table's columns, and the survey that it was made from."""
    overrides, whole = recipe.columns, batches.is_whole

    def look(notations: Mapping[str, Notation]) -> Survey:
        def at(batch: Batch) -> Survey:
            table, weights, n_jobs = batch
            return survey_of(
                table, overrides, weights, notations=notations, whole=whole, n_jobs=n_jobs
            )

        return batches.reduce(at, Survey.merge, "Planning the columns")

    return planned(look, recipe.own.scaling, overrides.as_of)


def on_rows(batches: Batches, plan: Plan, learn: Callable[[Rows, Rows], Fit]) -> Fit:
    """Call `learn` with the encoded rows that have weight, and with all of them.

    Rows of weight 0 get a cluster, but must not enlarge the map or take up places in samples.
    """
    with ExitStack() as stack:
        rows = every_row = stack.enter_context(batches.rows(partial(encode, plan)))
        if rows.weighted and not rows.reduce(lambda b: b.kernel_weights.all(), operator.and_):
            rows = stack.enter_context(batches.rows(partial(_encode_weighty, plan)))
        return learn(rows, every_row)


def _mapped(rows: Rows, space: Space, recipe: Recipe) -> Mapped:
    mapped = Mapped(rows, space, partial(recipe.rng, "k"))
    if recipe.map_settings is None:
        return mapped
    settings = recipe.own.sized(recipe.map_settings, rows.n_rows, recipe.bounds[0])
    n_units = max(automatic_units(rows.n_rows), UNITS_PER_CLUSTER * recipe.bounds[0])
    som = fit_som(rows, space, settings, recipe.rng("map"), n_units, counted=False)
    return replace(mapped, som=som)


def _divided(
    mapped: Mapped,
    every_row: Rows,
    plan: Plan,
    recipe: Recipe,
    choice: KChoice | None = None,
    confidence: bool = False,
    new_map: bool = False,
) -> Fit:
    """The fit of the recipe's clusters. An earlier `choice` of k is kept if k is now given."""
    k = recipe.n_clusters
    alternatives: tuple[Rule, ...] = ()
    if not recipe.takes_k:
        k, choice = recipe.bounds[0], None
    elif not isinstance(k, int):
        choice = choose_k(mapped.sketch, recipe.rng("k"), *recipe.bounds)
        k, alternatives = choice.k, _alternatives(mapped, recipe, choice)
    rule, centres, sizes, unit_clusters, placement = numbered(
        recipe.divide(mapped, k), every_row, confidence, new_map=new_map
    )
    names = ("",) * len(sizes)
    model = Model(
        recipe, plan, rule, centres, sizes, every_row.n_rows, unit_clusters, names, choice
    )
    alternatives = tuple(replace(other, som=rule.som) for other in alternatives)
    return Fit(replace(model, alternatives=alternatives), placement, mapped.lasting_sketch)


def _alternatives(mapped: Mapped, recipe: Recipe, choice: KChoice) -> tuple[Rule, ...]:
    """The rules, less their map, for the two numbers of clusters nearest to the chosen one.

    Without a map there are none, since each would cost a whole fit.
    """
    others = sorted((score.k for score in choice.scores), key=lambda k: abs(k - choice.k))[1:3]
    if mapped.som is None or not others:
        return ()
    rows = sample(mapped.rows, _MOST_COUNTED // mapped.rows.n_columns + 1, recipe.rng("k"))
    rules = (recipe.divide(mapped, k) for k in sorted(others))
    # Without its map, a rule is counted with no search for each row's unit.
    return tuple(numbered(replace(rule, som=None), rows, False).rule for rule in rules)


def _check_enough(rows: Rows, recipe: Recipe) -> None:
    if not rows.n_rows or not rows.summary.mass.any():
        raise InputError("There are no rows to cluster: all are blank, or have zero weight.")
    if recipe.n_clusters != "auto" and recipe.bounds[0] > rows.n_rows:
        raise InputError(
            f"Cannot make {recipe.bounds[0]:,} clusters of {rows.n_rows:,} rows "
            f"(n_samples={rows.n_rows}). Ask for fewer clusters."
        )


def _sample_weights(plan: Plan, batch: Batch) -> Floats | None:
    return plan.row_weights(batch.table) if batch.weights is None else batch.weights


def encode(plan: Plan, batch: Batch) -> tuple[Floats, Floats | None]:
    """The features and the weights of a batch that is fitted on."""
    return plan.encode(batch.table, n_jobs=batch.n_jobs).values, _sample_weights(plan, batch)


def _encode_weighty(plan: Plan, batch: Batch) -> tuple[Floats, Floats | None]:
    """`encode` without the rows of weight 0."""
    values, weights = encode(plan, batch)
    if weights is None or weights.all():
        return values, weights
    return values[np.flatnonzero(weights)], weights[weights > 0]
