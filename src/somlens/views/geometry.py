"""Where a map's cells, borders and labels go, in grid steps. The report and the plots share it."""

import math
from dataclasses import replace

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


def in_blocks(picture: Picture, most: int) -> Picture:
    """The picture of a map in at most `most` square blocks of units."""
    assert picture.grid is not None
    assert picture.distances is not None
    grid, blocks = _blocks(picture.grid, most)

    def mean(values: Floats) -> Floats:
        return np.bincount(blocks, values) / np.bincount(blocks)

    # A block shows the cluster of its fullest unit, which is written last.
    clusters, by_count = np.zeros(grid.n_units, int), np.argsort(picture.counts, kind="stable")
    clusters[blocks[by_count]] = picture.clusters[by_count]
    planes = tuple(replace(plane, values=mean(plane.values)) for plane in picture.planes)
    counts = np.bincount(blocks, picture.counts).astype(float)
    return Picture(grid, grid.positions, clusters, counts, planes, mean(picture.distances), True)


def _blocks(grid: Grid, most: int) -> tuple[Grid, Ints]:
    """A coarser grid of at most `most` units, and which of them covers each unit of `grid`."""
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
    """How deep each unit lies in its cluster: the log of the heat left as it leaks at borders."""
    same = _touching(grid) & (clusters[grid.neighbours] == clusters[:, None])
    heat = np.ones(grid.n_units)
    for _ in range(min(max(grid.shape), 50)):
        heat = (heat + (heat[grid.neighbours] * same).sum(axis=1)) / (len(grid.outline) + 1)
    return np.log(heat)
