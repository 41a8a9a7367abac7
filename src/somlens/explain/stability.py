"""How far the clusters can be trusted: do they stand apart, and do refits find them again?"""

from dataclasses import dataclass, replace

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.errors import InputError
from somlens.explain.sample import Sample, weigh
from somlens.learn.agreement import Confusion
from somlens.model.fitting import fit_rows
from somlens.model.model import Model
from somlens.progress import track
from somlens.rows.local import ArrayRows

REFITS = 5
MOST_UNITS, MOST_STEPS = 1_000, 50_000  # of a refit's map, and of its online training
BORDER = 0.25  # of the way from the border to a centre; a split Gaussian has 16% of its rows there


@dataclass(frozen=True)
class Stability:
    """The agreement of the model with refits. Each figure is 1 for the very same clusters."""

    agreement: float
    """The mean adjusted Rand index of refits on rows drawn with replacement."""
    clusters: tuple[float | None, ...]
    """Each cluster's mean overlap (Jaccard) with its best match in a refit; None if it is empty."""
    equal_weights: float | None
    """The adjusted Rand index of a refit with equal weights; None if the model's own are equal."""
    refits: int
    n_rows: int
    """The rows from which each refit drew."""


def stability_of(model: Model, sample: Sample) -> Stability | None:
    """Refit on resamples. None for a single cluster, or when too few rows are left to refit on."""
    if model.n_clusters == 1:
        return None
    model = _with_bounded_map(model)
    rng = np.random.default_rng(model.recipe.seed)
    n_rows = len(sample.clusters)
    tables = []
    for _ in track(range(REFITS), "Checking stability", REFITS):
        draws = np.bincount(rng.integers(n_rows, size=n_rows), minlength=n_rows)
        if (table := _overlaps(model, sample, draws, int(rng.integers(2**31)))) is not None:
            tables.append(table)
    if not tables:
        return None
    jaccard = np.mean([_jaccard(table) for table in tables], axis=0).tolist()
    return Stability(
        agreement=float(np.mean([_ari(table) for table in tables])),
        clusters=tuple(j if size else None for j, size in zip(jaccard, sample.mass, strict=True)),
        equal_weights=_with_equal_weights(model, sample),
        refits=len(tables),
        n_rows=n_rows,
    )


def _with_bounded_map(model: Model) -> Model:
    """Refits have few rows, which a huge map or a long training given for the table would waste."""
    settings = model.recipe.som
    if settings is None or model.som is None:
        return model
    if model.som.grid.n_units > MOST_UNITS:
        init = settings.init if isinstance(settings.init, str) else "pca"
        settings = replace(settings, shape="auto", init=init, sigma="auto")
    settings = replace(settings, n_steps=settings.n_steps and min(settings.n_steps, MOST_STEPS))
    return replace(model, recipe=replace(model.recipe, som=settings))


def _with_equal_weights(model: Model, sample: Sample) -> float | None:
    own, equal = model.feature_weights, model.plan.weights("equal")
    if np.allclose(own / own.sum(), equal / equal.sum()):
        return None
    table = _overlaps(model, sample, np.ones_like(sample.clusters), model.recipe.seed, equal)
    return None if table is None else _ari(table)


def _overlaps(
    model: Model, sample: Sample, draws: Ints, seed: int, feature_weights: Floats | None = None
) -> Floats | None:
    """Refit on the drawn rows, and count the whole sample by old cluster and by new."""
    weights = sample.weights * len(draws) / sample.weights.sum()
    rows = ArrayRows(sample.features[draws > 0], (weights * draws)[draws > 0])
    try:
        recipe = replace(model.recipe, n_clusters=model.n_clusters, seed=seed)
        refitted = fit_rows(model.plan, recipe, rows, feature_weights=feature_weights).model
        clusters = refitted.rule.clusters(sample.features)
    except InputError:  # the draw holds fewer distinct rows than clusters
        return None
    k = model.n_clusters
    cells = sample.clusters * (k + 1) + clusters + 1
    return weigh(cells, weights, k * (k + 1)).reshape(k, k + 1)


def _ari(table: Floats) -> float:
    counts = np.rint(table * 1e6).astype(np.int64)  # the index counts pairs of whole rows
    return Confusion((), (), counts[:, 1:], unplaced=counts[:, 0]).ari


def _jaccard(table: Floats) -> Floats:
    either = table.sum(axis=1, keepdims=True) + table.sum(axis=0) - table
    return np.asarray((table / np.where(either > 0, either, 1))[:, 1:].max(axis=1))


def border_share(scores: Floats, sample: Sample) -> float:
    """The share of rows near or across a border between clusters, given their principal components.

    Distances are whitened by the spread within clusters, so that long clusters lying side by
    side count as apart.
    """
    present = np.flatnonzero(sample.mass)
    if len(present) < 2:
        return 0.0
    groups = [sample.members[cluster] for cluster in present]
    centres = np.array([np.average(scores[g], axis=0, weights=sample.weights[g]) for g in groups])
    own = np.searchsorted(present, sample.clusters)
    offsets = scores - centres[own]
    within = (offsets.T * sample.weights) @ offsets / sample.weights.sum()
    within += np.eye(len(within)) * (0.05 * np.trace(within) / len(within) + 1e-12)
    pulled = np.linalg.solve(within, centres.T).T
    gram = centres @ pulled.T
    apart = (gram.diagonal() + gram.diagonal()[:, None] - 2 * gram)[own]
    along = offsets @ pulled.T
    toward = along - along[np.arange(len(own)), own, None]  # a border is at half of `apart`
    near = (toward > apart / 2 * (1 - BORDER)).any(axis=1)
    return float(np.average(near, weights=sample.weights))
