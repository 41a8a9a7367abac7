"""What kind of thing the clusters are: separate groups, overlapping ones, or cuts of one cloud.

Any cloud can be cut, and a long one is cut alike by every refit. So clusters count as groups only
if the rows show something that no single cloud would: a gap, a valley, tight clusters, or a
need for a mixture whose borders are thin.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.explain.observations import StratifiedSample
from somlens.learn.agreement import crosstab
from somlens.learn.blanks import filled_by_mean
from somlens.learn.choosing import gap_statistics
from somlens.learn.density import Graph
from somlens.learn.em import Fitter
from somlens.learn.histograms import valley_scores
from somlens.learn.projection import Projection
from somlens.learn.refined import Sketch
from somlens.model.model import Model
from somlens.rows.local import ArrayRows
from somlens.rows.quantiles import by_columns
from somlens.rows.search import Space

# A row is near a border within this share of the way from the border to its own centre.
# One Gaussian cut in two has 16% of its rows there.
BORDER = 0.25
# Groups are separate with no more than this share of the rows near a border. Two normal clusters
# have 1% there when they are 6 standard deviations apart, and 7% at 4.
APART = 0.03
# Borders run along gaps if they cost less than this share of the modularity that the split gains.
# Those in one cloud cost more than the second share, where each cluster has so many rows.
GAP, THIN, AMPLE_ROWS = 0.03, 0.2, 75
# In standard errors, the valleys that chance leaves between the parts of one cloud stay under this.
VALLEY = 5.0
# Halves of one group have this many times more rows around their border than around their centres.
# An even cut through a Gaussian gives 1.35.
CROWDED = 1.1
# By the gap statistic, the parts of one cloud are not this much tighter than evenly spread rows.
TIGHT = 0.3
# A mixture is needed if it adds this much to the log likelihood for each row, and for each of its
# parameters. Akaike's criterion asks for 1, which the best split of one cloud can just reach.
GAIN_PER_ROW, GAIN_PER_PARAMETER = 0.03, 1.25
# Borders are sought on this many principal components, and a mixture on the second number.
BORDER_COMPONENTS, MIXTURE_COMPONENTS = 10, 3
# Adding this share of the mean variance keeps a flat direction from counting for everything.
RIDGE = 0.05
# A column tells the clusters if it gives this share of the rows theirs. It plays no part in them if
# they explain less than the second share of its variance, beyond chance.
TELLS, NO_PART = 0.95, 0.05


@dataclass(frozen=True)
class Separation:
    kind: Literal["separate", "overlapping", "cloud", "column"]
    """With "column", the clusters are just the levels of one category or flag."""
    near_border: float
    """The share of the rows that are near or across a straight border between two clusters."""
    column: str | None
    """The column in which the clusters differ, if there are several and only one does."""
    halves: tuple[int, int] | None = None
    """Two clusters that are one group cut in two, where other borders are real."""


def separation_of(model: Model, sample: StratifiedSample, sketch: Sketch) -> Separation:
    """The kind of the clusters that the model gives the sample, whose `sketch` is given."""
    rng, projection = np.random.default_rng(model.recipe.seed), sketch.projection
    present, labels = np.unique(model.rule.clusters(projection.features), return_inverse=True)
    if not labels.any():
        return Separation("cloud", 0.0, None)
    graph, weights = sketch.graph, projection.weights
    borders = _Borders(projection.points, labels, weights)
    near = (
        weights[rows][borders.progress(own).max(axis=1) > (1 - BORDER) / 2].sum()
        for own, rows in enumerate(borders.members)
    )
    near_border = float(sum(near) / weights.sum())
    name = _only_column(model, sample)
    if name and not model.plan[name].kind.is_amount:
        return Separation("column", near_border, name)
    # On a line, or around a few rows, chance can all but empty a border.
    is_ample = len(projection.variances) > 1 and np.bincount(labels).min() >= AMPLE_ROWS
    # Thin shapes that wind close together part only on the fine graph.
    if _costs_under(GAP, graph, labels) or (is_ample and _costs_under(GAP, graph.finer(), labels)):
        return Separation("separate", near_border, name)
    error = np.array([projection.inertia(labels)])
    kind: Literal["separate", "overlapping"] = "separate" if near_border <= APART else "overlapping"
    if is_ample and _costs_under(THIN, graph, labels):
        return Separation(kind, near_border, name)
    # The graph's rows are moved within their rounding, so the steps of a count are no valleys.
    lines = _Borders(graph.points, labels, weights).lines()
    if not (
        gap_statistics(projection, np.array([len(present)]), error)[0] > TIGHT
        or any(valley_scores(line.places, line.weights)[0] > VALLEY for line in lines)
        or _needs_mixture(projection, model.space, labels, rng)
    ):
        return Separation("cloud", near_border, name)
    # Straight borders say nothing of clusters that follow the density.
    is_straight = not model.rule.basis or model.rule.basis.kind != "density"
    if len(present) > 2 and is_straight and (pair := _halves(borders.lines())):
        first, second = sorted(present[list(pair)].tolist())
        return Separation(kind, near_border, name, (first, second))
    return Separation(kind, near_border, name)


class _Line(NamedTuple):
    """The rows of two clusters, on the way from one's centre, 0, to the other's, 1."""

    pair: tuple[int, int]
    places: Floats
    weights: Floats

    def counts(self) -> tuple[float, float]:
        """The rows around the border, and the geometric mean of those around the two centres."""
        first, border, second = self.weights @ (abs(self.places - [0, 0.5, 1]) < 0.25)
        return float(border), float(np.sqrt(first * second))


def _halves(lines: Iterable[_Line]) -> tuple[int, int] | None:
    """The two clusters whose border is most crowded, if it is more so than their centres."""
    counts = {line.pair: line.counts() for line in lines if len(line.places) >= AMPLE_ROWS}
    excess = {pair: border - CROWDED * centres for pair, (border, centres) in counts.items()}
    return max(excess, key=excess.__getitem__) if max(excess.values(), default=0) > 0 else None


class _Borders:
    """The straight borders between the clusters.

    Distances are Mahalanobis', by the pooled covariance within clusters, so that long clusters
    lying side by side count as apart.
    """

    def __init__(self, points: Floats, labels: Ints, weights: Floats) -> None:
        self.members = np.split(
            np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1]
        )
        points, self._weights = points[:, :BORDER_COMPONENTS], weights
        self._centres = centres = _means(points, labels, weights)
        self._offsets = offsets = points - centres[labels]
        covariance = (offsets.T * weights) @ offsets / weights.sum()
        covariance += np.eye(len(covariance)) * (RIDGE * covariance.diagonal().mean() + 1e-12)
        self._discriminants = np.linalg.solve(covariance, centres.T).T

    def progress(self, own: int, others: slice | list[int] = slice(None)) -> Floats:
        """(rows, others): how far a cluster's rows are from their centre, 0, to each other, 1."""
        ways = self._discriminants[others] - self._discriminants[own]
        squared = np.einsum("kd,kd->k", ways, self._centres[others] - self._centres[own])
        along = self._offsets[self.members[own]] @ ways.T
        return np.asarray(along / np.maximum(squared, np.finfo(float).eps))

    def lines(self) -> Iterator[_Line]:
        """The line from each cluster to the one that its rows come nearest to."""
        for own, rows in enumerate(self.members):
            progress = self.progress(own)
            spreads = np.square(progress).sum(axis=0)
            other = int(np.where(np.arange(len(spreads)) == own, -1, spreads).argmax())
            places = np.vstack([progress[:, [other]], 1 - self.progress(other, [own])])
            yield _Line((own, other), places, self._weights[np.append(rows, self.members[other])])


