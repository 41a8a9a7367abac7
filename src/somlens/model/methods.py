"""What sets the four methods apart: their weights, their map, and how they cut it into parts."""

from dataclasses import replace
from math import ceil, sqrt

import numpy as np

from somlens.arrays import Floats
from somlens.columns.plan import Plan
from somlens.learn.kmeans.stages import KMeansSettings, fit_kmeans
from somlens.learn.refined import fit_refined
from somlens.learn.relevance import relevant_weights
from somlens.learn.som.map import Map
from somlens.learn.som.settings import SOMSettings, automatic_units
from somlens.learn.som.training import fit_som_with_tally
from somlens.model.recipe import Recipe
from somlens.model.rule import ByCentre, ByUnit, Partition, Rule
from somlens.rows import passes
from somlens.rows.interface import Rows
from somlens.rows.local import ArrayRows
from somlens.rows.passes import Tally
from somlens.rows.search import Search, Space

STARTS = 10  # of k-means, as in the paper
UNITS_PER_CLUSTER = 4  # an automatic map grows to this, so that enough of its units hold rows

# The paper gives no step count or starting range: these are ours.
_PAPERS_MAP = SOMSettings(
    topology="rectangular", algorithm="online", init="small", schedule="chen2017", n_steps=10_000
)


def own_map_settings(method: str) -> SOMSettings:
    """The map that a method trains unless it is given another."""
    return _PAPERS_MAP if method == "chen2017" else SOMSettings()


def weigh(rows: Rows, plan: Plan, recipe: Recipe) -> Floats:
    """The feature weights that the recipe asks for."""
    if recipe.weighting != "auto":
        return plan.weights(recipe.weighting)
    if recipe.method == "chen2017":
        return plan.weights("cv")
    return relevant_weights(rows, plan.weights("auto"), plan.feature_columns, recipe.rng("weights"))


def train_map(rows: Rows, space: Space, recipe: Recipe) -> tuple[Map, Tally]:
    """The method's map of the rows, and their sums by unit."""
    settings = recipe.som or own_map_settings(recipe.method)
    if settings.shape == "auto" and isinstance(settings.init, str):
        usual = automatic_units(rows.n_rows)
        needed = 0 if recipe.n_clusters == "auto" else UNITS_PER_CLUSTER * recipe.n_clusters
        if recipe.method == "chen2017" or needed > usual:
            side = max(round(sqrt(usual)), ceil(sqrt(needed)))
            side += side % 2 if settings.toroidal else 0  # hexagons wrap only in pairs of rows
            settings = replace(settings, shape=(side, side))
    return fit_som_with_tally(rows, space, settings, recipe.rng("map"))


def cut(
    rows: Rows, space: Space, som: Map | None, recipe: Recipe, k: int, tally: Tally | None
) -> Rule:
    """Divide the rows into at most `k` parts, which are not yet numbered by size.

    `tally` saves a pass, where the rows have already been summed by unit.
    """
    rng = recipe.rng("clusters")
    partition: Partition
    if som is None:
        partition = ByCentre(_kmeans(rows, space, k, rng))
    elif recipe.method == "refined":
        partition = fit_refined(rows, space, som, k, rng)
        k = partition.n_clusters
    else:
        tally = tally or passes.tally(rows, Search(som.codebook, space))
        partition = _cut_units(tally, space, som, recipe.method, k, rng)
        k = int(partition.parts.max()) + 1
    return Rule(space, som, partition, np.arange(k))


def _cut_units(
    tally: Tally, space: Space, som: Map, method: str, k: int, rng: np.random.Generator
) -> ByUnit:
    """K-means on the occupied units, each weighing as much as its rows.

    The paper clusters the rows' positions on the map; the two-stage method, the units' means.
    """
    points = tally.means(otherwise=som.codebook)
    if method == "chen2017":
        points, space = som.grid.positions, Space()
    occupied = tally.mass > 0
    units = ArrayRows(points[occupied], tally.mass[occupied])
    centres = _kmeans(units, space, min(k, units.n_rows), rng)
    used = np.unique(Search(centres, space).nearest(points[occupied]))
    return ByUnit(Search(centres[used], space).nearest(points))


def _kmeans(rows: Rows, space: Space, k: int, rng: np.random.Generator) -> Floats:
    return fit_kmeans(rows, space, KMeansSettings(n_clusters=k, n_init=STARTS), rng).centres
