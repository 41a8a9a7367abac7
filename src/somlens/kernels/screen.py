"""The nearest-prototype search at float32 speed, with a proof for each answer.

Rows are centred, scaled and packed into tiles, and each tile is scored against four prototypes at
a time in registers. Besides a winner, each row gets a margin: a lower bound, allowing for every
rounding, on how much farther the next prototype is. Where the margin is not positive, float32
cannot tell, and `exact.settle_kernel` decides.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import inline, kernel
from somlens.kernels.exact import COSINE, MANHATTAN
from somlens.kernels.lanes import (
    EVERY_LANE,
    STRIP,
    WIDTH,
    bits,
    fill,
    lesser,
    load,
    load_strip,
    magnitude,
    multiply_add,
    root,
    store,
    total,
    where,
    zero_strip,
)
from somlens.kernels.ranking import FAR, keep_two_best, no_ranking
from somlens.kernels.tiles import CENTRE, ORIGIN, ROUNDOFF, SCALE, UNDERFLOW, pack, squared_lengths

# This many prototypes are scored at once, so their number is padded to a multiple of it.
GROUP = 4
# A prepared prototype ends with the value that its score starts from: first that for scoring by
# products, and then that for scoring by differences.
EXTRA_COLUMNS = 2

_ZERO = np.float32(0)


class Prepared(NamedTuple):
    """Prototypes as `prepare_prototypes` leaves them. Distances are multiplied by `zoom`."""

    zoom: float
    transform: Floats
    prototypes: Floats
    squared_radius: float


@inline
def _offsets(points: Floats, j: int, transform: Floats, column: int) -> Any:
    """A strip of a point, transformed."""
    width, left = points.shape[1], points.shape[1] - column
    origin = load_strip(transform, ORIGIN * width + column, left)
    scale = load_strip(transform, SCALE * width + column, left)
    return (load_strip(points, j * width + column, left) - origin) * scale


@kernel
def prepare_prototypes(
    points: Floats, zoom: float, transform: Floats, prototypes: Floats
) -> tuple[float, float]:
    """Return the zoom and the longest prototype's squared length, and fill `prototypes`.

    They are the transformed `points`, as (groups, columns, GROUP), and negated so that scoring only
    adds. The transform's origin is set to the most central point, as rounding grows with the
    distance from it. Its scale is multiplied by `zoom` or, if that is 0, by the zoom that brings
    the points within [-1, 1].
    """
    n_points, n_columns = points.shape
    for column in range(n_columns):
        transform[ORIGIN, column] = 0
    for j in range(n_points):
        for column in range(n_columns):
            transform[ORIGIN, column] += points[j, column] * (1 / n_points)
    central, least, most = 0, np.inf, 0.0
    for j in range(n_points):
        spans = zero_strip()
        for column in range(0, n_columns, STRIP):
            spans = spans + magnitude(_offsets(points, j, transform, column))
        span = total(spans)
        if span < least:
            central, least = j, span
        most = span if span > most else most
    if zoom == 0:
        zoom = 0.5 / most if most > 1e-300 else 1.0
    for column in range(n_columns):
        transform[ORIGIN, column] = points[central, column]
        transform[SCALE, column] *= zoom
    longest = 0.0
    for j in range(len(prototypes) * GROUP):
        squares, group, place = zero_strip(), j // GROUP, j % GROUP
        own = j if j < n_points else central
        for column in range(0, n_columns, STRIP):
            offsets = _offsets(points, own, transform, column)
            squares = squares + offsets * offsets
        for column in range(n_columns):
            offset = transform[ORIGIN, column] - points[own, column]
            prototypes[group, column, place] = offset * transform[SCALE, column]
        square = total(squares)
        longest = square if square > longest else longest
        prototypes[group, n_columns, place] = square / 2 if j < n_points else FAR
        prototypes[group, n_columns + 1, place] = 0 if j < n_points else FAR
    return zoom, longest


@inline
def _move_to_sphere(tile: Floats, transform: Floats) -> None:
    """Bring a tile's rows to length 1, where the order by cosine is the order by distance."""
    squares = squared_lengths(tile, transform.shape[1])
    in_range = where(squares < 1 / UNDERFLOW, squares, np.nan)
    factors = 1 / root(where(squares < UNDERFLOW, np.nan, in_range))
    for column in range(transform.shape[1]):
        store(
            tile, column * WIDTH, load(tile, column * WIDTH) * factors - transform[CENTRE, column]
        )


