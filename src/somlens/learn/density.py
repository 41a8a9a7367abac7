"""The graph that links each row to its neighbours, and the cuts that run where it is thin.

Links are strong where rows are dense, so a border that runs along a gap cuts few, whatever its
shape. The graph both proposes clusters and judges those that other algorithms propose.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from somlens.arrays import CACHED_CELLS, Floats, Ints
from somlens.kernels.dense import product
from somlens.kernels.neighbours import keep_nearest
from somlens.learn.projection import Projection
from somlens.rows.interface import Block
from somlens.rows.local import ArrayRows
from somlens.rows.search import Search, Space

# With fewer neighbours, chance opens gaps along a thin cluster. With more, real gaps are bridged.
_NEIGHBOURS = 30
# A row climbs to a denser one among this many nearest, and so seldom steps over a gap.
_CLIMB = 6
# A group's border grows more slowly than its mass, so its links are set against this power of it.
_BORDER_POWER = 0.75
# Every group counts as linked by this share of a row, so that a few stray rows are no cluster.
_STRAY_LINK = 0.01
# The resolution is this many times the links' relative squared length, up to the second number.
# Much higher, even a random split would be worth its crossings.
_RESOLUTION, _MOST_RESOLUTION = 1.5, 0.6


class Cut(NamedTuple):
    """How a labelling of the rows divides their graph."""

    crossing: float
    """The share of the links that join different clusters."""
    diversity: float
    """The chance that two rows drawn at random are in different clusters."""


@dataclass(frozen=True)
class Graph:
    """Each row's links to its nearest neighbours."""

    points: Floats
    shares: Floats
    """Each row's share of the weight."""
    neighbours: Ints
    """(rows, neighbours), the nearest first."""
    lengths: Floats
    """The squared distance to each neighbour."""

    @classmethod
    def of(cls, projection: Projection, rng: np.random.Generator) -> "Graph":
        """The graph of two or more rows, each moved at random within its rounding.

        The values of a flag or a count would otherwise have gaps between them.
        """
        noise = rng.normal(size=projection.points.shape[::-1])
        points = projection.points + product(np.linalg.cholesky(projection.rounding), noise).T
        count = min(_NEIGHBOURS, max(len(points) // 4, 1))
        found = _nearest(ArrayRows(points, n_jobs=projection.rows.n_jobs), count)
        return cls(points, projection.weights / projection.weights.sum(), *found)

    @cached_property
    def links(self) -> Floats:
        """The strength of each link, summing to 1.

        It falls with the link's length against the denser end's radius (Zelnik-Manor and Perona,
        2004), and where the sparser end is sparser than most rows.
        """
        radii = self.lengths.mean(axis=1)
        own, other = radii[:, None], radii[self.neighbours]
        nearness = np.exp(-2 * np.minimum(self.lengths / np.minimum(own, other), 6))
        typical = np.median(radii)
        links: Floats = self.shares[:, None] * nearness / (typical + np.maximum(own, other))
        links /= links.sum()
        return links

    @cached_property
    def resolution(self) -> float:
        """The share of the links that a cut may cross for each share of diversity that it gains.

        It grows with the mean squared length of a link against the variance of all rows. Few rows
        in many columns have long links, of which even a good border crosses many.
        """
        offsets = self.points - np.average(self.points, axis=0, weights=self.shares)
        spread = np.average(np.square(offsets).sum(axis=1), weights=self.shares)
        length = (self.links * self.lengths).sum()
        return min(float(_RESOLUTION * length / spread), _MOST_RESOLUTION)

    def finer(self) -> "Graph":
        """The graph of each row's nearest third of its links."""
        count = -(-self.neighbours.shape[1] // 3)
        return replace(self, neighbours=self.neighbours[:, :count], lengths=self.lengths[:, :count])

    def crossed(self, labels: Ints) -> Floats:
        """For each row, the strength of its links to rows of another label."""
        return np.asarray(
            np.einsum("ij,ij->i", self.links, labels[self.neighbours] != labels[:, None])
        )

    def between(self, groups: Ints) -> Floats:
        """The strength of the links between each two groups of rows, which are numbered from 0."""
        count = groups.max() + 1
        pairs = groups[:, None] * count + groups[self.neighbours]
        one_way = np.bincount(pairs.ravel(), self.links.ravel(), count**2).reshape(count, count)
        return (one_way + one_way.T).astype(np.float64)

    def diversity(self, labels: Ints) -> float:
        return float(1 - np.square(np.bincount(labels, self.shares)).sum())

    def cut(self, labels: Ints) -> Cut:
        """What a label for each row does to the graph."""
        return Cut(float(self.crossed(labels).sum()), self.diversity(labels))

    def cut_by_mass(self, labels: Ints) -> Cut:
        """The cut, with each cluster's links scaled to its share of the rows.

        Scattered rows have weak links, so it would otherwise cost nothing to divide them.
        """
        crossed, volumes = (
            np.bincount(labels, links) for links in (self.crossed(labels), self.links.sum(axis=1))
        )
        leaks = crossed / np.where(volumes > 0, volumes, 1)
        return Cut(float((leaks[labels] * self.shares).sum()), self.diversity(labels))

    def modularity(self, cut: Cut) -> float:
        """A cut's diversity less the price of its crossings. One cluster has 0.

        This is Newman's modularity at the graph's resolution (Reichardt and Bornholdt, 2006).
        """
        return cut.diversity - cut.crossing / self.resolution


class Contest:
    """Compares other labels with those of a `holder`, by their modularity.

    The resolution is raised, if need be, until the `plain` labels are worth their crossings.
    Otherwise, where there are no gaps, the best cut would be one that parts hardly any rows.
    """

    def __init__(self, graph: Graph, holder: Ints, plain: Ints) -> None:
        self._graph, self._crossed = graph, graph.crossed(holder)
        self.cut = Cut(float(self._crossed.sum()), graph.diversity(holder))
        crossing, diversity = graph.cut(plain)
        self._resolution = max(graph.resolution, crossing / (diversity or 1))

    def lead(self, labels: Ints, handicap: float = 1, errors: float = 0) -> float:
        """Their modularity less the holder's, and less so many standard errors of that lead.

        Their own crossings count `handicap` times.
        """
        crossed = self._graph.crossed(labels)
        error = np.sqrt(np.square(crossed - self._crossed).sum())
        price = handicap * crossed.sum() - self.cut.crossing + errors * error
        return float(self._graph.diversity(labels) - self.cut.diversity - price / self._resolution)


@dataclass(frozen=True)
class Hierarchy:
    """Nested cuts along the density, for every number of clusters up to that of its peaks.

    Each row climbs to a peak. Then the group that is most strongly linked for its size joins the
    neighbour that it is linked to, again and again, much as in Chameleon (Karypis et al., 1999).
    """

    graph: Graph
    peaks: Ints
    """The peak that each row climbs to."""
    merges: Ints
    """(peaks - 1, 2): in order, the group that goes and the group that takes it in."""
    cuts: list[Cut]
    """Entry i is the cut into i + 1 clusters."""

    @classmethod
    def of(cls, graph: Graph) -> "Hierarchy":
        peaks = _peaks(graph)
        count, mass = peaks.max() + 1, np.bincount(peaks, graph.shares)
        links = graph.between(peaks)
        volumes, stray = links.sum(axis=1), 2 * _STRAY_LINK / len(peaks)
        links += _faint_links(graph, peaks) * stray
        np.fill_diagonal(links, 0)
        strongest, merges = links.max(axis=1), []
        cuts = [graph.cut(peaks)]
        for _ in range(count - 1):
            goes = ((strongest + stray) / volumes**_BORDER_POWER).argmax()
            stays = links[goes].argmax()
            crossing, diversity = cuts[-1]
            cuts.append(
                Cut(crossing - links[goes, stays], diversity - 2 * mass[goes] * mass[stays])
            )
            merges.append((goes, stays))
            links[stays] += links[goes]
            links[stays, stays] = links[:, goes] = 0
            links[:, stays] = links[stays]
            links[goes] = 0
            mass[stays] += mass[goes]
            volumes[stays] += volumes[goes]
            volumes[goes] = np.inf
            np.maximum(strongest, links[stays], out=strongest)
            strongest[stays] = links[stays].max()
        return cls(graph, peaks, np.array(merges, np.intp).reshape(-1, 2), cuts[::-1])

    @property
    def best_k(self) -> int:
        """The number of clusters of the cut with the highest modularity."""
        return int(np.argmax([self.graph.modularity(cut) for cut in self.cuts])) + 1

    def labels(self, k: int) -> Ints:
        """Each row's cluster, of `k` or of as many as there are peaks."""
        groups = np.arange(len(self.cuts))
        for goes, stays in self.merges[: max(len(groups) - k, 0)][::-1].tolist():
            groups[goes] = groups[stays]
        return np.unique(groups, return_inverse=True)[1][self.peaks]


def _nearest(rows: ArrayRows, count: int) -> tuple[Ints, Floats]:
    """Each row's `count` nearest other rows, and their squared distances."""
    search, step = Search(rows.values, Space()), max(CACHED_CELLS // rows.n_rows, 1)
    numbers, lengths = (
        np.zeros((rows.n_rows, count), np.intp),
        np.full((rows.n_rows, count), np.inf),
    )

    def in_block(block: Block) -> None:
        for start in range(block.span.start, block.span.stop, step):
            span = slice(start, min(start + step, block.span.stop))
            keep_nearest(search.all_costs(rows.values[span]), start, numbers[span], lengths[span])

    rows.reduce(in_block, lambda *_: None, search.effort)
    return numbers, lengths


def _peaks(graph: Graph) -> Ints:
    """The number of the peak that each row reaches by stepping to its nearest denser neighbour."""
    near = graph.neighbours[:, :_CLIMB]
    radii, own = graph.lengths.sum(axis=1), np.arange(len(near))
    denser = radii[near] < radii[:, None]
    above = np.where(denser.any(axis=1), near[own, denser.argmax(axis=1)], own)
    for _ in range(len(own).bit_length()):
        above = above[above]
    return np.unique(above, return_inverse=True)[1]


def _faint_links(graph: Graph, peaks: Ints) -> Floats:
    """Links too weak to count beside any real one, by which unlinked groups join the nearest."""
    tops = graph.points[np.unique(peaks, return_index=True)[1]]
    lengths = Search(tops, Space()).all_costs(tops)
    faint: Floats = 1e-9 / (1 + lengths / graph.lengths.mean()) ** 4
    return faint
