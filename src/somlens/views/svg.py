"""A picture as SVG paths. One path holds all the marks of one colour, which keeps a page small."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.explain.members import Members
from somlens.explain.picture import Picture, Plane
from somlens.views import geometry
from somlens.views.colours import steps_of
from somlens.wording import figure_within, shortened

# One grid step is this long in SVG coordinates, which puts a hexagon's corners near whole numbers.
STEP = 30
# A cell has room for this many rows' labels, of this many letters.
STACKED, NAME_LENGTH = 5, 15
# A picture this many times as wide as it is high gets the page's whole width, and not half.
STRIP = 3.2


class Shading(NamedTuple):
    """Marks coloured by value: a path for each step of a ramp, and the ramp's ends in words."""

    paths: dict[int, str]
    low: str
    high: str


@dataclass(frozen=True)
class Drawing:
    """The paths and labels of a picture, for the templates."""

    picture: Picture

    @cached_property
    def _bounds(self) -> Floats:
        return geometry.bounds(self.picture)

    def _scaled(self, positions: Floats) -> Ints:
        return np.asarray(np.rint((positions - self._bounds[0]) * STEP).astype(int))

    @cached_property
    def size(self) -> list[int]:
        """The width and the height."""
        return list(self._scaled(self._bounds[1]).tolist())

    @property
    def is_strip(self) -> bool:
        return self.size[0] > STRIP * self.size[1]

    @cached_property
    def points(self) -> list[list[int]]:
        return list(self._scaled(self.picture.positions).tolist())

    @cached_property
    def shape(self) -> str:
        """The path round one mark, from its centre."""
        if self.picture.grid is None:
            return "m-23 0a23 23 0 1 0 0-.1z"
        corners = np.rint(self.picture.grid.outline * STEP + 1e-6).astype(int)
        moves = np.diff(corners, axis=0, prepend=0).ravel()
        return f"m{' '.join(map(str, moves))}z".replace(" -", "-")

    @cached_property
    def _starts(self) -> Any:
        return np.array([f"M{x} {y}" for x, y in self.points], object)

    def path(self, marks: Flags, shape: str = "") -> str:
        """One path that draws `shape`, or else a cell, at each of the chosen `marks`."""
        shape = shape or self.shape
        return shape.join([*self._starts[marks], ""])

    @cached_property
    def borders(self) -> str:
        if self.picture.grid is None:
            return ""
        sides = self._scaled(geometry.borders(self.picture.grid, self.picture.clusters))
        return "".join("M{} {} {} {}".format(*ends) for ends in sides.reshape(-1, 4).tolist())

    def percents(self, position: Floats) -> list[float]:
        """A position in per cent of the width and the height."""
        return list((100 * self._scaled(position) / self.size).round(1).tolist())

    def labels(self, names: Sequence[str], beside_rows: bool) -> dict[int, geometry.Label]:
        """The clusters' labels; only their numbers if they stand `beside_rows` that are named."""
        if beside_rows:
            return geometry.numbers_beside_rows(self.picture, len(names))
        letters = geometry.LABEL_SIZE / (2 if self.is_strip else 1)
        return geometry.labels(self.picture, dict(enumerate(names)), letters)

    @cached_property
    def cells(self) -> dict[int, str]:
        """By cluster, the cells that it leads. A scatter has none."""
        leaders = np.unique(self.picture.clusters).tolist() if self.picture.grid else []
        return {cluster: self.path(self.picture.clusters == cluster) for cluster in leaders}

    @cached_property
    def dots(self) -> dict[int, str]:
        """By cluster, its wedge of each mark's dot, so that the ink goes with its rows."""
        picture, paths = self.picture, defaultdict(list)
        radii = geometry.dot_sizes(picture.counts, picture.grid is not None) * STEP / 2
        parts = zip(picture.rows_by_cluster.tolist(), *geometry.wedges(picture), strict=True)
        for (mark, cluster, _), start, end in parts:
            paths[cluster].append(self._starts[mark] + _wedge(max(radii[mark], 1.5), start, end))
        return {cluster: "".join(own) for cluster, own in sorted(paths.items())}

    def row_names(self, members: Members) -> list[tuple[list[float], list[str]]]:
        """The place and lines of each stack of rows' labels that has room."""
        by_mark = defaultdict(list)
        for label, mark in zip(members.labels, members.marks, strict=True):
            by_mark[mark].append(shortened(label, NAME_LENGTH))
        stacks, taken = [], np.empty((0, 2, 2))
        for mark, names in sorted(by_mark.items()):
            if len(names) > STACKED:
                names[STACKED - 1 :] = [f"+{len(names) - STACKED + 1} more"]
            place = self.picture.positions[mark]
            half = np.array([0.55 * max(map(len, names)), 1.15 * len(names)]) * self.name_size / 2
            clashes = (np.abs(place - taken[:, 0]) < half + taken[:, 1]).all(axis=1).any()
            if mark >= 0 and (self.picture.grid or not clashes):
                stacks.append((self.percents(place), names))
                taken = np.append(taken, [[place, half]], axis=0)
        return stacks

    @property
    def name_size(self) -> float:
        """The height of a row's label, in grid steps."""
        return (
            min(0.14, self.size[0] / STEP / 48) if self.picture.grid else self.size[0] / STEP / 56
        )

    def shading(self, plane: Plane | Floats) -> Shading:
        plane = plane if isinstance(plane, Plane) else Plane("", "", plane, False)
        low, high = plane.limits
        steps = steps_of(plane.values, high)
        paths = {step: self.path(steps == step) for step in np.unique(steps).tolist()}
        return Shading(paths, *_texts([low, high], high - low, plane.is_share))

    def view(self, names: Sequence[str]) -> dict[str, Any]:
        """What the script needs of the clusters: their names, and each mark's leader and rows."""
        parts: list[list[list[int]]] = [[] for _ in self.points]
        for mark, *part in sorted(self.picture.rows_by_cluster.tolist(), key=lambda own: -own[2]):
            parts[mark].append(part)
        return {"names": names, "leaders": self.picture.clusters.tolist(), "parts": parts}

    @cached_property
    def data(self) -> dict[str, Any]:
        """What the script needs of the marks. A scatter's can be single rows, and get no values."""
        picture = self.picture
        is_whole_map = picture.grid is not None and not picture.is_in_blocks
        return {
            "shape": self.shape,
            "reach": STEP * (0.75 if picture.grid else 2),
            "places": picture.positions.round(2).tolist() if is_whole_map else None,
            "points": self.points,
            "planes": [_plane_texts(plane) for plane in picture.planes if picture.grid],
        }