def _costs_under(share: float, graph: Graph, labels: Ints) -> bool:
    """Whether the crossings cost less than this share of what the split gains in modularity."""
    cut = graph.cut(labels)
    return graph.modularity(cut) > (1 - share) * cut.diversity


def _needs_mixture(
    projection: Projection, space: Space, labels: Ints, rng: np.random.Generator
) -> bool:
    """Whether the borders are thin, and a Gaussian for each cluster fits far better than one.

    Each feature is first made normal by its ranks, so that skew, flatness or steps are no reason.
    A cloud that bends or fans out, as with a ratio of two columns, still needs several Gaussians,
    but it is no thinner between them.
    """
    features, n_rows = projection.features, len(labels)
    normal = np.array([NormalDist().inv_cdf((rank + 0.5) / n_rows) for rank in range(n_rows)])

    def normalised(columns: Floats) -> Floats:
        # Noise far below the features' single precision breaks their ties at random.
        order, out = (
            (columns + 1e-12 * rng.random(columns.shape)).argsort(),
            np.empty(columns.shape),
        )
        np.put_along_axis(out, order, normal * columns.std(axis=1, keepdims=True), axis=1)
        return out

    scores = ArrayRows(by_columns(normalised, features).T, projection.weights)
    space = Space("euclidean", space.feature_weights)
    points = Projection.of(scores, space, BORDER_COMPONENTS).points
    lines = _Borders(points, labels, projection.weights).lines()
    borders, centres = np.sum([line.counts() for line in lines], axis=0)
    if borders >= centres:
        return False
    fitter = Fitter(Projection.of(scores, space, MIXTURE_COMPONENTS))
    several, one = fitter.refined(labels), fitter.refined(0 * labels)
    gain, m = several.likelihood - one.likelihood, one.gaussians.means.size
    n_parameters = labels.max() * (m + 1) * (m + 2) / 2
    return bool(
        gain > max(GAIN_PER_ROW, GAIN_PER_PARAMETER * n_parameters / projection.weights.sum())
    )


def _only_column(model: Model, sample: StratifiedSample) -> str | None:
    """The one column that differs between the clusters. Categories that tell them count as one."""
    plan, (present, labels) = model.plan, np.unique(sample.clusters, return_inverse=True)
    weights = sample.weights / sample.weights.sum()
    summary = ArrayRows(sample.features, weights).summary
    features = filled_by_mean(sample.features, summary)
    features -= summary.mean
    between = np.bincount(labels, weights) @ np.square(_means(features, labels, weights))
    total = np.bincount(plan.feature_columns, np.einsum("i,ij,ij->j", weights, features, features))
    chance = 3 * len(present) / len(labels)
    differs = np.bincount(plan.feature_columns, between) > (NO_PART + chance) * total
    columns = [column for column, does in zip(plan.fitted, differs, strict=True) if does]
    if len(plan.fitted) == 1 or not columns:
        return None
    if len(columns) == 1 and columns[0].kind.is_amount:
        return columns[0].name
    for column in columns:
        if column.kind.is_amount:
            return None
        levels = np.unique(sample.values[column.name], return_inverse=True)[1]
        table = crosstab(levels, labels, (levels.max() + 1, len(present)), weights)
        if table.max(axis=1).sum() < TELLS:
            return None
    return columns[0].name


def _means(values: Floats, labels: Ints, weights: Floats) -> Floats:
    members = np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])
    sums = np.array([np.einsum("i,ij->j", weights[own], values[own]) for own in members])
    return np.asarray(sums / np.bincount(labels, weights)[:, None])
