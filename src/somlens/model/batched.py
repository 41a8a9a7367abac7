"""Running a recipe on a table of any size: one pass plans its columns, and one encodes it."""

import operator
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from somlens.arrays import Floats
from somlens.columns.plan import Plan
from somlens.columns.planning import plan_from
from somlens.columns.survey import Survey, survey
from somlens.columns.typed import row_weights
from somlens.files.batches import Batch, Batches, Whole
from somlens.model import fitting
from somlens.model.fitted import Applied, Model
from somlens.model.glimpse import Glimpse
from somlens.model.methods import weigh
from somlens.model.numbering import Draft
from somlens.model.recipe import Recipe
from somlens.rows.interface import Rows


@dataclass(frozen=True)
class Fitted:
    """A model, and a way to place the rows that it was fitted on."""

    model: Model
    whole: Applied | None = None
    """A table in memory is placed in the course of the fit."""

    def apply(self, batch: Batch) -> Applied:
        if self.whole:
            return self.whole
        applied = self.model.apply(batch.table, n_jobs=batch.n_jobs)
        return replace(applied, weights=_weights(self.model.plan, batch))


def fit_batches(batches: Batches, recipe: Recipe, brief: bool = False) -> Fitted:
    """Fit a table, in whatever batches it comes. `brief` is `fit_model`'s."""
    if isinstance(batches, Whole):
        table, weights, n_jobs = batches.batch
        applied = fitting.fit_model(table, recipe, weights, n_jobs, brief)
        return Fitted(applied.model, applied)
    plan, glimpse = _plan(batches, recipe)
    return _fit(batches, plan, glimpse, lambda rows: fitting.draft(rows, plan, recipe))


def recut_batches(batches: Batches, model: Model, n_clusters: int | Literal["auto"]) -> Fitted:
    """Cluster a table again on the model's columns, weights and map."""
    if isinstance(batches, Whole):
        table, weights, n_jobs = batches.batch
        applied = fitting.recut(model, table, n_clusters, weights, n_jobs)
        return Fitted(applied.model, applied)
    glimpse = batches.reduce(lambda batch: Glimpse.of(batch.table), Glimpse.merge, "Reading")
    return _fit(batches, model.plan, glimpse, lambda rows: fitting.redraft(rows, model, n_clusters))


def weighted_plan(batches: Batches, recipe: Recipe) -> tuple[Plan, Floats | None, int]:
    """The plan and feature weights (if any column is usable) that a fit would use, and its rows."""
    plan, glimpse = _plan(batches, recipe)
    if not plan.fitted:
        return plan, None, glimpse.n_rows
    with batches.rows(partial(_encode_with_weight, plan)) as rows:
        plan = plan.with_variances(rows.summary.variance)
        return plan, weigh(rows, plan, recipe), glimpse.n_rows


def _plan(batches: Batches, recipe: Recipe) -> tuple[Plan, Glimpse]:
    whole = isinstance(batches, Whole)

    def look(batch: Batch) -> tuple[Survey, Glimpse]:
        found = survey(batch.table, recipe.columns, batch.weights, whole=whole, n_jobs=batch.n_jobs)
        return found, Glimpse.of(batch.table)

    found, glimpse = batches.reduce(
        look, lambda a, b: (a[0].merge(b[0]), a[1].merge(b[1])), "Planning the columns"
    )
    return plan_from(found, fitting.scaling_of(recipe)), glimpse


def _fit(batches: Batches, plan: Plan, glimpse: Glimpse, learn: Callable[[Rows], Draft]) -> Fitted:
    with ExitStack() as stack:
        rows = counting = stack.enter_context(batches.rows(partial(_encode, plan)))
        if rows.weighted and not rows.reduce(lambda b: b.kernel_weights.all(), operator.and_):
            counting = stack.enter_context(batches.rows(partial(_encode_with_weight, plan)))
        model = learn(counting).numbered(rows)[0]
    return Fitted(replace(model, baseline=glimpse.baseline(model.plan, model.sizes)))


def _weights(plan: Plan, batch: Batch) -> Floats | None:
    return row_weights(plan, batch.table) if batch.weights is None else batch.weights


def _encode(plan: Plan, batch: Batch) -> tuple[Floats, Floats | None]:
    return plan.encode(batch.table, n_jobs=batch.n_jobs).values, _weights(plan, batch)


def _encode_with_weight(plan: Plan, batch: Batch) -> tuple[Floats, Floats | None]:
    """Rows of weight 0 would still count towards the size of the map, and take up samples."""
    values, weights = _encode(plan, batch)
    if weights is None or weights.all():
        return values, weights
    return values[np.flatnonzero(weights)], weights[weights > 0]