@inline
def _add_product(scores: Any, values: Any, observed: Any, negated: float) -> Any:
    return multiply_add(values, negated, scores)


@inline
def _add_square(scores: Any, values: Any, observed: Any, negated: float) -> Any:
    difference = multiply_add(observed, negated, values)
    return multiply_add(difference, difference, scores)


@inline
def _add_magnitude(scores: Any, values: Any, observed: Any, negated: float) -> Any:
    return scores + magnitude(multiply_add(observed, negated, values))


def _blank_masker(add: Callable[..., Any]) -> Callable[..., Any]:
    @inline
    def mask_blanks(tile: Floats, transform: Floats) -> Any:
        """Each row's cost to the origin; NaN if the row has nothing usable.

        The tile's blanks become 0, and its second half becomes 1 where a cell is observed.
        """
        size, usable = fill(_ZERO), fill(_ZERO)
        for column in range(transform.shape[1]):
            values = load(tile, column * WIDTH)
            observed = where(values == values, fill(_ZERO) + 1, 0)
            values = where(values == values, values, 0)
            store(tile, column * WIDTH, values)
            store(tile, (tile.shape[1] + column) * WIDTH, observed)
            size = add(size, values, observed, _ZERO)
            usable = usable + observed * (1 if transform[SCALE, column] > 0 else 0)
        return where(usable == 0, np.nan, size)

    return mask_blanks


def _scorer(add: Callable[..., Any], by_products: bool) -> Callable[..., Any]:
    @inline
    def score(tile: Floats, prototypes: Floats, group: int) -> Any:
        """A tile's scores against each prototype of a group."""
        n_columns = prototypes.shape[1] - EXTRA_COLUMNS
        first = np.uintp(n_columns if by_products else n_columns + 1)
        a, b = fill(prototypes[group, first, 0]), fill(prototypes[group, first, 1])
        c, d = fill(prototypes[group, first, 2]), fill(prototypes[group, first, 3])
        for column in range(n_columns):
            values = load(tile, column * WIDTH)
            observed = load(tile, (tile.shape[1] + column) * WIDTH)
            a = add(a, values, observed, prototypes[group, column, 0])
            b = add(b, values, observed, prototypes[group, column, 1])
            c = add(c, values, observed, prototypes[group, column, 2])
            d = add(d, values, observed, prototypes[group, column, 3])
        return a, b, c, d

    return score


def _ranker(score: Callable[..., Any]) -> Callable[..., Any]:
    @inline
    def rank(tile: Floats, prototypes: Floats, excluded: Ints, start: int) -> Any:
        """The best and second-best score of each row in a tile, and who has the best."""
        # The second best is in another group than the best, or at another place in its group. So
        # it is enough to rank the groups' least scores and the places', which takes fewer steps.
        groups, p, q, r, s = no_ranking(), fill(FAR), fill(FAR), fill(FAR), fill(FAR)
        for group in range(len(prototypes)):
            a, b, c, d = score(tile, prototypes, group)
            if len(excluded):
                out = load(excluded, start) - group * GROUP
                a, b = where(out == 0, FAR, a), where(out == 1, FAR, b)
                c, d = where(out == 2, FAR, c), where(out == 3, FAR, d)
            p, q, r, s = lesser(a, p), lesser(b, q), lesser(c, r), lesser(d, s)
            groups = keep_two_best(groups, lesser(lesser(a, b), lesser(c, d)), group)
        places = keep_two_best((p, fill(FAR), fill(np.int32(0))), q, 1)
        places = keep_two_best(keep_two_best(places, r, 2), s, 3)
        return groups[0], lesser(groups[1], places[1]), groups[2] * GROUP + places[2]

    return rank


