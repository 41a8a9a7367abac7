"""The map as something to look at: marks in the plane, each with a cluster, a count and values."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.explain.bins import Binned, OrderedBins
from somlens.explain.observations import Observations, StratifiedSample
from somlens.learn.blanks import filled_by_prototype
from somlens.learn.pca import principal_components
from somlens.learn.som.batch import smooth
from somlens.learn.som.grid import Grid
from somlens.learn.som.map import u_matrix
from somlens.model.model import Model
from somlens.rows.local import ArrayRows
from somlens.wording import Condition

# This many principal components tell clusters apart, and a small sample gives their covariance.
COMPONENTS = 16
# A scatter's rows are rounded to this many steps along its longer side, so that it reveals none.
LATTICE = 64
# A category's further planes come last, so that they do not crowd out other columns.
LEADING_LEVELS = 3
# A described column is averaged over units about this near, as the map's training does at its end.
SIGMA = 1.0
# Each unit also counts this many rows of everyone's mean, so that none shows a lone row's value.
PRIOR_ROWS = 0.5
# Its colours span at least this many standard deviations, so that mere noise stays pale.
LEAST_RANGE = 1.5


@dataclass(frozen=True)
class Plane:
    """A component plane: one column's value at each mark, or the share of one of its levels."""

    column: str
    subject: str
    values: Floats
    is_share: bool
    least_range: float = 0.0
    """The narrowest range that its colours may stand for."""

    @property
    def limits(self) -> tuple[float, float]:
        """The values at the ends of its colour scale."""
        low, high = float(self.values.min()), float(self.values.max())
        wider = min(low + self.least_range, 1 if self.is_share else sys.float_info.max)
        return low, max(high, wider)


@dataclass(frozen=True)
class Picture:
    """The units of a map, or without a map the occupied points of a scatter."""

    grid: Grid | None
    positions: Floats
    clusters: Ints
    """The cluster that leads each mark."""
    counts: Floats
    planes: tuple[Plane, ...]
    distances: Floats | None = None
    """The U-matrix of a map."""
    is_in_blocks: bool = False
    """Whether each mark stands for a block of a large map's units."""
    parts: Ints | None = None
    """Lines of a mark, a cluster and its rows there; None if all count as the leader's."""

    @property
    def rows_by_cluster(self) -> Ints:
        """Lines of a mark, a cluster and its rows there, in that order, for all that have rows."""
        if self.parts is not None:
            return self.parts.reshape(-1, 3)
        marks = np.flatnonzero(self.counts)
        counts = np.maximum(np.rint(self.counts[marks]), 1)
        return np.column_stack([marks, self.clusters[marks], counts]).astype(np.int64)

    def divided(self, hits: Counter[tuple[int, int]]) -> "Picture":
        """The picture with these rows by mark and cluster. A mark goes to its largest cluster."""
        parts = np.array(sorted((*key, n) for key, n in hits.items() if min(key) >= 0), np.int64)
        marks, owners, counts = parts.reshape(-1, 3).T
        # A mark's largest part is written last. In a tie, the cluster that it had keeps it.
        order = np.lexsort((owners == self.clusters[marks], counts))
        clusters = self.clusters.copy()
        clusters[marks[order]] = owners[order]
        totals = np.bincount(marks, counts, len(clusters)).astype(float)
        return replace(self, clusters=clusters, counts=totals, parts=parts)


def picture_of(
    model: Model,
    observed: Observations,
    scores: Floats,
    order: Sequence[str],
    described: Sequence[Binned],
) -> tuple[Picture, Ints]:
    """The map or the scatter of a table, and the mark of each row of its sample, or -1.

    `scores` are the small sample's components. The described columns' planes come first.
    """
    sample = observed.sample
    if model.som is None:
        small, marks = observed.small_sample, np.full(len(sample.keys), -1)
        picture, marks[np.isin(sample.keys, small.keys)] = scatter_picture(
            model, small, scores, order
        )
    else:
        picture, marks = map_picture(model, order).divided(observed.hits), sample.units
    painted = [plane for column in described for plane in described_planes(column, picture, marks)]
    return replace(picture, planes=(*painted, *picture.planes)), marks


def map_picture(model: Model, order: Sequence[str] = ()) -> Picture:
    """The model's map, with a plane for each column in `order`, or else the heaviest first."""
    som, clusters = model.som, model.unit_clusters
    assert som is not None
    assert clusters is not None
    planes, distances = _planes(model, som.codebook, order), u_matrix(som, model.space)
    return Picture(som.grid, som.grid.positions, clusters, som.hits * 1.0, planes, distances)


