"""A search in 16-bit integers that scores only the prototypes that can win.

A bundle of near rows (`copy16.py`) keeps a *gap* for each prototype: a lower bound on how much
farther it is from any of those rows than the row's nearest. A prototype is scored only once the
moves may have closed its gap. This is Elkan's bound ("Using the triangle inequality to accelerate
k-means", 2003), shared between rows so that they can be scored together.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from somlens.arrays import Floats, Ints
from somlens.kernels.compiling import inline, kernel
from somlens.kernels.copy16 import FULL, Copy, Rounded, add_pair_products
from somlens.kernels.costs import pair_cost
from somlens.kernels.exact import COSINE
from somlens.kernels.lanes import (
    EVERY_LANE,
    WIDTH,
    bits,
    fill,
    first_bit,
    lesser,
    load,
    lowest,
    multiply_add,
    prefetch,
    root,
    store,
    to_float,
    where,
)
from somlens.kernels.ranking import FAR, keep_two_best, list_lanes, no_ranking
from somlens.kernels.screen import GROUP
from somlens.kernels.tiles import ROUND_DOWN, ROUND_UP, ROUNDOFF

# Float32 puts a squared distance off by less than this share of the row's squared length, beside
# a share of the distance that `_slack` covers.
_ERROR = 48 * ROUNDOFF
# A bundle is prefetched in this many parts.
_PARTS = 4


class Scores(NamedTuple):
    """Room for one bundle: the prototypes scored, their scores, and some lanes for each tile.

    `near` holds the places in `listed` of those that may be some row's nearest. The lists, and
    `gaps`, have 2 * WIDTH places to spare.
    """

    listed: Ints
    near: Ints
    gaps: Floats
    scores: Floats
    best: Floats
    limits: Floats


@inline
def _slack(n_pairs: int) -> Any:
    """How far rounding can move a point of length 1, with a little to spare."""
    return np.float32(((np.sqrt(2 * n_pairs) / 2 + 0.1) / FULL + 2 * n_pairs * ROUNDOFF) * 1.01)


@inline
def _squares(length: Any, slack: float) -> Any:
    """More than a rounded row's squared length. The excess acts as one more, harmless, column."""
    return length * length * (1 + 3 * slack + _ERROR)


@inline
def _list_closed(gaps: Floats, moves: Floats, growth: Any, listed: Ints, n_listed: int) -> int:
    """Shrink the gaps, and return the length of the list after adding those that have closed."""
    for at in range(0, len(gaps), WIDTH):
        shrunk = load(gaps, at) - (fill(growth) if growth else load(moves, at))
        store(gaps, at, where(shrunk > 0, shrunk * ROUND_DOWN, FAR))
        closed = EVERY_LANE - bits(shrunk > 0)
        if closed or not growth:
            n_listed = list_lanes(closed, at, listed, n_listed)
    for spare in range(GROUP - 1):
        listed[np.uintp(n_listed + spare)] = listed[0]
    return n_listed


@inline
def _keep(products: Any, scale: Any, rounded: Rounded, j: Any, scores: Floats, at: int) -> Any:
    """A prototype's scores from its products with a tile, after storing them."""
    own = multiply_add(to_float(products) * rounded.steps[j], scale, rounded.half_squares[j])
    store(scores, at, own)
    return own


