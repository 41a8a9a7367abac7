"""The paper's experiment on any labelled table: every method, several runs, the same scores."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.columns.levels import truth_labels
from somlens.columns.plan import Plan
from somlens.errors import InputError
from somlens.files.batches import Batch, Whole
from somlens.files.table import Table
from somlens.learn.agreement import confusion
from somlens.learn.cohesion import Linkage, between_distance, within_distance
from somlens.learn.som.settings import SOMSettings
from somlens.model.fitting import fit_rows, plan_of
from somlens.model.recipe import Recipe
from somlens.progress import track, watched_by
from somlens.rows.local import ArrayRows

# A column with more values is more likely an identifier or a measurement than classes.
MOST_CLASSES = 200
# Pairwise distances use this many rows. The sampling error averages out over the runs.
DISTANCE_SAMPLE = 2_000


class Entrant(NamedTuple):
    method: str
    weighting: str
    relative: str | None = None
    """The key in `RELATIVES` of what is changed in the method."""


RELATIVES: dict[str | None, dict[str, Any]] = {
    "ward": {"clusterer": "ward"},
    "pam": {"clusterer": "pam"},
    "grow": {"som": SOMSettings(shape="grow")},
    "shrinkage": {"som": SOMSettings(shrinkage=2)},
}
"""The methods that the paper names beside its own, as changes to a recipe."""

PAPERS_ENTRANTS = tuple(Entrant("chen2017", weighting) for weighting in ("equal", "standard", "cv"))
"""The paper's procedure with Euclidean, standardised Euclidean and CV distance."""

ENTRANTS = (
    *PAPERS_ENTRANTS,
    Entrant("two-stage", "cv"),
    *(Entrant(method, "auto") for method in ("two-stage", "kmeans", "refined")),
    *(Entrant("two-stage", "auto", relative) for relative in RELATIVES),
)


@dataclass(frozen=True)
class MeanAndSd:
    """A score's mean and standard deviation over the runs."""

    mean: float
    sd: float


@dataclass(frozen=True)
class Standing:
    """One entrant's scores, or the `problem` that kept it from running."""

    method: str
    weighting: str
    relative: str | None
    accuracy: MeanAndSd | None = None
    ari: MeanAndSd | None = None
    within: MeanAndSd | None = None
    between: MeanAndSd | None = None
    dead_units: MeanAndSd | None = None
    """The share of the map's units that win no row; None without a map."""
    problem: str | None = None


@dataclass(frozen=True)
class Comparison:
    """Every entrant's scores. All distances are on the columns scaled to [0, 1], unweighted."""

    truth: str
    n_rows: int
    n_clusters: int
    columns_used: tuple[str, ...]
    runs: int
    linkage: Linkage
    methods: tuple[Standing, ...]
    relatives: tuple[Standing, ...]

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


def compare_methods(
    table: Table,
    recipe: Recipe,
    runs: int,
    linkage: Linkage = "centroid",
    entrants: Sequence[Entrant] = ENTRANTS,
) -> Comparison:
    """The scores of `runs` fits of each entrant, with seeds rising from the recipe's.

    The recipe must name a truth column. An automatic k means the number of its classes.
    """
    prepared = {"chen2017": _prepare(table, replace(recipe, method="chen2017"))}
    plan, common = prepared["chen2017"]
    assert plan.truth is not None
    truth, n_classes = _classes(table, plan.truth)
    k = _cluster_count(recipe, plan.truth, n_classes)
    scores: dict[Entrant, list[list[float]]] = {entrant: [] for entrant in entrants}
    problems: dict[Entrant, InputError] = {}
    for entrant, run in track(product(entrants, range(runs)), "Comparing", len(entrants) * runs):
        changes: dict[str, Any] = {"method": entrant.method, "weighting": entrant.weighting}
        changes |= RELATIVES.get(entrant.relative, {})
        settings = replace(recipe, n_clusters=k, seed=recipe.seed + run, **changes)
        if entrant.method not in prepared:
            prepared[entrant.method] = _prepare(table, settings)
        try:
            labels, dead = _fit(*prepared[entrant.method], settings)
        except InputError as error:  # For one, CV weights are undefined where a mean is zero.
            problems[entrant] = error
        else:
            found = _scores(truth, common.values, labels, linkage, settings.seed)
            scores[entrant].append(found + dead)
    if len(problems) == len(entrants):
        raise problems[entrants[0]]
    standings = [_standing(one, scores[one], problems.get(one)) for one in entrants]
    methods = tuple(one for one in standings if not one.relative)
    relatives = tuple(one for one in standings if one.relative)
    columns = tuple(column.name for column in plan.fitted)
    return Comparison(plan.truth, table.n_rows, k, columns, runs, linkage, methods, relatives)


def _prepare(table: Table, recipe: Recipe) -> tuple[Plan, ArrayRows]:
    plan = plan_of(Whole(Batch(table)), recipe)[0]
    return plan, ArrayRows(plan.encode(table).values)


def _classes(table: Table, name: str) -> tuple[Floats, int]:
    """Each row's class as a number, NaN if unknown, and how many classes there are."""
    codes, names = truth_labels(table, name)
    return np.where(codes >= 0, codes, np.nan), len(names)


def _cluster_count(recipe: Recipe, truth: str, n_classes: int) -> int:
    if n_classes < 2:
        raise InputError(f"Column {truth!r} has fewer than two classes. Give another as --truth.")
    if recipe.n_clusters == 1:
        raise InputError("One cluster leaves nothing to compare. Give -k 2 or more.")
    if isinstance(recipe.n_clusters, int):
        return recipe.n_clusters
    if n_classes > MOST_CLASSES:
        raise InputError(
            f"Column {truth!r} has {n_classes:,} different values. "
            "If they really are classes, say how many clusters to make with -k."
        )
    return n_classes


def _fit(plan: Plan, rows: ArrayRows, recipe: Recipe) -> tuple[Ints, list[float]]:
    """The rows' clusters and, if there is a map, the share of its units that are dead."""
    with watched_by(None):
        model, placement, _ = fit_rows(plan, recipe, rows)
    assert placement is not None
    return placement.cluster, [] if model.som is None else [float(np.mean(model.som.hits == 0))]


def _scores(
    truth: Floats, values: Floats, labels: Ints, linkage: Linkage, seed: int
) -> list[float]:
    agreement, rng = confusion(truth, labels), np.random.default_rng(seed)
    within = within_distance(values, labels, DISTANCE_SAMPLE, rng)
    between = between_distance(values, labels, linkage, DISTANCE_SAMPLE, rng)
    return [agreement.accuracy, agreement.ari, within, between]


def _standing(entrant: Entrant, runs: list[list[float]], problem: InputError | None) -> Standing:
    if problem:
        return Standing(*entrant, problem=str(problem))
    scores = [MeanAndSd(float(score.mean()), float(score.std())) for score in np.array(runs).T]
    return Standing(*entrant, *scores)  # type: ignore[arg-type]
