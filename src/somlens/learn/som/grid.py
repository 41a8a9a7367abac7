"""The geometry of a map: the one source of positions, distances and neighbours."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.errors import InputError
from somlens.parameters import one_of

TOPOLOGIES = ("hexagonal", "rectangular")
# The kernels number the neighbourhood functions in this order.
NEIGHBORHOODS = ("gaussian", "bubble", "triangle", "epanechnikov")
# Smoothing holds a matrix of one side squared, and every pass costs rows x units.
MOST_UNITS, LONGEST_SIDE = 250_000, 2_000


@dataclass(frozen=True)
class Grid:
    """Units in rows and columns, numbered `row * columns + column`, with neighbours 1 apart.

    On a hexagonal grid the odd rows stand half a step to the right.

    >>> Grid((3, 3)).neighbours[4].tolist()
    [1, 2, 3, 5, 7, 8]
    """

    shape: tuple[int, int]
    topology: str = "hexagonal"
    toroidal: bool = False

    def __post_init__(self) -> None:
        rows, columns = self.shape
        one_of("topology", self.topology, TOPOLOGIES)
        if min(self.shape) < 1 or max(self.shape) > LONGEST_SIDE or self.n_units > MOST_UNITS:
            raise InputError(
                f"A map of {rows:,} x {columns:,} units is out of range. Choose a shape with sides "
                f"of 1 to {LONGEST_SIDE:,} and at most {MOST_UNITS:,} units."
            )
        if self.toroidal and self.phases == 2 and rows % 2 and rows > 1:
            raise InputError(
                f"A toroidal hexagonal map needs an even number of rows to close, not {rows}. "
                f"Use the shape ({rows + 1}, {columns}), or the rectangular topology."
            )

    @property
    def n_units(self) -> int:
        """How many units there are."""
        return self.shape[0] * self.shape[1]

    @property
    def phases(self) -> int:
        """After how many rows the pattern repeats; each row is 1 / phases right of the last."""
        return 2 if self.topology == "hexagonal" else 1

    @property
    def squared_row_height(self) -> float:
        """The squared distance between rows. The square is exact, so squared distances are too."""
        return 0.75 if self.topology == "hexagonal" else 1.0

    @property
    def periods(self) -> tuple[float, float]:
        """After how many steps across, and rows down, the map meets itself."""
        return (self.shape[1], self.shape[0]) if self.toroidal else (math.inf, math.inf)

    @cached_property
    def places(self) -> Floats:
        """(units, 2): each unit's steps across and rows down."""
        rows, columns = np.divmod(np.arange(self.n_units), self.shape[1])
        return np.column_stack([columns + rows % self.phases / self.phases, rows])

    @cached_property
    def positions(self) -> Floats:
        """(units, 2): each unit's x and y in the plane."""
        return self.places * [1, math.sqrt(self.squared_row_height)]

    def positions_of(self, units: Ints) -> Floats:
        """(rows, 2): the x and y of these units; NaN for -1."""
        return np.vstack([self.positions, [np.nan, np.nan]]).take(units, axis=0)

    @cached_property
    def outline(self) -> Floats:
        """(corners, 2): the corners of a unit's cell, in order, relative to its position."""
        corners = 6 if self.topology == "hexagonal" else 4
        angles = (np.arange(corners) + 0.5) * 2 * math.pi / corners
        radius = 0.5 / math.cos(math.pi / corners)
        return np.column_stack([radius * np.cos(angles), radius * np.sin(angles)])

    @cached_property
    def neighbours(self) -> Ints:
        """(units, 6 or 8): each unit's neighbours in ascending order, then -1 for each it lacks."""
        units = np.arange(self.n_units)[:, None]
        rows, columns = np.divmod(units, self.shape[1])
        down, across = np.divmod(np.arange(9), 3)
        around = (rows + down - 1) % self.shape[0] * self.shape[1]
        around = np.sort(around + (columns + across - 1) % self.shape[1], axis=1)
        kept = self.adjacent(units, around) & (np.diff(around, prepend=-1) > 0)
        ordered = np.sort(np.where(kept, around, self.n_units), axis=1)[:, : 10 - 2 * self.phases]
        return np.where(ordered < self.n_units, ordered, -1)

    def adjacent(self, a: Ints, b: Ints) -> Flags:
        """Whether units are neighbours. On a rectangular grid, diagonal ones are."""
        steps = self.places[a] - self.places[b]
        squares = self.squared_across(steps[..., 0]) + self.squared_down(steps[..., 1])
        return (squares > 0) & (squares <= 2)

    def squared_across(self, steps: Floats) -> Floats:
        """What a difference in steps across adds to a squared distance."""
        return _shorter_way(steps, self.periods[0]) ** 2

    def squared_down(self, rows: Floats) -> Floats:
        """What a difference in rows adds to a squared distance."""
        return _shorter_way(rows, self.periods[1]) ** 2 * self.squared_row_height


def _shorter_way(steps: Floats, period: float) -> Floats:
    shorter: Floats = np.minimum(np.abs(steps), period - np.abs(steps))
    return shorter
