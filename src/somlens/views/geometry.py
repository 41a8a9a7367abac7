"""Where a map's cells, borders and labels go, in grid steps. The report and the plots share it."""

import math

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.explain.picture import Picture
from somlens.learn.som.grid import Grid


def cells(grid: Grid) -> Floats:
    """The corners of every unit: shape (units, corners, 2)."""
    return np.asarray(grid.positions[:, None] + grid.outline)


def borders(grid: Grid, clusters: Ints) -> Floats:
    """The sides between units of different clusters: shape (sides, 2 ends, 2)."""
    units, places = np.nonzero(_touching(grid))
    others = grid.neighbours[units, places]
    split = (units < others) & (clusters[units] != clusters[others])
    here, there = grid.positions[units[split]], grid.positions[others[split]]
    side = np.linalg.norm(grid.outline[0] - grid.outline[1])
    half = (there - here)[:, ::-1] * [side / 2, -side / 2]
    return np.stack([(here + there) / 2 - half, (here + there) / 2 + half], axis=1)


def label_places(picture: Picture) -> dict[int, Floats]:
    """For each cluster in the picture, a point well inside it."""
    depth = _depth(picture.grid, picture.clusters) if picture.grid else np.ones(len(picture.counts))
    places = {}
    for cluster in np.unique(picture.clusters).tolist():
        own = picture.clusters == cluster
        deepest = picture.positions[own & (depth >= depth[own].max() - 1e-9)]
        central = deepest[np.abs(deepest - np.median(deepest, axis=0)).sum(axis=1).argmin()]
        places[cluster] = central
    return places


def bounds(picture: Picture) -> Floats:
    """The top left and bottom right corners of a frame that cuts no mark."""
    margin = 0.6 if picture.grid else 2.5
    return np.array(
        [picture.positions.min(axis=0) - margin, picture.positions.max(axis=0) + margin]
    )


def dot_sizes(counts: Floats, on_map: bool = True) -> Floats:
    """Diameters that grow with the root of `counts`. In a scatter even a lone row must show."""
    roots = np.sqrt(counts / (counts.max() or 1))
    return np.asarray(0.8 * roots if on_map else 0.6 + roots)


def merged_units(grid: Grid, most: int) -> tuple[Grid, Ints]:
    """A grid of at most about `most` units, and the one of them that covers each of `grid`'s."""
    rows, columns = grid.shape
    step = next(
        step
        for step in range(1, grid.n_units + 1)
        if math.ceil(rows / step) * math.ceil(columns / step) <= most
    )
    coarse = Grid((math.ceil(rows / step), math.ceil(columns / step)), grid.topology, False)
    row, column = np.divmod(np.arange(grid.n_units), columns)
    return coarse, row // step * coarse.shape[1] + column // step


def _touching(grid: Grid) -> Flags:
    """Which of `grid.neighbours` share a side on the page: not by a corner or round a torus."""
    gaps = np.linalg.norm(grid.positions[grid.neighbours] - grid.positions[:, None], axis=2)
    return np.asarray((grid.neighbours >= 0) & (np.abs(gaps - 1) < 1e-6))


def _depth(grid: Grid, clusters: Ints) -> Floats:
    """How deep each unit lies in its cluster: what is left as heat leaks out at every border."""
    same = _touching(grid) & (clusters[grid.neighbours] == clusters[:, None])
    heat = np.ones(grid.n_units)
    for _ in range(min(max(grid.shape), 50)):
        heat = (heat + (heat[grid.neighbours] * same).sum(axis=1)) / (len(grid.outline) + 1)
    return np.log(heat)
