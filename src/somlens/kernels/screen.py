"""The nearest-prototype search at float32 speed, with a proof for each answer.

Rows are centred, scaled and turned into tiles of WIDTH rows, and each tile is scored against
four prototypes at a time in registers. Besides a winner, each row gets a gap: a lower bound,
allowing for every rounding, on how much farther the next prototype is. Where the gap is not
positive, float32 cannot tell, and `exact.settle_kernel` decides.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import inline, kernel
from somlens.kernels.exact import COSINE, MANHATTAN
from somlens.kernels.lanes import (
    EVERY_LANE,
    WIDTH,
    bits,
    fill,
    load,
    magnitude,
    multiply_add,
    root,
    store,
    where,
)
from somlens.kernels.packing import CENTRE, ORIGIN, SCALE, ZERO, pack, squared_lengths

BLOCK = 4
EXTRA_COLUMNS = 2  # each prototype ends with its first score by products, then by differences

FAR = np.float32(1e37)  # the score of padding
ROUNDOFF = 2.0**-24
UNDERFLOW = 1e-30  # far above all that float32 can lose below its smallest normal number


@inline
def _move_to_sphere(tile: Floats, frame: Floats) -> None:
    """Between unit vectors, the order by cosine is the order by distance."""
    squares = squared_lengths(tile, frame.shape[1])
    in_range = where(squares < 1 / UNDERFLOW, squares, np.nan)
    factors = 1 / root(where(squares < UNDERFLOW, np.nan, in_range))
    for column in range(frame.shape[1]):
        store(tile, column * WIDTH, load(tile, column * WIDTH) * factors - frame[CENTRE, column])


@inline
def no_ranking() -> Any:
    """Each lane's best score, its second best, and who has the best, before any is seen."""
    return fill(FAR), fill(FAR), fill(np.int32(-1))