score_by_products = _scorer(_add_product, True)
rank_by_products = _ranker(score_by_products)


@inline
def _margins_from_products(best: Any, second: Any, squares: Any, error: Any) -> Any:
    """Margins from the scores |c|^2 / 2 - x.c, which are (distance^2 - |x|^2) / 2.

    `squares` is at least |x|^2, and no score is off by more than `error`.
    """
    # The margin is (d2^2 - d1^2) / (d1 + d2), and d1 + d2 is at most sqrt(2 (d1^2 + d2^2)).
    return (second - best - 2 * error) / root(squares + best + second + 2 * error)


@inline
def margins_in_float32(
    best: Any, second: Any, squares: Any, squared_radius: float, n_columns: int
) -> Any:
    """Margins from scores by products, with the worst-case error of a float32 dot product."""
    slack = (n_columns + 8) * ROUNDOFF
    # A prototype at more than twice (|x| + the second distance) from the origin is out of the
    # running whatever its rounding, so one outlier does not blunt the search among the others.
    rivals = 16 * (squares + magnitude(second))
    rivals = where(rivals < squared_radius, rivals, squared_radius)
    # A score rounds in proportion to |c|^2 / 2 + |c||x|, and brute force in proportion to |x|^2.
    terms = rivals * 0.5 + root(rivals * squares + 1 / FAR) + ROUNDOFF * squares
    return _margins_from_products(best, second, squares * (1 + slack), slack * terms + UNDERFLOW)


@inline
def _margins_from_distances(best: Any, second: Any, length: Any, n_columns: int) -> Any:
    """Margins from distances that were summed in float32, for rows of this length."""
    slack = (n_columns + 8) * ROUNDOFF
    return second - best - slack * 2 * (second + length) - UNDERFLOW**0.5


@cache
def screen_kernel(metric: int, blanks: bool) -> Callable[..., int]:
    """The kernel that fills `labels` and `margins` for WIDTH or more picked rows.

    It returns 1 if it left any row unsure, else 0. A row with blanks that it was not made for gets
    the margin NaN, and where most rows have them it returns -1 at once. Each row's prototype in
    `excluded`, unless that is empty, is left out.
    """
    by_products = metric != MANHATTAN and not blanks
    add = _add_product if by_products else _add_magnitude if metric == MANHATTAN else _add_square
    rank = rank_by_products if by_products else _ranker(_scorer(add, False))
    mask_blanks = _blank_masker(add)

    @kernel
    def screen(
        rows: Floats,
        picked: Ints,
        prepared: Prepared,
        excluded: Ints,
        tile: Floats,
        labels: Ints,
        margins: Floats,
    ) -> int:
        _, transform, prototypes, squared_radius = prepared
        n_columns, unsure = rows.shape[1], 0
        for first in range(0, len(picked), WIDTH):
            # The last tile overlaps the one before it, so that it needs no padding.
            start = first if first + WIDTH < len(picked) else len(picked) - WIDTH
            pack(rows, picked, start, transform, tile)
            if metric == COSINE:
                _move_to_sphere(tile, transform)
            if by_products:
                size = squared_lengths(tile, n_columns)
                if (
                    metric != COSINE
                    and bits(size != size)
                    and total(where(size != size, fill(_ZERO) + 1, -1)) > 0
                ):
                    return -1
            else:
                size = mask_blanks(tile, transform)
            best, second, winner = rank(tile, prototypes, excluded, start)
            if metric == MANHATTAN:
                margin = _margins_from_distances(best, second, size, n_columns)
            elif blanks:
                margin = _margins_from_distances(root(best), root(second), root(size), n_columns)
            else:
                margin = margins_in_float32(best, second, size, squared_radius, n_columns)
            if metric == COSINE:
                # Rounding in the move to the sphere can turn a row by this much.
                margin = margin - 16 * ROUNDOFF
            store(labels, start, winner)
            store(margins, start, margin)
            unsure |= bits(margin > 0) != EVERY_LANE
        return unsure

    return screen