def scatter_picture(
    model: Model, sample: StratifiedSample, scores: Floats, order: Sequence[str]
) -> tuple[Picture, Ints]:
    """The first two components of the sample, gathered on a lattice, and each row's mark."""
    flat = np.pad(scores, ((0, 0), (0, 1)))[:, :2]
    points = np.rint((flat - flat.min(axis=0)) * LATTICE / (np.ptp(flat, axis=0).max() or 1))
    keys = np.column_stack([sample.clusters, points]).astype(np.int64)
    marks, mark_of = np.unique(keys, axis=0, return_inverse=True)
    counts = np.bincount(mark_of, sample.n_rows_each)
    sums = np.zeros((len(marks), sample.features.shape[1]))
    np.add.at(sums, mark_of, _filled(model, sample))
    means = sums / np.bincount(mark_of)[:, None]
    # Nothing smooths a scatter, so a few extreme rows would take most of a colour scale.
    low, high = np.quantile(means, (0.03, 0.97), axis=0)
    planes = _planes(model, np.where(low < high, means.clip(low, high), means), order)
    return Picture(None, marks[:, 1:] * 1.0, marks[:, 0], counts * 1.0, planes), mark_of


def described_planes(column: Binned, picture: Picture, marks: Ints) -> list[Plane]:
    """The planes of a column that was not fitted: its mean, or its levels' shares, near each mark.

    `marks` has the mark of each row of the column's sample, or -1.
    """
    name, known = column.name, (column.codes >= 0) & (marks >= 0)
    if not (column.points and known.any()):
        return []
    weights = column.sample.weights[known] / column.sample.weights[known].mean()

    def plane(subject: str, values: Floats, is_share: bool) -> Plane:
        # Dividing by the largest value keeps the sums finite.
        factor, n_marks = np.abs(values[known]).max() or 1, len(picture.counts)
        amounts = weights * (values[known] / factor)
        by_mark = [np.bincount(marks[known], own, n_marks) for own in (amounts, weights)]
        sums: Floats = np.column_stack(by_mark).astype(float)
        if picture.grid:
            sums = smooth(sums, picture.grid, "gaussian", SIGMA)
        means = (sums[:, 0] + PRIOR_ROWS * amounts.mean()) / (sums[:, 1] + PRIOR_ROWS)
        spread = float(f"{np.std(values[known] / factor) * factor:.2g}")
        return Plane(name, subject, means * factor, is_share, LEAST_RANGE * spread)

    if not isinstance(column, OrderedBins):
        levels = range(1 if np.count_nonzero(column.mass.sum(axis=0)) == 2 else len(column.points))
        planes = [
            plane(str(column.condition(at)), column.rows_meeting(at) * 1.0, True) for at in levels
        ]
        return sorted(planes, key=lambda own: -float(own.values.var()))
    if len(column.points) == 1:
        return [plane(str(column.condition(0, negated=True)), (column.codes > 0) * 1.0, True)]
    low, high = column.everyone.p2, column.everyone.p98
    values = column.values.clip(low, high) if low < high else column.values
    return [plane(column.kind.title(name), values, False)]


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
    """The planes of the columns in `order`, from (marks, features). Levels that vary most lead."""
    if not order:
        shares = model.plan.shares(model.feature_weights)
        order = sorted(shares, key=lambda name: -shares[name])
    by_column: dict[str, list[Plane]] = {name: [] for name in order}
    for feature, own in zip(model.plan.features, scaled.T, strict=True):
        name, level = feature.column, feature.level
        if name not in by_column:
            continue
        if level is None:
            kind = model.plan[name].kind
            plane = Plane(name, kind.title(name), kind.decode(own.astype(float)), False)
        else:
            plane = Plane(name, str(Condition(name, "=", level)), own.clip(0, 1), True)
        by_column[name].append(plane)
    for planes in by_column.values():
        planes.sort(key=lambda plane: -float(plane.values.var()) if plane.is_share else 0)
    leading = [plane for planes in by_column.values() for plane in planes[:LEADING_LEVELS]]
    lesser = [plane for planes in by_column.values() for plane in planes[LEADING_LEVELS:]]
    return (*leading, *lesser)
