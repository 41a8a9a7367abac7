"""A rule as plain data, which scores one record on the standard library alone.

An exported module embeds this file, and the SQL is written from the same records.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement, repeat, starmap
from math import dist, hypot, isfinite, isinf, isnan, log, nan
from operator import mul, sub
from struct import pack, unpack
from typing import Any

from somlens.files.notation import Notation, Vocabulary
from somlens.files.objects import code_of, reading_of, text_of

Vector = Sequence[float]
Matrix = Sequence[Vector]

# The features of this many different cells of each column are remembered.
_REMEMBERED = 4096


@dataclass(frozen=True)
class NumberInput:
    """A column whose number is clipped, halved, perhaps logged, and then scaled to one feature."""

    name: str
    notation: Notation
    floor: float
    ceiling: float
    log_shift: float | None
    origin: float
    width: float

    def features(self, cell: Any) -> Vector:
        if type(cell) in self._bare and isfinite(cell):
            value = cell
        else:
            value, how, _ = reading_of(cell, self.notation, self.notation.decimal or ".")
            if isinf(value) or (how == "unread" and self.notation.form not in ("scale", "tick")):
                raise ValueError(f"Column {self.name!r}: cannot read {cell!r}.")
        if not self.floor <= value <= self.ceiling:
            value = (
                self.floor if value < self.floor else self.ceiling if value > self.floor else nan
            )
        half = value / 2 if self.log_shift is None else log(value / 2 + self.log_shift / 2)
        return ((half - self.origin) / self.width,)

    @cached_property
    def _bare(self) -> tuple[type, ...]:
        """The types of cell that are their own value."""
        return (float, int) if self.notation.form == "amount" and not self.notation.codes else ()


@dataclass(frozen=True)
class CategoryInput:
    """A column of labels, with a 0/1 feature for each `indicated` one. An unseen one is blank."""

    name: str
    vocabulary: Vocabulary
    indicated: Sequence[int]

    def features(self, cell: Any) -> Vector:
        code = code_of(cell, self.vocabulary)
        return [nan if code < 0 else float(code == at) for at in self.indicated]


@dataclass(frozen=True)
class OptionsInput:
    """A column of lists, with a 0/1 feature for each option."""

    name: str
    vocabulary: Vocabulary
    separator: str

    def features(self, cell: Any) -> Vector:
        bits = self.vocabulary.bits(text_of(cell), self.separator)
        return [float(bits >> at & 1) for at in range(len(self.vocabulary.levels))]


Input = NumberInput | CategoryInput | OptionsInput


@dataclass(frozen=True)
class Prototypes:
    """Centres, or the units of a map. A blank is left out of the distance to each."""

    metric: str
    weights: Vector
    points: Matrix

    def costs(self, features: Vector) -> list[float]:
        """A number for each prototype, which is least for the nearest."""
        if self.metric == "manhattan":
            return self._manhattan(features)
        point, others = list(map(mul, features, self._scales)), self._scaled
        if isnan(sum(point)):
            known = [at for at, value in enumerate(point) if not isnan(value)]
            point, *others = ([own[at] for at in known] for own in (point, *others))
        if self.metric == "cosine":
            return [-sum(map(mul, point, other)) / (hypot(*other) or 1) for other in others]
        return list(map(dist, repeat(tuple(point)), others))

    def _manhattan(self, features: Vector) -> list[float]:
        # Under this metric ties are common, so each step must round as the model's own does.
        singles = unpack(layout := f"{len(features)}f", pack(layout, *features))
        known = [(at, x, self.weights[at]) for at, x in enumerate(singles) if not isnan(x)]
        costs = []
        for other in self.points:
            cost = 0.0
            for at, value, weight in known:
                cost += weight * abs(value - other[at])
            costs.append(cost)
        return costs

    @cached_property
    def _scales(self) -> Vector:
        return [weight**0.5 for weight in self.weights]

    @cached_property
    def _scaled(self) -> Matrix:
        return [tuple(map(mul, point, self._scales)) for point in self.points]


@dataclass(frozen=True)
class Gaussians:
    """Gaussians on a few axes. A blank is integrated out of the likelihood under each.

    With y = (features - `origin`) * `scales` and z = `axes` @ y, a part's cost (-2 log density) is
    its quadratic form in (*z, 1), plus `penalty` times the squared length of y.
    """

    origin: Vector
    scales: Vector
    axes: Matrix
    forms: Sequence[Matrix]
    penalty: float

    def costs(self, features: Vector) -> list[float]:
        """A number for each Gaussian, which is least for the likeliest."""
        y = tuple(map(mul, map(sub, features, self.origin), self.scales))
        if isnan(sum(y)):
            moves = [[*(a[at] for a in self.axes), 0.0] for at, x in enumerate(y) if isnan(x)]
            point = [*self._project(tuple(0.0 if isnan(x) else x for x in y)), 1.0]
            return [self._marginal(form, [*moves, point]) for form in self.forms]
        pairs = combinations_with_replacement((*self._project(y), 1.0), 2)
        return self._apply_forms(tuple(starmap(mul, pairs)))

    @cached_property
    def coefficients(self) -> Matrix:
        """For each part, what multiplies the product of each pair of (*z, 1)."""
        pairs = list(combinations_with_replacement(range(len(self.axes) + 1), 2))
        return [[form[i][j] * (1 if i == j else 2) for i, j in pairs] for form in self.forms]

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
        return _multiplier(self.axes)

    @cached_property
    def _apply_forms(self) -> Callable[[Vector], list[float]]:
        return _multiplier(self.coefficients)


def _multiplier(matrix: Matrix) -> Callable[[Vector], list[float]]:
    """The function that multiplies `matrix` by a vector whose length is near 1.

    It finds each product from a distance, since `dist` is four times as quick as a sum of products.
    """
    lengths = [hypot(*row) for row in matrix]
    rows = [
        (length / 2, tuple(entry / (length or 1) for entry in row))
        for row, length in zip(matrix, lengths, strict=True)
    ]

    def times(vector: Vector) -> list[float]:
        squares = 1 + hypot(*vector) ** 2
        return [half * (squares - dist(direction, vector) ** 2) for half, direction in rows]

    return times


@dataclass(frozen=True)
class Scorer:
    """The columns that count, the parts to which rows go, and the cluster of each part."""

    inputs: Sequence[Input]
    parts: Prototypes | Gaussians
    clusters: Sequence[int]

    def predict(self, record: Mapping[Any, object]) -> int:
        """The record's cluster, or -1 if it has nothing usable."""
        features: list[float] = []
        for name, read, remembered in self._readers:
            cell = record[name] if name in record else _find(name, record)
            features += remembered(cell) if type(cell) is str else read(cell)
        if all(map(isnan, features)):
            return -1
        costs = self.parts.costs(features)
        return self.clusters[costs.index(min(costs))]

    @cached_property
    def _readers(self) -> list[tuple[str, Callable[[Any], Vector], Callable[[Any], Vector]]]:
        return [
            (own.name, own.features, lru_cache(_REMEMBERED)(own.features)) for own in self.inputs
        ]


def _find(name: str, record: Mapping[Any, object]) -> object:
    """The cell whose key is `name` as text without spaces around it."""
    for key, cell in record.items():
        if str(key).strip() == name:
            return cell
    raise ValueError(f"The record lacks the column {name!r}. Add it, if only as None.")
