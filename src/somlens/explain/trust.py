"""How far the clusters can be trusted.

Do refits find them again, is their number right, is the map faithful, and do
they match known classes?
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.columns.levels import in_natural_order
from somlens.columns.weights import weights_for
from somlens.errors import InputError
from somlens.explain.observations import Observations, StratifiedSample
from somlens.learn.agreement import Confusion, adjusted_rand, crosstab
from somlens.learn.choosing import KChoice, choose_k
from somlens.learn.refined import Sketch
from somlens.learn.som.map import quantization_error, topographic_error
from somlens.learn.som.settings import SOMSettings
from somlens.model.editing.edits import edited_alike
from somlens.model.fitting import fit_rows
from somlens.model.model import Model
from somlens.model.recipe import Recipe
from somlens.model.rule import Rule
from somlens.progress import track
from somlens.rows.local import ArrayRows

# Each refit costs as much as a small fit, so two will do if both agree by this adjusted Rand index.
FEWEST_REFITS, REFITS, SURE = 2, 5, 0.9
# They must do, too, where the sample's cells times the clusters are more than this.
MOST_WORK = 1_000_000
# Refits of more features keep the model's weights, since finding them is most of such a fit. They
# also keep its method, whose few components are then far quicker than k-means on every feature.
MOST_FEATURES = 1_000
# A refit has few rows, so a larger map or a longer online training would be wasted on it.
MOST_UNITS, MOST_STEPS = 1_000, 50_000


@dataclass(frozen=True)
class Stability:
    """The agreement of the model with refits. Each figure is 1 for the very same clusters."""

    agreement: float
    """The mean adjusted Rand index of refits on rows drawn with replacement."""
    clusters: tuple[float | None, ...]
    """Each cluster's mean Jaccard index with its best match in a refit; None if it is empty."""
    equal_weights: float | None
    """The adjusted Rand index of a refit with equal weights; None if the model's own are equal."""
    refits: int
    n_rows: int
    """The rows from which each refit drew."""


@dataclass(frozen=True)
class MapQuality:
    shape: tuple[int, ...]
    topology: str
    quantization_error: float
    topographic_error: float
    empty_units: float
    """The share of units that no row falls in."""


@dataclass(frozen=True)
class ScoredConfusion:
    """The rows of each known class in each cluster, and how well the two agree."""

    classes: tuple[str, ...]
    counts: tuple[tuple[int, ...], ...]
    accuracy: float
    ari: float


def stability_of(model: Model, sample: StratifiedSample) -> Stability | None:
    """The agreement with bootstrap refits; None for one cluster, or with too few rows to refit."""
    if model.n_clusters == 1:
        return None
    model = _with_bounded_map(model)
    rng = np.random.default_rng(model.recipe.seed)
    n_rows = len(sample.clusters)
    weights = model.feature_weights if len(model.plan.features) > MOST_FEATURES else None
    tables = []
    most = REFITS if sample.features.size * model.n_clusters <= MOST_WORK else FEWEST_REFITS
    for _ in track(range(most), "Checking stability", most):
        draws = np.bincount(rng.integers(n_rows, size=n_rows), minlength=n_rows)
        seed = int(rng.integers(2**31))
        if (table := _against_refit(model, sample, draws, seed, weights)) is not None:
            tables.append(table)
        if len(tables) == FEWEST_REFITS and min(map(adjusted_rand, tables)) >= SURE:
            break
    if not tables:
        return None
    jaccard = np.mean([best_jaccard(table) for table in tables], axis=0).tolist()
    return Stability(
        agreement=float(np.mean([adjusted_rand(table) for table in tables])),
        clusters=tuple(j if mass else None for j, mass in zip(jaccard, sample.mass, strict=True)),
        equal_weights=_against_equal_weights(model, sample),
        refits=len(tables),
        n_rows=n_rows,
    )


def sketch_of(model: Model, observed: Observations) -> Sketch:
    """The small sample in the model's space, for the checks that need its projection or its graph.

    If that sample is the whole table, this is the sketch that a fit makes, and may have kept.
    """
    sample = observed.small_sample
    is_whole = len(sample.keys) == observed.n_rows and (sample.weights == 1).all()
    if is_whole and Sketch.serves(model.n_clusters):
        rows, rng = ArrayRows(sample.features), model.recipe.rng("k")
        return observed.sketch or Sketch(rows, model.space, rng)
    rows, rng = ArrayRows(sample.features, sample.weights), np.random.default_rng(model.recipe.seed)
    return Sketch(rows, model.space, rng, model.n_clusters)


