"""Where a map's cells, borders and labels go, in grid steps. The report and the plots share it."""

import math
import textwrap
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from rich.cells import cell_len

from somlens.arrays import Flags, Floats, Ints
from somlens.explain.picture import Picture
from somlens.learn.som.grid import Grid

# A label's letters are usually this share of the picture's width high.
LABEL_SIZE = 0.024
# A name is wrapped at the first of these lengths at which it fits, in up to so many lines.
LINE_LENGTHS, MOST_LINES = (20, 12), 4
# At least this share of what a name covers is its own cluster, and at most this share of that.
OWN_GROUND = 0.7
MOST_TRIED = 60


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


class Label(NamedTuple):
    """The middle of a cluster's label, and the lines of its name."""

    place: Floats
    lines: list[str]


def labels(
    picture: Picture, names: Mapping[int, str], letters: float = LABEL_SIZE
) -> dict[int, Label]:
    """A label inside each of the named clusters that is in the picture, none covering another.

    A name is never cut short. Where it has no room on its own cluster, the label has no lines.
    `letters` is their height, as a share of the picture's width.
    """
    frame = bounds(picture)
    em = (frame[1, 0] - frame[0, 0]) * letters
    placed, taken = {}, np.empty((0, 2, 2))
    for cluster, places in _inmost_first(picture, names).items():
        wrapped = [
            textwrap.wrap(names[cluster], length, break_long_words=False) for length in LINE_LENGTHS
        ]
        for lines in [*(own for own in wrapped if len(own) <= MOST_LINES), []]:
            # A letter is about 0.6 em wide, and the number beside the name takes 3 with margins.
            longest = max(map(cell_len, lines), default=0)
            size = 0.6 * longest + 3 if longest else 2.2, max(1.2 * len(lines) + 0.8, 2.2)
            half = np.array(size) * em / 2
            middles = places[:MOST_TRIED].clip(frame[0] + half, frame[1] - half)
            clashes = np.abs(middles[:, None] - taken[:, 0]) < half + taken[:, 1]
            fits = ~clashes.all(axis=2).any(axis=1)
            if lines:
                gaps = np.abs(middles.T[:, :, None] - picture.positions.T[:, None])
                under = (gaps[0] < half[0] + 0.25) & (gaps[1] < half[1] + 0.25)
                own = (under & (picture.clusters == cluster)).sum(axis=1)
                fits &= (own >= OWN_GROUND * under.sum(axis=1)) & (own <= OWN_GROUND * len(places))
            if fits.any():
                break
        placed[cluster] = Label(middles[fits.argmax()], lines)
        taken = np.append(taken, [[placed[cluster].place, half]], axis=0)
    return placed


def numbers_beside_rows(picture: Picture, n_clusters: int) -> dict[int, Label]:
    """A label without lines for each cluster, clear of the rows' own labels in the cells."""
    placed = labels(picture, dict.fromkeys(range(n_clusters), ""))
    for cluster, label in placed.items():
        own = np.flatnonzero(picture.clusters == cluster)
        if picture.grid:
            off = np.abs(picture.positions[own] - label.place).sum(axis=1)
            mark = own[(off + picture.counts[own] * 2).argmin()]
            lift = 0.34 * bool(picture.counts[mark])
        else:
            mark, lift = own[picture.positions[own, 1].argmin()], 2.2
        placed[cluster] = Label(picture.positions[mark] - [0, lift], [])
    return placed


def _inmost_first(picture: Picture, clusters: Iterable[int]) -> dict[int, Floats]:
    """The positions of each cluster's marks, the best for a label first; small clusters first."""
    depth = _depth(picture.grid, picture.clusters) if picture.grid else np.ones(len(picture.counts))
    places = {}
    for cluster in clusters:
        if (own := picture.clusters == cluster).any():
            positions, deep = picture.positions[own], depth[own].round(9)
            off = np.abs(positions - np.median(positions[deep == deep.max()], axis=0)).sum(axis=1)
            places[cluster] = positions[np.lexsort((off, -deep))]
    return dict(sorted(places.items(), key=lambda pair: len(pair[1])))


def wedges(picture: Picture) -> tuple[Floats, Floats]:
    """For each of `rows_by_cluster`, the turns at which its wedge of a dot starts and ends."""
    marks, _, counts = picture.rows_by_cluster.T
    totals, ends = np.bincount(marks, counts), np.cumsum(counts)
    ends = ends - (np.cumsum(totals) - totals)[marks]
    return (ends - counts) / totals[marks], ends / totals[marks]


def bounds(picture: Picture) -> Floats:
    """The top left and bottom right corners of a frame that cuts no mark."""
    margin = 0.6 if picture.grid else 4
    return np.array(
        [picture.positions.min(axis=0) - margin, picture.positions.max(axis=0) + margin]
    )


def dot_sizes(counts: Floats, on_map: bool = True) -> Floats:
    """Diameters that grow with the root of `counts`. In a scatter even a lone row must show."""
    roots = np.sqrt(counts / (counts.max() or 1))
    return np.asarray(0.74 * roots if on_map else 0.6 + roots)


def in_blocks(picture: Picture, most: int) -> tuple[Picture, Ints]:
    """The picture of a map in at most `most` square blocks of units, and each unit's block."""
    assert picture.grid is not None
    assert picture.distances is not None
    grid, blocks = _blocks(picture.grid, most)

    def mean(values: Floats) -> Floats:
        return np.bincount(blocks, values) / np.bincount(blocks)

    hits: Counter[tuple[int, int]] = Counter()
    for unit, cluster, count in picture.rows_by_cluster.tolist():
        hits[int(blocks[unit]), cluster] += count
    # A block without rows shows the cluster of its last unit.
    clusters = np.zeros(grid.n_units, int)
    clusters[blocks] = picture.clusters
    planes = tuple(replace(plane, values=mean(plane.values)) for plane in picture.planes)
    counts, distances = np.zeros(grid.n_units), mean(picture.distances)
    return Picture(grid, grid.positions, clusters, counts, planes, distances, True).divided(
        hits
    ), blocks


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