@inline
def _score(copy: Copy, bundle: int, rounded: Rounded, room: Scores, first: int, stop: int) -> Any:
    """Score a stretch of the list, renew the reaches, and return the most that one has grown.

    A score is (distance^2 - |row|^2) / 2.
    """
    _, n_tiles, n_pairs, _ = copy.pairs.shape
    listed, slack, growth = room.listed, _slack(n_pairs), fill(np.float32(0))
    for i in range(first, stop, GROUP):
        p, q = np.uint32(listed[np.uintp(i)]), np.uint32(listed[np.uintp(i + 1)])
        r, s = np.uint32(listed[np.uintp(i + 2)]), np.uint32(listed[np.uintp(i + 3)])
        for tile in range(n_tiles):
            number = bundle * n_tiles + tile
            # The next bundle is fetched bit by bit, or it would push this one out of the cache.
            part = i // GROUP * n_tiles + tile if i < _PARTS * GROUP else 0
            ahead = ((bundle + 1) * n_tiles * _PARTS + part) * n_pairs * (WIDTH // _PARTS)
            a = b = c = d = fill(np.int32(0))
            for pair in range(n_pairs):
                prefetch(copy.pairs, ahead + pair * (WIDTH // _PARTS))
                values = load(copy.pairs, (number * n_pairs + pair) * WIDTH)
                a = add_pair_products(a, values, rounded.pairs[p, pair])
                b = add_pair_products(b, values, rounded.pairs[q, pair])
                c = add_pair_products(c, values, rounded.pairs[r, pair])
                d = add_pair_products(d, values, rounded.pairs[s, pair])
            scale = load(copy.lengths, number * WIDTH) * (-1 / FULL)
            best = load(room.best, tile * WIDTH) if i else fill(FAR)
            at, each = (i * n_tiles + tile) * WIDTH, n_tiles * WIDTH
            best = lesser(_keep(a, scale, rounded, p, room.scores, at), best)
            best = lesser(_keep(b, scale, rounded, q, room.scores, at + each), best)
            best = lesser(_keep(c, scale, rounded, r, room.scores, at + 2 * each), best)
            best = lesser(_keep(d, scale, rounded, s, room.scores, at + 3 * each), best)
            store(room.best, tile * WIDTH, best)
    for tile in range(n_tiles):
        number = bundle * n_tiles + tile
        length, best = load(copy.lengths, number * WIDTH), load(room.best, tile * WIDTH)
        distance = root(_squares(length, slack) * (1 + 2 * _ERROR) + 2 * best)
        reach = (distance + length * (2 * slack)) * (1 + slack)
        change = load(copy.reaches, number * WIDTH) - reach
        growth = where(change < growth, change, growth)
        store(copy.reaches, number * WIDTH, reach)
    return -lowest(growth) * np.float32(ROUND_UP)


@inline
def _renew_gaps(copy: Copy, bundle: int, room: Scores, n_listed: int) -> int:
    """Set the gaps of the listed prototypes, and return how many of them are near."""
    _, n_tiles, n_pairs, _ = copy.pairs.shape
    slack, bars, n_near = _slack(n_pairs), fill(np.float32(0)), 0
    for tile in range(n_tiles):
        at = (bundle * n_tiles + tile) * WIDTH
        length = load(copy.lengths, at)
        # A prototype that seems farther than this bar is truly beyond the row's reach.
        bar = load(copy.reaches, at) * (1 + slack) + length * (2 * slack)
        store(room.limits, tile * WIDTH, (bar * bar - _squares(length, slack)) * 0.5)
        bars = where(bars < bar, bar, bars)
    highest = -lowest(0 - bars)
    for i in range(n_listed):
        least = fill(FAR)
        for tile in range(n_tiles):
            scores = load(room.scores, (i * n_tiles + tile) * WIDTH)
            over = scores - load(room.limits, tile * WIDTH)
            least = where(over < least, over, least)
        room.gaps[i] = lowest(least)
    for at in range(0, n_listed, WIDTH):
        excess = load(room.gaps, at)
        # One root serves all the rows, as an excess in squares is worth least at the highest bar.
        distance = root(highest * highest + 2 * where(excess > 0, excess, 0))
        store(room.gaps, at, distance - distance * slack - highest)
        listed = EVERY_LANE if at + WIDTH <= n_listed else (1 << (n_listed - at)) - 1
        n_near = list_lanes(listed & ~bits(excess > 0), at, room.near, n_near)
    for i in range(n_listed):
        copy.gaps[bundle, np.uint32(room.listed[i])] = room.gaps[i]
    return n_near


@inline
def _rank(copy: Copy, bundle: int, tile: int, radius: Any, room: Scores, n_near: int) -> Any:
    """A tile's winners, and the bits of the rows that have a rival within their limit.

    No near prototype is longer than `radius`.
    """
    _, n_tiles, n_pairs, _ = copy.pairs.shape
    ranking, slack, at = no_ranking(), _slack(n_pairs), (bundle * n_tiles + tile) * WIDTH
    for n in range(n_near):
        i = np.uint32(room.near[n])
        scores = load(room.scores, (i * n_tiles + tile) * WIDTH)
        ranking = keep_two_best(ranking, scores, room.listed[i])
    # Rounding the prototypes, the row and the scores can each favour a rival, by these terms.
    length, reach = load(copy.lengths, at), load(copy.reaches, at)
    by_prototypes = reach * where(length + reach < radius, length + reach, radius)
    by_row = length * where(reach < radius, reach, radius)
    by_scores = _ERROR * (length * length + reach * reach)
    limits = ranking[0] + ((by_prototypes + by_row) * (2 * slack) + by_scores)
    store(room.limits, 0, limits)
    return ranking[2], EVERY_LANE - bits(ranking[1] > limits)


@cache
def bundle_kernel(metric: int) -> Callable[..., tuple[int, int, int]]:
    """The kernel that fills `winners` for a copy's rows, with -1 where two costs nearly tie.

    It lists in `changed` the places of those, and of the winners that differ from the copy's
    labels. It returns their number, how many prototypes it scored against a bundle, and how many
    costs took float64. `exact` is the rows, prototypes and feature weights.
    """
    cost_of = pair_cost(metric)

    @inline
    def decide(exact: Any, row: int, room: Scores, n_near: int, tile: int, lane: int) -> Any:
        """A row's nearest among the prototypes that score within its limit, and their number."""
        rows, prototypes, weights = exact
        winner, least, second, count = -1, np.inf, np.inf, 0
        for n in range(n_near):
            if room.scores[room.near[n], tile, lane] <= room.limits[0, lane]:
                j = room.listed[room.near[n]]
                cost, count = cost_of(rows, row, prototypes, j, weights), count + 1
                if cost < least:
                    winner, least, second = j, cost, least
                elif cost < second:
                    second = cost
        # These costs are not summed in column order, which can change their last bits.
        error = (len(weights) + 8) * 2.0**-50 * (1 if metric == COSINE else least) + 1e-300
        return winner if second - least > error else -1, count

    @kernel
    def search_bundles(
        copy: Copy, rounded: Rounded, exact: Any, room: Scores, winners: Ints, changed: Ints
    ) -> tuple[int, int, int]:
        n_tiles, n_changed, n_scored, n_costs = copy.pairs.shape[1], 0, 0, 0
        for bundle in range(len(winners)):
            gaps, n_listed, growth = copy.gaps[bundle], 0, np.float32(0)
            # Gaps shrink first by the prototypes' moves, and then by the growth of the reaches.
            for _ in range(2):
                first = n_listed
                n_listed = _list_closed(gaps, rounded.moves, growth, room.listed, first)
                if n_listed > first:
                    growth = _score(copy, bundle, rounded, room, first, n_listed)
                if not growth:
                    break
            n_near = _renew_gaps(copy, bundle, room, n_listed)
            n_scored += n_listed
            step = np.float32(0)
            for n in range(n_near):
                j = np.uint32(room.listed[np.uint32(room.near[n])])
                step = rounded.steps[j] if rounded.steps[j] > step else step
            for tile in range(n_tiles):
                at = (bundle * n_tiles + tile) * WIDTH
                found, unsure = _rank(copy, bundle, tile, step * (1.01 * FULL), room, n_near)
                store(winners, at, found)
                while unsure:
                    lane = first_bit(unsure)
                    unsure &= unsure - 1
                    row = copy.numbers[bundle, tile, lane]
                    winners[bundle, tile, lane], count = decide(
                        exact, row, room, n_near, tile, lane
                    )
                    n_costs += count
                found = load(winners, at)
                differ = bits(found != load(copy.labels, at)) | bits(found < 0)
                n_changed = list_lanes(differ, at, changed, n_changed)
        return n_changed, n_scored, n_costs

    return search_bundles