def evidence_for_k(model: Model, sketch: Sketch) -> KChoice:
    """The k that the sketch favours, with a score for each k that was tried."""
    return choose_k(sketch, np.random.default_rng(model.recipe.seed))


def map_quality(model: Model, sample: StratifiedSample, hits: Floats) -> MapQuality | None:
    """The map's errors on the sample; None if the model has no map."""
    if model.som is None:
        return None
    rows, grid = ArrayRows(sample.features, sample.weights), model.som.grid
    return MapQuality(
        tuple(map(int, grid.shape)),
        grid.topology,
        float(quantization_error(rows, model.som, model.space)),
        float(topographic_error(rows, model.som, model.space)),
        float(np.mean(hits == 0)),
    )


def confusion_of(classes: Counter[tuple[str, int]], n_clusters: int) -> ScoredConfusion | None:
    """The table and scores of rows counted by class and cluster; None if no class is known."""
    if not classes:
        return None
    names = tuple(in_natural_order(list({name for name, _ in classes})))
    table = np.array([[classes[name, c] for c in (*range(n_clusters), -1)] for name in names])
    found = Confusion(names, tuple(range(n_clusters)), table[:, :-1], unplaced=table[:, -1])
    counts = tuple(map(tuple, found.counts.tolist()))
    return ScoredConfusion(names, counts, found.accuracy, found.ari)


def in_kind(recipe: Recipe, rule: Rule) -> Recipe:
    """The recipe for a lesser check of `rule`. Where the rows chose k-means, it is just that."""
    is_kmeans = rule.basis is not None and rule.basis.kind == "kmeans"
    is_narrow = rule.places.shape[1] <= MOST_FEATURES
    return replace(recipe, method="kmeans", som=None) if is_kmeans and is_narrow else recipe


def _with_bounded_map(model: Model) -> Model:
    settings = model.recipe.map_settings
    if settings is None or model.som is None:
        return model
    if model.rule.mixture:
        # Gaussians are fitted to the rows and only drawn on the map, so the least map will do.
        settings = SOMSettings(shape=(1, 2), n_epochs=1)
    elif model.som.grid.n_units > MOST_UNITS:
        init = settings.init if isinstance(settings.init, str) else "pca"
        settings = replace(settings, shape="auto", init=init, sigma="auto")
    settings = replace(settings, n_steps=settings.n_steps and min(settings.n_steps, MOST_STEPS))
    return replace(model, recipe=replace(model.recipe, som=settings))


def _against_equal_weights(model: Model, sample: StratifiedSample) -> float | None:
    own, equal = model.feature_weights, weights_for(model.plan, "equal")
    if np.allclose(own / own.sum(), equal / equal.sum()):
        return None
    model = replace(model, recipe=in_kind(model.recipe, model.rule))
    table = _against_refit(model, sample, np.ones_like(sample.clusters), model.recipe.seed, equal)
    return None if table is None else adjusted_rand(table)


def _against_refit(
    model: Model,
    sample: StratifiedSample,
    draws: Ints,
    seed: int,
    feature_weights: Floats | None = None,
) -> Floats | None:
    """The sample's `crosstab` of old clusters by new, after a refit on each row `draws` times.

    The refit gets the model's edits too, since no fit finds those by itself. None if the draw
    holds fewer distinct rows than there are clusters.
    """
    weights = sample.weights * len(draws) / sample.weights.sum()
    rows = ArrayRows(sample.features[draws > 0], (weights * draws)[draws > 0])
    origins = model.part_origins[model.sizes[model.rule.part_clusters] > 0]
    recipe = replace(model.recipe, n_clusters=len(np.unique(origins)), seed=seed)
    try:
        refitted = fit_rows(model.plan, recipe, rows, feature_weights=feature_weights).model
    except InputError:
        return None
    clusters = edited_alike(model, refitted, rows, ArrayRows(sample.features, weights))
    shape = model.n_clusters, max(model.n_clusters, int(clusters.max()) + 1)
    return crosstab(sample.clusters, clusters, shape, weights)


def best_jaccard(table: Floats) -> Floats:
    """For each old cluster of a `crosstab`, its highest Jaccard index with a new one."""
    either = table.sum(axis=1, keepdims=True) + table.sum(axis=0) - table
    return np.asarray((table / np.where(either > 0, either, 1))[:-1, :-1].max(axis=1))
