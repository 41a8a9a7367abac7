"""The methods, a record each: how it prepares the columns, its map, and how it divides the rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import ceil, inf, sqrt

import numpy as np
from numpy.random import Generator

from somlens.columns.scale import Scaling
from somlens.learn.mixture import Mixture
from somlens.learn.refined import Sketch, fit_refined
from somlens.learn.som.map import Map
from somlens.learn.som.settings import SOMSettings, automatic_units
from somlens.model.clusterers import Clusterer, best_centres, grouped
from somlens.model.rule import Rule
from somlens.rows import passes
from somlens.rows.interface import Rows
from somlens.rows.local import is_resident
from somlens.rows.search import METRICS, Search, Space

# An automatic map has at least this many units a cluster, so that enough of them hold rows.
UNITS_PER_CLUSTER = 4


@dataclass(frozen=True)
class Mapped:
    """What a method divides: rows, the space that they are measured in, and their map."""

    rows: Rows
    space: Space
    sampling: Callable[[], Generator]
    """Gives the stream that a sketch is drawn from, afresh each time."""
    som: Map | None = None
    earlier_sketch: Sketch | None = None
    """One of the same table in the same space, which saves making another."""

    @cached_property
    def tally(self) -> passes.Tally:
        """The rows' sums by unit."""
        assert self.som is not None
        return passes.tally(self.rows, Search(self.som.codebook, self.space))

    @cached_property
    def sketch(self) -> Sketch:
        """The sample on which k is chosen, and on which the refined method seeks every k."""
        return self.earlier_sketch or Sketch(self.rows, self.space, self.sampling())

    @property
    def lasting_sketch(self) -> Sketch | None:
        """The sketch, if one was made and its rows are in memory, where they outlast the fit."""
        sketch: Sketch | None = vars(self).get("sketch")
        return sketch if sketch and is_resident(sketch.rows) else None


@dataclass(frozen=True)
class Method:
    """All that sets one method apart. No other code asks for a method by its name."""

    divide: Callable[[Mapped, int, Generator, Clusterer], Rule]
    """Gives a rule of at most so many clusters, in any order."""
    som: SOMSettings | None
    """The map that it trains unless it is given another; None if it has no map."""
    square_map: bool = False
    scaling: Scaling = "robust"
    weighting: str = "auto"
    """What the weighting "auto" stands for."""
    metrics: tuple[str, ...] = METRICS
    most_clusters: float = inf
    gives_probabilities: bool = False
    takes_clusterer: bool = False

    def sized(self, settings: SOMSettings, n_rows: int, n_clusters: int) -> SOMSettings:
        """`settings`, with an automatic shape made large enough for `n_clusters`."""
        usual, needed = automatic_units(n_rows), UNITS_PER_CLUSTER * n_clusters
        automatic = settings.shape == "auto" and isinstance(settings.init, str)
        if not (automatic and (self.square_map or needed > usual)):
            return settings
        side = max(round(sqrt(usual)), ceil(sqrt(needed)))
        side += side % 2 if settings.toroidal else 0  # Hexagons wrap only in pairs of rows.
        return replace(settings, shape=(side, side))


def _by_gaussians(mapped: Mapped, k: int, rng: Generator, _clusterer: Clusterer) -> Rule:
    """K-means, a mixture or a cut along density, each as Gaussians on the principal axes."""
    rows, space, som = mapped.rows, mapped.space, mapped.som
    sketch = mapped.sketch if Sketch.serves(k) else Sketch(rows, space, mapped.sampling(), k)
    (gaussians, clusters, *_), basis = fit_refined(sketch, k, rng)
    origin, axes = sketch.projection.origin, sketch.projection.axes
    mixture = Mixture(space.weights(rows.n_columns), origin, axes, *gaussians)
    return Rule(space, som, mixture, clusters, basis)


def _by_centres(mapped: Mapped, k: int, rng: Generator, _clusterer: Clusterer) -> Rule:
    """K-means on the rows."""
    centres = best_centres(mapped.rows, mapped.space, k, rng)
    return Rule(mapped.space, None, Search(centres, mapped.space), np.arange(k))


def _by_units(
    mapped: Mapped, k: int, rng: Generator, clusterer: Clusterer, on_grid: bool = False
) -> Rule:
    """The clusterer on the units' means or, as in the paper, on their positions on the map.

    Each unit weighs as much as its rows.
    """
    space, som = mapped.space, mapped.som
    assert som is not None
    search = Search(som.codebook, space)
    tally = mapped.tally
    points = som.grid.positions if on_grid else tally.means(otherwise=som.codebook)
    clusters = grouped(points, tally.mass, Space() if on_grid else space, clusterer, k, rng)
    return Rule(space, som, search, clusters)


METHODS = {
    "refined": Method(
        _by_gaussians,
        SOMSettings(),
        metrics=("euclidean",),
        # Each Gaussian has a matrix of its own, which every row is multiplied by.
        most_clusters=1000,
        gives_probabilities=True,
    ),
    "two-stage": Method(_by_units, SOMSettings(), takes_clusterer=True),
    "chen2017": Method(
        partial(_by_units, on_grid=True),
        # The paper gives no number of steps and no starting range: these are ours.
        SOMSettings(
            topology="rectangular",
            algorithm="online",
            init="small",
            schedule="chen2017",
            n_steps=10_000,
        ),
        square_map=True,
        scaling="minmax",
        weighting="cv",
        metrics=("euclidean",),
        takes_clusterer=True,
    ),
    "kmeans": Method(_by_centres, None),
}
