"""The map as something to look at: marks in the plane, each with a cluster, a count and values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.explain.observations import StratifiedSample
from somlens.learn.blanks import filled_by_prototype
from somlens.learn.pca import principal_components
from somlens.learn.som.grid import Grid
from somlens.learn.som.map import u_matrix
from somlens.model.model import Model
from somlens.rows.local import ArrayRows
from somlens.wording import Condition, shortened

# This many principal components tell clusters apart, and a small sample gives their covariance.
COMPONENTS = 16
# A scatter's rows are rounded to this many steps along its longer side, so that it reveals none.
LATTICE = 64
# A category's further planes come last, so that they do not crowd out other columns.
LEADING_LEVELS = 3


@dataclass(frozen=True)
class Plane:
    """A component plane: one column's value at each mark, or the share of one of its levels."""

    column: str
    subject: str
    values: Floats
    is_share: bool


@dataclass(frozen=True)
class Picture:
    """The units of a map, or without a map the occupied points of a scatter."""

    grid: Grid | None
    positions: Floats
    clusters: Ints
    counts: Floats
    planes: tuple[Plane, ...]
    distances: Floats | None = None
    """The U-matrix of a map."""
    is_in_blocks: bool = False
    """Whether each mark stands for a block of a large map's units."""


def map_picture(model: Model, hits: Ints | None = None, order: Sequence[str] = ()) -> Picture:
    """The model's map, with planes in the `order` of their columns, or else heaviest first."""
    som, clusters = model.som, model.unit_clusters
    assert som is not None
    assert clusters is not None
    counts = np.asarray(som.hits if hits is None else hits, float)
    planes = _planes(model, som.codebook, order)
    distances = u_matrix(som, model.space)
    return Picture(som.grid, som.grid.positions, clusters, counts, planes, distances)


def scatter_picture(
    model: Model, sample: StratifiedSample, scores: Floats, order: Sequence[str]
) -> Picture:
    """The first two components of the sample, gathered on a lattice."""
    flat = np.pad(scores, ((0, 0), (0, 1)))[:, :2]
    points = np.rint((flat - flat.min(axis=0)) * LATTICE / (np.ptp(flat, axis=0).max() or 1))
    keys = np.column_stack([sample.clusters, points]).astype(np.int64)
    marks, mark_of = np.unique(keys, axis=0, return_inverse=True)
    kept = np.bincount(sample.clusters, minlength=model.n_clusters)
    counts = np.bincount(mark_of, sample.sizes[sample.clusters] / kept[sample.clusters]).astype(
        float
    )
    sums = np.zeros((len(marks), sample.features.shape[1]))
    np.add.at(sums, mark_of, _filled(model, sample))
    means = sums / np.bincount(mark_of)[:, None]
    # Nothing smooths a scatter, so a few extreme rows would take most of a colour scale.
    low, high = np.quantile(means, (0.03, 0.97), axis=0)
    planes = _planes(model, np.where(low < high, means.clip(low, high), means), order)
    return Picture(None, marks[:, 1:].astype(float), marks[:, 0], counts, planes)


def component_scores(model: Model, sample: StratifiedSample) -> Floats:
    """The sample's leading principal components, in the space where distances are measured."""
    filled = _filled(model, sample)
    count = min(COMPONENTS, *filled.shape)
    _, axes = principal_components(ArrayRows(filled, sample.weights), model.space, count)
    return np.asarray(filled * model.space.scales(filled.shape[1]) @ axes.T)


def _filled(model: Model, sample: StratifiedSample) -> Floats:
    centres = model.centres.astype(sample.features.dtype)
    return filled_by_prototype(sample.features, centres, sample.clusters)


def _planes(model: Model, scaled: Floats, order: Sequence[str]) -> tuple[Plane, ...]:
    """A plane for each feature of the (marks, features) `scaled`. Levels that vary most lead."""
    if not order:
        shares = model.plan.shares(model.feature_weights)
        order = sorted(shares, key=lambda name: -shares[name])
    decoded = np.asarray(model.plan.decode(scaled), float)
    by_column: dict[str, list[Plane]] = {name: [] for name in order}
    for feature, own, values in zip(model.plan.features, scaled.T, decoded.T, strict=True):
        name, level = feature.column, feature.level
        if level is None:
            plane = Plane(name, shortened(name), values, False)
        else:
            plane = Plane(name, str(Condition(name, "=", level)), own.clip(0, 1), True)
        by_column.setdefault(name, []).append(plane)
    for planes in by_column.values():
        planes.sort(key=lambda plane: -float(plane.values.var()) if plane.is_share else 0)
    leading = [plane for planes in by_column.values() for plane in planes[:LEADING_LEVELS]]
    lesser = [plane for planes in by_column.values() for plane in planes[LEADING_LEVELS:]]
    return (*leading, *lesser)