@inline
def keep_two_best(ranking: Any, scores: Any, prototype: int) -> Any:
    """`ranking` after one more prototype's scores."""
    best, second, winner = ranking
    loser = where(best < scores, scores, best)
    return (
        where(scores < best, scores, best),
        where(loser < second, loser, second),
        where(scores < best, prototype, winner),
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


def _blank_parter(add: Callable[..., Any]) -> Callable[..., Any]:
    @inline
    def part_blanks(tile: Floats, frame: Floats) -> Any:
        """Zero a tile's blanks, mark the rest in its second half, and give the rows' sizes."""
        size, usable = fill(ZERO), fill(ZERO)
        for column in range(frame.shape[1]):
            values = load(tile, column * WIDTH)
            observed = where(values == values, fill(ZERO) + 1, 0)
            values = where(values == values, values, 0)
            store(tile, column * WIDTH, values)
            store(tile, (tile.shape[1] + column) * WIDTH, observed)
            size = add(size, values, observed, ZERO)
            usable = usable + observed * (1 if frame[SCALE, column] > 0 else 0)
        return where(usable == 0, np.nan, size)

    return part_blanks


def _ranker(add: Callable[..., Any], by_products: bool) -> Callable[..., Any]:
    @inline
    def rank(tile: Floats, prototypes: Floats, barred: Ints, start: int) -> Any:
        """The best and second-best score of each row in a tile, and who has the best."""
        n_columns = prototypes.shape[1] - EXTRA_COLUMNS
        first = n_columns if by_products else n_columns + 1
        ranking = no_ranking()
        for j in range(0, len(prototypes), BLOCK):
            a, b = fill(prototypes[j, first]), fill(prototypes[j + 1, first])
            c, d = fill(prototypes[j + 2, first]), fill(prototypes[j + 3, first])
            for column in range(n_columns):
                values = load(tile, column * WIDTH)
                observed = load(tile, (tile.shape[1] + column) * WIDTH)
                a = add(a, values, observed, prototypes[j, column])
                b = add(b, values, observed, prototypes[j + 1, column])
                c = add(c, values, observed, prototypes[j + 2, column])
                d = add(d, values, observed, prototypes[j + 3, column])
            if len(barred):
                out = load(barred, start)
                a, b = where(out == j, FAR, a), where(out == j + 1, FAR, b)
                c, d = where(out == j + 2, FAR, c), where(out == j + 3, FAR, d)
            ranking = keep_two_best(keep_two_best(ranking, a, j), b, j + 1)
            ranking = keep_two_best(keep_two_best(ranking, c, j + 2), d, j + 3)
        return ranking

    return rank


@inline
def gaps_from_products(best: Any, second: Any, squares: Any, error: Any) -> Any:
    """Gaps from the scores |c|^2 / 2 - x.c, which are (distance^2 - |x|^2) / 2.

    `squares` is at least |x|^2, and no score is off by more than `error`.
    """
    # The gap is (d2^2 - d1^2) / (d1 + d2), and d1 + d2 is at most sqrt(2 (d1^2 + d2^2)).
    return (second - best - 2 * error) / root(squares + best + second + 2 * error)


@inline
def _gaps_in_float32(best: Any, second: Any, squares: Any, reach: float, n_columns: int) -> Any:
    slack = (n_columns + 8) * ROUNDOFF
    # A prototype at more than twice (|x| + the second distance) from the origin is out of the
    # running whatever its rounding, so one outlier does not blunt the search among the others.
    rivals = 16 * (squares + magnitude(second))
    rivals = where(rivals < reach, rivals, reach)
    # A score rounds in proportion to |c|^2 / 2 + |c||x|, and brute force in proportion to |x|^2.
    terms = rivals * 0.5 + root(rivals * squares + 1 / FAR) + ROUNDOFF * squares
    return gaps_from_products(best, second, squares * (1 + slack), slack * terms + UNDERFLOW)


@inline
def _gaps_from_distances(best: Any, second: Any, length: Any, n_columns: int) -> Any:
    slack = (n_columns + 8) * ROUNDOFF
    return second - best - slack * 2 * (second + length) - UNDERFLOW**0.5


@cache
def screen_kernel(metric: int, blanks: bool) -> Callable[..., int]:
    """The kernel that fills `labels` and `gaps` for picked rows, of which there are WIDTH or more.

    It returns 1 if it left any row unsure, else 0, or -1 at once if it meets a blank that it was
    not made for. Each row's prototype in `barred`, unless that is empty, is left out.
    """
    by_products = metric != MANHATTAN and not blanks
    add = _add_product if by_products else _add_magnitude if metric == MANHATTAN else _add_square
    rank, part_blanks = _ranker(add, by_products), _blank_parter(add)

    @kernel
    def screen(
        rows: Floats,
        picked: Ints,
        frame: Floats,
        prototypes: Floats,
        reach: float,
        barred: Ints,
        tile: Floats,
        labels: Ints,
        gaps: Floats,
    ) -> int:
        n_columns, unsure = rows.shape[1], 0
        for first in range(0, len(picked), WIDTH):
            start = first if first + WIDTH < len(picked) else len(picked) - WIDTH  # may overlap
            pack(rows, picked, start, frame, tile)
            if metric == COSINE:
                _move_to_sphere(tile, frame)
            if by_products:
                size = squared_lengths(tile, n_columns)
                if metric != COSINE and bits(size != size):
                    return -1
            else:
                size = part_blanks(tile, frame)
            best, second, winner = rank(tile, prototypes, barred, start)
            if metric == MANHATTAN:
                gap = _gaps_from_distances(best, second, size, n_columns)
            elif blanks:
                gap = _gaps_from_distances(root(best), root(second), root(size), n_columns)
            else:
                gap = _gaps_in_float32(best, second, size, reach, n_columns)
            if metric == COSINE:
                gap = gap - 16 * ROUNDOFF  # how far the move to the sphere can turn a row
            store(labels, start, winner)
            store(gaps, start, gap)
            unsure |= bits(gap > 0) != EVERY_LANE
        return unsure

    return screen


@kernel
def aim(points: Floats, zoom: float, frame: Floats, prototypes: Floats) -> tuple[float, float]:
    """Set a frame's origin, multiply its scale by `zoom`, and put `points` into it, negated.

    The origin is the most central point, as rounding grows with the distance from it. A zoom of
    0 is replaced by the one that brings the points within [-1, 1]. Returns the zoom and the reach:
    the squared length of the longest prototype.
    """
    n_points, n_columns = points.shape
    for column in range(n_columns):
        frame[ORIGIN, column] = 0
    for j in range(n_points):
        for column in range(n_columns):
            frame[ORIGIN, column] += points[j, column] * (1 / n_points)
    central, least, most = 0, np.inf, 0.0
    for j in range(n_points):
        span = 0.0
        for column in range(n_columns):
            span += abs(points[j, column] - frame[ORIGIN, column]) * frame[SCALE, column]
        if span < least:
            central, least = j, span
        most = span if span > most else most
    if zoom == 0:
        zoom = 0.5 / most if most > 1e-300 else 1.0
    for column in range(n_columns):
        frame[ORIGIN, column] = points[central, column]
        frame[SCALE, column] *= zoom
    longest = 0.0
    for j in range(len(prototypes)):
        square = 0.0
        for column in range(n_columns):
            offset = frame[ORIGIN, column] - points[j if j < n_points else central, column]
            prototypes[j, column] = offset * frame[SCALE, column]
            square += (offset * frame[SCALE, column]) * (offset * frame[SCALE, column])
        longest = square if square > longest else longest
        prototypes[j, n_columns] = square / 2 if j < n_points else FAR
        prototypes[j, n_columns + 1] = 0 if j < n_points else FAR
    return zoom, longest
