"""A picture as SVG paths. One path holds all the marks of one colour, which keeps a page small."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.explain.picture import Picture, Plane
from somlens.views import geometry
from somlens.views.colours import steps_of
from somlens.wording import figure_within

# One grid step is this long in SVG coordinates, which puts a hexagon's corners near whole numbers.
STEP = 30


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

    @cached_property
    def labels(self) -> dict[int, list[float]]:
        """Each cluster's label, in per cent of the width and the height."""
        places = geometry.label_places(self.picture)
        return {
            c: (100 * self._scaled(at) / self.size).round(1).tolist() for c, at in places.items()
        }

    def cells(self, cluster: int, occupied: bool) -> str:
        return self.path(
            (self.picture.clusters == cluster) & ((self.picture.counts > 0) == occupied)
        )

    def dots(self, cluster: int) -> dict[int, str]:
        """By diameter, the dots that count a cluster's rows: lines of no length with round ends."""
        sizes = geometry.dot_sizes(self.picture.counts, self.picture.grid is not None)
        sizes = np.ceil(sizes * STEP).astype(int)
        sizes[self.picture.clusters != cluster] = 0
        return {size: self.path(sizes == size, "h0") for size in set(sizes.tolist()) - {0}}

    def shading(self, values: Floats, is_share: bool = False) -> Shading:
        low, high = float(values.min()), float(values.max())
        steps = steps_of(values)
        paths = {step: self.path(steps == step) for step in np.unique(steps).tolist()}
        return Shading(paths, *_texts([low, high], high - low, is_share))

    @cached_property
    def data(self) -> dict[str, Any]:
        """What the script needs. A scatter's marks can be single rows, so they get no values."""
        picture = self.picture
        is_whole_map = picture.grid is not None and not picture.is_in_blocks
        return {
            "shape": self.shape,
            "reach": STEP * (0.75 if picture.grid else 2),
            "places": picture.positions.round(2).tolist() if is_whole_map else None,
            "points": self.points,
            "clusters": picture.clusters.tolist(),
            "counts": np.rint(picture.counts).astype(int).tolist(),
            "planes": [_plane_texts(plane) for plane in picture.planes if picture.grid],
        }


def _plane_texts(plane: Plane) -> list[str]:
    values = plane.values.tolist()
    return _texts(values, max(values) - min(values), plane.is_share)


def _texts(values: list[float], spread: float, is_share: bool) -> list[str]:
    if is_share:
        return [f"{value:.0%}" for value in values]
    return [figure_within(value, spread) for value in values]