def histogram(shares: Sequence[float]) -> str:
    """The path of bars that fill a box of 100 by 30. The least share still shows."""
    width, tallest = 100 / len(shares), max(shares)
    return "".join(
        f"M{at * width:.1f} 30v-{max(30 * share / tallest, 0.8):.1f}h{width * 0.9:.1f}V30"
        for at, share in enumerate(shares)
        if share
    )


def _wedge(radius: float, start: float, end: float) -> str:
    """From a dot's centre, the path of the wedge between two turns, clockwise from the top."""
    if end - start > 0.999:
        return f"m-{radius:.1f} 0a{radius:.1f} {radius:.1f} 0 1 0 0-.1z"
    x, y, far_x, far_y = (
        side for turn in (start * math.tau, end * math.tau)
        for side in (radius * math.sin(turn), -radius * math.cos(turn))
    )  # fmt: skip
    arc = f"a{radius:.1f} {radius:.1f} 0 {int(end - start > 0.5)} 1 {far_x - x:.1f} {far_y - y:.1f}"
    return f"l{x:.1f} {y:.1f}{arc}z"


def _plane_texts(plane: Plane) -> list[str]:
    values = plane.values.tolist()
    return _texts(values, max(values) - min(values), plane.is_share)


def _texts(values: list[float], spread: float, is_share: bool) -> list[str]:
    if is_share:
        return [f"{value:.0%}" for value in values]
    return [figure_within(value, spread) for value in values]
