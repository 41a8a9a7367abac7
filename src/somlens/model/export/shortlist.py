"""The few prototypes that can be the nearest, found without a step of Python for each.

Points are rounded to a lattice, on which a cost is a whole number. One long integer holds the
costs of all prototypes side by side, so one addition takes in a feature for all of them. By the
triangle inequality, no prototype is nearer than the lattice shows by more than the roundings.
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import filterfalse
from math import ceil, floor, hypot, isnan, nan, remainder
from operator import call, mul, sub
from struct import Struct

# The widest feature spans this many steps of the lattice. A coordinate must fit in a byte.
STEPS = 253
# The costs of up to this many features are fine enough in two bytes. More get four.
_FEW_FEATURES = 128
# The least cost among every so-manyth prototype is the first limit on the others.
_STRIDE = 7
# The long integers that are remembered take up to this many bytes.
_MOST_BYTES = 32_000_000
_TOP_BIT = bytes(byte >> 7 for byte in range(256))


class Shortlist:
    """Prototypes under the distance of this `power`: 1 for Manhattan, and 2 for Euclidean.

    `points` have been multiplied by `scales`, as each record's features will be. The list is right
    for any record, and short for one whose coordinates then lie between 0 and `tops`.
    """

    def __init__(
        self,
        points: Sequence[Sequence[float]],
        clusters: Sequence[int],
        scales: Sequence[float],
        tops: Sequence[float],
        power: int,
    ) -> None:
        self._order = sorted(range(n := len(points)), key=clusters.__getitem__)
        self._clusters = sorted(clusters)
        columns = list(zip(*(points[at] for at in self._order), strict=True))
        ends = [(min(0, *own), max(top, *own)) for own, top in zip(columns, tops, strict=True)]
        zoom = STEPS / max(high - low for low, high in ends)
        self._power, self._zooms = power, [scale * zoom for scale in scales]
        self._ends = [(floor(low * zoom), ceil(high * zoom)) for low, high in ends]
        self._columns = [
            bytes(round(x * zoom) - low for x in own)
            for own, (low, _) in zip(columns, self._ends, strict=True)
        ]
        self._error = max(self._length([remainder(x * zoom, 1) for x in p]) for p in points)

        # Each cost has a lane of the integer. Its top bit is spare, to show a difference's sign.
        code = "H" if len(ends) <= _FEW_FEATURES else "I"
        self._lane = Struct(f"<{code}")
        width = self._lane.size
        self._spare, self._n_bytes = 1 << 8 * width - 1, n * width
        self._scouts = Struct("<" + f"{(_STRIDE - 1) * width}x".join(code * ceil(n / _STRIDE)))
        self._ones = int.from_bytes(self._lane.pack(1) * n, "little")
        self._grain = sum((high - low) ** power for low, high in self._ends) // self._spare + 1
        costs = [abs(step) ** power // self._grain for step in range(-255, 256)]
        self._digits = bytes(cost & 255 for cost in costs), bytes(cost >> 8 for cost in costs)

        # Most one-hot features are 0, so sums start from the costs at 0 and add only the changes.
        self._at_zero = [self._costs(at, 0) for at in range(len(ends))]
        self._start = sum(self._at_zero)
        kept = _MOST_BYTES // (self._n_bytes * len(ends)) + 2
        self._changes = [lru_cache(kept)(partial(self._change, at)) for at in range(len(ends))]

    def rivals(self, features: Sequence[float]) -> list[int]:
        """Those that can be nearest, in rising order, or just one if they share a cluster.

        A feature that is NaN is left out.
        """
        costs, error = self._on_lattice(list(map(mul, features, self._zooms)))
        lanes, width = costs.to_bytes(self._n_bytes, "little"), self._lane.size
        limit = self._spare + self._limit(min(self._scouts.unpack_from(lanes)), error)
        leeways = (limit * self._ones - costs).to_bytes(self._n_bytes, "little")
        within = leeways[width - 1 :: width].translate(_TOP_BIT)
        at, near, read = within.find(1), {}, self._lane.unpack_from
        if self._clusters[at] == self._clusters[within.rfind(1)]:
            return [self._order[at]]
        while at >= 0:
            (near[at],) = read(lanes, width * at)
            at = within.find(1, at + 1)
        limit = self._limit(min(near.values()), error)
        return sorted([self._order[at] for at, cost in near.items() if cost <= limit])

    def _limit(self, cost: int, error: float) -> int:
        """The most that the nearest can cost on the lattice, if any prototype costs `cost`."""
        # Each feature's cost was rounded down. A hundredth of a step covers the error of floats.
        distance = ((cost + len(self._ends)) * self._grain) ** (1 / self._power)
        distance += 2 * (error + self._error) + 0.01
        return int(min(distance**self._power / self._grain, self._spare - 1))

    def _on_lattice(self, steps: list[float]) -> tuple[int, float]:
        """The costs at the nearest point of the lattice, and the distance to that point."""
        try:
            levels: list[float] = list(map(round, steps))
            changes, errors = list(map(call, self._changes, levels)), list(map(sub, steps, levels))
        except ValueError:  # A feature is blank, or beyond the lattice.
            levels = [
                round(x) if low <= x <= high else low if x < low else high if x > high else nan
                for x, (low, high) in zip(steps, self._ends, strict=True)
            ]
            changes = list(map(call, self._changes, levels))
            errors = list(filterfalse(isnan, map(sub, steps, levels)))
        return sum(filter(None, changes), self._start), self._length(errors)

    def _length(self, errors: list[float]) -> float:
        return hypot(*errors) if self._power == 2 else sum(map(abs, errors))

    def _change(self, feature: int, level: float) -> int:
        low, high = self._ends[feature]
        if level < low or level > high:
            raise ValueError
        return (0 if isnan(level) else self._costs(feature, int(level))) - self._at_zero[feature]

    def _costs(self, feature: int, level: int) -> int:
        """What one feature at this level adds to the cost of each prototype."""
        lanes, first = bytearray(self._n_bytes), 255 - level + self._ends[feature][0]
        for place, digits in enumerate(self._digits):
            table = digits[first : first + 256]
            lanes[place :: self._lane.size] = self._columns[feature].translate(table)
        return int.from_bytes(lanes, "little")
