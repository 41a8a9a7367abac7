"""The parts of a rule as plain data: prototypes or Gaussians, on the standard library alone.

Each kind first rules out, by bounds, the parts that cannot win a record. Most often those that
are left belong to one cluster, and no cost need be found at all.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations_with_replacement, repeat, starmap
from math import dist, hypot, isnan, log
from operator import mul, sub
from struct import pack, unpack

from somlens.model.export.shortlist import Shortlist

Vector = Sequence[float]
Matrix = Sequence[Vector]
Contest = tuple[Sequence[int], Callable[[Sequence[int]], list[float]]]
"""The rising numbers of the parts that can win, and what gives their costs. The least wins."""

# Up to this many prototypes are measured sooner than they are shortlisted.
_FEW = {"euclidean": 64, "cosine": 16, "manhattan": 8}


@dataclass(frozen=True)
class Prototypes:
    """Centres, or the units of a map. A blank is left out of the distance to each."""

    metric: str
    weights: Vector
    points: Matrix
    clusters: Sequence[int]

    def contest(self, features: Vector) -> Contest:
        shortlist, seen = self._shortlist, features
        if shortlist and self.metric == "cosine":
            # A blank changes the lengths of the prototypes, and so their directions.
            if (length := hypot(*map(mul, features, self._scales))) > 0:
                seen = [value / length for value in features]
            else:
                shortlist = None
        rivals = shortlist.rivals(seen) if shortlist else range(len(self.points))
        return rivals, partial(
            self._manhattan if self.metric == "manhattan" else self._costs, features
        )

    def _costs(self, features: Vector, rivals: Sequence[int]) -> list[float]:
        point: Vector = tuple(map(mul, features, self._scales))
        others: Matrix = list(map(self._scaled.__getitem__, rivals))
        if isnan(sum(point)):
            known = [at for at, value in enumerate(point) if not isnan(value)]
            point, *others = ([own[at] for at in known] for own in (point, *others))
        if self.metric == "cosine":
            return [-sum(map(mul, point, other)) / (hypot(*other) or 1) for other in others]
        return list(map(dist, repeat(point), others))

    def _manhattan(self, features: Vector, rivals: Sequence[int]) -> list[float]:
        # Under this metric ties are common, so each step must round as the model's own does.
        singles = unpack(layout := f"{len(features)}f", pack(layout, *features))
        known = [(at, x, self.weights[at]) for at, x in enumerate(singles) if not isnan(x)]
        costs = []
        for other in map(self.points.__getitem__, rivals):
            cost = 0.0
            for at, value, weight in known:
                cost += weight * abs(value - other[at])
            costs.append(cost)
        return costs

    @cached_property
    def _scales(self) -> Vector:
        return self.weights if self.metric == "manhattan" else [w**0.5 for w in self.weights]

    @cached_property
    def _scaled(self) -> Matrix:
        return [tuple(map(mul, point, self._scales)) for point in self.points]

    @cached_property
    def _shortlist(self) -> Shortlist | None:
        if len(self.points) <= _FEW[self.metric]:
            return None
        points, scales = self._scaled, self._scales
        tops, power = scales, 1 if self.metric == "manhattan" else 2
        if self.metric == "cosine":
            if not (shortest := min(starmap(hypot, points))):
                return None
            points, tops = list(map(_direction, points)), [min(s / shortest, 1) for s in scales]
        return Shortlist(points, self.clusters, scales, tops, power)


def _direction(point: Vector) -> tuple[float, ...]:
    return tuple(map(mul, point, repeat(1 / hypot(*point))))


@dataclass(frozen=True)
class QuadraticForms:
    """Gaussians on a few axes. A blank is integrated out of the likelihood under each.

    With y = (features - `origin`) * `scales` and z = `axes` @ y, a part's cost (-2 log density) is
    its quadratic form in (*z, 1), plus `penalty` times the squared length of y.
    """

    origin: Vector
    scales: Vector
    axes: Matrix
    forms: Sequence[Matrix]
    penalty: float
    means: Matrix
    bounds: Matrix
    """For each part: its cost at its mean, and the least and the most that a squared distance of 1
    from there adds. These leave out a term that all parts share."""
    clusters: Sequence[int]

    def contest(self, features: Vector) -> Contest:
        y = tuple(map(mul, map(sub, features, self.origin), self.scales))
        if isnan(sum(y)):
            return range(len(self.forms)), partial(self._marginals, y)
        z = tuple(self._project(y))
        spans = [
            (start + least * (square := distance * distance), start + most * square)
            for distance, (start, least, most) in zip(
                map(dist, repeat(z), self.means), self.bounds, strict=True
            )
        ]
        limit = min([most for _, most in spans])
        return [at for at, span in enumerate(spans) if span[0] <= limit], partial(self._costs, z)

    @cached_property
    def coefficients(self) -> Matrix:
        """For each part, what multiplies the product of each pair of (*z, 1)."""
        pairs = list(combinations_with_replacement(range(len(self.axes) + 1), 2))
        return [[form[i][j] * (1 if i == j else 2) for i, j in pairs] for form in self.forms]

    def _costs(self, z: Vector, rivals: Sequence[int]) -> list[float]:
        products = tuple(starmap(mul, combinations_with_replacement((*z, 1.0), 2)))
        return _products([self._form_rows[at] for at in rivals], products)

    def _marginals(self, y: Vector, rivals: Sequence[int]) -> list[float]:
        moves = [[*(axis[at] for axis in self.axes), 0.0] for at, x in enumerate(y) if isnan(x)]
        point = [*self._project(tuple(0.0 if isnan(x) else x for x in y)), 1.0]
        return [self._marginal(self.forms[at], [*moves, point]) for at in rivals]

    def _marginal(self, form: Matrix, vectors: Matrix) -> float:
        """The cost at the last vector, integrated over moves along the others, by elimination."""
        images = [[sum(map(mul, row, vector)) for row in form] for vector in vectors]
        matrix = [[sum(map(mul, image, vector)) for vector in vectors] for image in images]
        log_determinant = 0.0
        while len(matrix) > 1:
            (pivot, *first), *rest = matrix
            pivot = max(pivot + self.penalty, 1e-13 * self.penalty)
            log_determinant += log(pivot)
            matrix = [
                [entry - lead / pivot * above for entry, above in zip(row, first, strict=True)]
                for lead, *row in rest
            ]
        return matrix[0][0] + log_determinant

    @cached_property
    def _project(self) -> Callable[[Vector], list[float]]:
        return partial(_products, list(map(_polar, self.axes)))

    @cached_property
    def _form_rows(self) -> list[tuple[float, Vector]]:
        return list(map(_polar, self.coefficients))


def _polar(row: Vector) -> tuple[float, Vector]:
    """Half of the row's length, and its direction."""
    return hypot(*row) / 2, _direction(row) if any(row) else row


def _products(rows: Sequence[tuple[float, Vector]], vector: Vector) -> list[float]:
    """The product of each `_polar` row with a vector whose length is near 1.

    It finds each from a distance, since `dist` is four times as quick as a sum of products.
    """
    squares = 1 + hypot(*vector) ** 2
    return [half * (squares - dist(direction, vector) ** 2) for half, direction in rows]
